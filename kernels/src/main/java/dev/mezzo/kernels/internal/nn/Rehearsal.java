package dev.mezzo.kernels.internal.nn;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.Fill;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.pointwise.Elementwise;
import dev.mezzo.kernels.internal.pointwise.Formula;

/** Runs the kernels of a transformer's block on a little scratch memory, so that the JVM loads and links them. */
public final class Rehearsal {
    private static final int TOKENS = 12;
    private static final int WIDTH = 32;

    private Rehearsal() {}

    public static void run() {
        try (Workspace space = Workspace.borrow()) {
            Operand x = Operand.scratch(space, DType.F32, TOKENS, WIDTH);
            Operand y = Operand.scratch(space, DType.F32, TOKENS, WIDTH);
            Operand row = Operand.scratch(space, DType.F32, WIDTH);
            Fill.realRamp(x, -2, 0.01, 0, 1);
            Fill.realRamp(row, 1, 0, 0, 1);
            new Normalization(x, row, 1e-5f, true).forward(row, y);
            Elementwise.apply(Formula.GELU, DType.F32, y, x);
            Elementwise.apply(Formula.ADD, DType.F32, y, x, x);
            new AttentionKernel(x, x, x, null, TOKENS, 1, null).forward(y);
        }
    }
}
