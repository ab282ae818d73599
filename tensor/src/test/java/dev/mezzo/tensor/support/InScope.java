package dev.mezzo.tensor.support;

import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Runs each test in a memory scope, so that none leaves garbage to change another's count of live bytes. */
public abstract class InScope {
    private MemoryScope scope;

    @BeforeEach
    void openScope() {
        scope = MemoryScope.open();
    }

    @AfterEach
    void closeScope() {
        scope.close();
    }

    public static Tensor vector(float... values) {
        return Tensor.of(values);
    }
}
