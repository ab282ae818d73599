package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import java.util.Arrays;

/** Walks memory for every {@link Formula}: widens a tile of each input, computes, and narrows once. */
public final class Elementwise {
    private static final int MOST_INPUTS = 3;

    private Elementwise() {}

    /** Computes in the domain of {@code arithmetic}. The inputs are already broadcast to the shape of {@code out}. */
    public static void apply(Formula formula, DType arithmetic, Operand out, Operand... inputs) {
        Domain domain = formula.domainFor(arithmetic);
        Workers.splitTiles(
                out.count(), formula.cost, (from, to, space) -> run(formula, domain, out, inputs, from, to, space));
    }

    private static void run(
            Formula formula, Domain domain, Operand out, Operand[] inputs, long from, long to, Workspace space) {
        long[] values = new long[MOST_INPUTS];
        long tileBytes = (long) TILE * domain.width + 64;
        long result = space.take((MOST_INPUTS + 2) * tileBytes);
        long spare = result + tileBytes;
        // A formula outside f32 reads all of its inputs, whether it has them or not.
        Arrays.fill(values, spare);
        boolean addsHalves =
                formula == Formula.ADD && domain == Domain.FLOAT && HalfAddition.serves(out, inputs[0], inputs[1]);
        for (long index = from; index < to; index += TILE) {
            int n = (int) Math.min(TILE, to - index);
            if (addsHalves && n == TILE) {
                HalfAddition.addTile(out, inputs[0], inputs[1], index, space);
                continue;
            }
            for (int i = 0; i < inputs.length; i++) {
                if (index == from || !inputs[i].layout().isConstant()) {
                    values[i] = inputs[i].read(domain, index, n, spare + (i + 1) * tileBytes, space);
                }
            }
            long target = out.target(domain, index, n, result);
            formula.apply(domain, target, values[0], values[1], values[2], spare, n);
            out.write(domain, index, n, target, space);
        }
    }
}
