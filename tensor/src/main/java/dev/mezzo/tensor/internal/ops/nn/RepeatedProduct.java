package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.Shape;
import dev.mezzo.kernels.internal.matmul.FewRows;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.matmul.Multiplier;
import dev.mezzo.kernels.internal.matmul.PackedFactor;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.PackedStorage;
import dev.mezzo.tensor.internal.ops.reduce.Linears;
import org.jspecify.annotations.Nullable;

/**
 * A linear layer that is applied to one batch after another, with its weight packed once. Few rows wait for the weight's
 * bytes, so they read narrow panels. Many wait for the arithmetic, so the weight is widened for them beforehand.
 */
final class RepeatedProduct implements AutoCloseable {
    private final Workspace space;
    private final Handle weight;
    private final @Nullable Handle bias;
    private final @Nullable PackedFactor widened;

    /** The weight is [outputs, terms], and is read in the dtype of the products. */
    RepeatedProduct(Handle weight, @Nullable Handle bias, long rows) {
        boolean isPacked = weight.storage().recipe() instanceof PackedStorage
                && weight.layout().isContiguous();
        Multiplier multiplier = Multiplier.of(weight.dtype());
        boolean widens = !isPacked && rows > FewRows.MOST && multiplier.accelerator() == null;
        this.weight = isPacked || widens ? weight : weight.copy(weight.dtype());
        this.bias = bias;
        this.space = Workspace.borrow();
        try {
            this.widened = widens
                    ? new PackedFactor(
                            multiplier,
                            Matrix.of(weight.operand(), 0).transposed(),
                            (int) weight.size(1),
                            (int) weight.size(0),
                            space)
                    : null;
        } catch (RuntimeException | Error e) {
            space.close();
            throw e;
        }
    }

    Handle of(Handle input) {
        if (widened == null) {
            return Handle.of(Linears.inPanels(input, weight, false, bias));
        }
        Handle out = Handle.empty(input.dtype(), Shape.of(input.size(0), weight.size(0)));
        widened.multiply(input.operand(), bias == null ? null : bias.operand(), out.operand());
        return out;
    }

    @Override
    public void close() {
        space.close();
    }
}
