package dev.mezzo.kernels.internal.conv;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.reduce.Reduce;
import java.util.function.Consumer;

/** Sums the gradient of the filters in shares of the batch. Their number depends on the shapes alone, and so do the bits. */
final class PartialSums {
    private static final int MOST_SHARES = 16;
    private static final long MOST_ELEMENTS = 1 << 20;

    private PartialSums() {}

    /** Has each share written, as a row of contiguous f32, and adds them up. It takes at most the wanted number. */
    static void write(long wanted, Operand out, Consumer<Operand> shares) {
        inShares(
                Long.highestOneBit(Math.clamp(Math.min(wanted, MOST_ELEMENTS / out.count()), 1, MOST_SHARES)),
                out,
                shares);
    }

    static void inShares(long count, Operand out, Consumer<Operand> shares) {
        if (count == 1) {
            shares.accept(out.with(Layout.contiguous(Shape.of(1, out.count()))));
            return;
        }
        try (Workspace space = Workspace.borrow()) {
            Operand partial = Operand.scratch(space, DType.F32, count, out.count());
            shares.accept(partial);
            Reduce.fold(Formula.ADD, partial, count, out.count(), out);
        }
    }
}
