package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.Traversal;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Simd;
import java.util.Arrays;

/** Walks memory for every {@link Formula}: widens a tile of each input, computes, and narrows once. */
public final class Elementwise {
    private static final int MOST_INPUTS = 3;

    private Elementwise() {}

    /** Computes in the domain of {@code arithmetic}. The inputs are already broadcast to the shape of {@code out}. */
    public static void apply(Formula formula, DType arithmetic, Operand out, Operand... inputs) {
        Domain domain = formula.domainFor(arithmetic);
        if (out.count() <= TILE && applyAtOnce(formula, domain, out, inputs)) {
            return;
        }
        Operand[] all = new Operand[1 + inputs.length];
        all[0] = out;
        System.arraycopy(inputs, 0, all, 1, inputs.length);
        Traversal.run(
                all,
                formula.cost,
                (operands, from, to, tile, space) -> run(formula, domain, operands, from, to, tile, space));
    }

    /** A few whole vectors that need no conversion take no scratch memory either, which would cost as much as the work. */
    private static boolean applyAtOnce(Formula formula, Domain domain, Operand out, Operand[] inputs) {
        int n = (int) out.count();
        boolean plain = formula.isBasic() && n > 0 && n % Simd.LANES == 0 && out.isPlain(domain);
        for (Operand input : inputs) {
            plain &= input.isPlain(domain);
        }
        if (plain) {
            formula.apply(
                    domain,
                    out.address(0),
                    inputs[0].address(0),
                    inputs[inputs.length / 2].address(0),
                    inputs[inputs.length - 1].address(0),
                    0,
                    n);
        }
        return plain;
    }

    private static void run(
            Formula formula, Domain domain, Operand[] operands, long from, long to, int tile, Workspace space) {
        StoredLoops.Loop stored = to - from < TILE ? null : StoredLoops.choose(formula, domain, operands);
        long rest = stored == null ? from : to - (to - from) % TILE;
        if (stored != null) {
            StoredLoops.run(stored, operands, from, rest, space);
        }
        Operand out = operands[0];
        int step = domain == Domain.BOOL ? Math.max(tile, 4 * TILE) : tile;
        long tileBytes = ((long) step * domain.width + 127) & -64;
        long result = space.take((MOST_INPUTS + 1) * tileBytes);
        long spare = space.take(Formula.SPARE_BYTES * (TILE + 8L));
        long[] values = new long[MOST_INPUTS];
        Arrays.fill(values, result);
        for (long index = rest; index < to; index += step) {
            int n = (int) Math.min(step, to - index);

            for (int i = 1; i < operands.length; i++) {
                if (index == rest || !operands[i].repeatsEvery(step)) {
                    values[i - 1] = operands[i].read(domain, index, n, result + i * tileBytes, space);
                }
            }
            long target = out.target(domain, index, n, result);
            for (int done = 0; done < n; done += TILE) {
                long offset = (long) done * domain.width;
                formula.apply(
                        domain,
                        target + offset,
                        values[0] + offset,
                        values[1] + offset,
                        values[2] + offset,
                        spare,
                        Math.min(TILE, n - done));
            }
            out.write(domain, index, n, target, space);
        }
    }
}
