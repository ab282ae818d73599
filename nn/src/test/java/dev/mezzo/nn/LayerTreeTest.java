package dev.mezzo.nn;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Generator;
import org.junit.jupiter.api.Test;

class LayerTreeTest {
    @Test
    void showsTensorsAndCountsAndFoldsRepeats() {
        Generator random = Generator.seeded(0);
        Layer frozen = new Linear(40, 30, false, random);
        frozen.requiresGrad(false);
        frozen.to(DType.BF16);
        Layer model = new Sequential(
                frozen,
                new Sequential(new Linear(2, 2, random)),
                new Sequential(new Linear(2, 2, random)),
                Activation.relu());
        String tree = """
                Sequential, 1,212 parameters, 12 trainable
                  0: Linear(weight BF16 [30, 40]), 1,200 parameters, frozen
                  1-2: 2 x Sequential, 6 parameters
                    0: Linear(weight F32 [2, 2], bias F32 [2]), 6 parameters
                  3: Activation""";
        assertThat(model).hasToString(tree);
        model.free();
    }
}
