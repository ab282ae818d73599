package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.core.Memory;
import dev.mezzo.tensor.Tensor;
import org.junit.jupiter.api.Test;

class DebugFreesTest {
    private static Tensor make() {
        return Tensor.ones(2);
    }

    private static Tensor drop(Tensor tensor) {
        tensor.free();
        return tensor;
    }

    @Test
    void theErrorNamesThePlacesOnlyWhileTheSwitchIsOn() {
        Tensor older = make();
        Memory.debugFrees(true);
        try {
            assertThatThrownBy(drop(make())::neg)
                    .hasMessageMatching(
                            "neg: .* made at \\S*DebugFreesTest.make\\(.* freed at \\S*DebugFreesTest.drop\\(.*");
            assertThatThrownBy(drop(older)::neg).hasMessageContaining("made before debugFrees(true)");
        } finally {
            Memory.debugFrees(false);
        }
        assertThatThrownBy(drop(make())::neg)
                .hasMessageContaining("debugFrees(true) shows")
                .hasNoSuppressedExceptions();
    }
}
