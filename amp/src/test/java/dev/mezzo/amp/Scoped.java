package dev.mezzo.amp;

import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Frees the tensors of each test. */
abstract class Scoped {
    private MemoryScope scope;

    @BeforeEach
    final void openScope() {
        scope = MemoryScope.open();
    }

    @AfterEach
    final void closeScope() {
        scope.close();
    }

    /** Returns an f32 matrix of one row. */
    static Tensor row(float... values) {
        return Tensor.of(values, 1, values.length);
    }

    static Tensor parameter(float... values) {
        return row(values).requiresGrad(true);
    }
}
