package dev.mezzo.kernels.internal.pointwise;

import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.internal.cast.Codec;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One thread's run of a {@link Chain}. Operands are read and written a tile at a time. A tile that is a whole band of
 * rows is worked through in strips, so that the values in use stay in the cache.
 */
final class Tiles {
    private static final int STRIP = Workspace.TILE;

    private final Chain.Instruction[] instructions;
    private final FusedLoops.@Nullable Fused[] fused;
    private final long[] streams = new long[FusedLoops.MOST_STREAMS];
    /** For each slot, whether generated loops read or write its operand where that lies, and nothing else needs it. */
    private final boolean[] bypassed;

    private final List<Chain.Load> loads;
    private final Chain.Result[] results;
    private final Operand[] operands;
    private final int firstInput;
    private final Workspace space;
    private final long spare;

    /** For each slot, its own memory. */
    private final long[] home;

    /** For each slot, where the current strip lies. */
    private final long[] at;

    /** For each slot, the bytes from one strip to the next; 0 if every strip uses the same memory. */
    private final int[] advance;

    /** The operands are any outputs, and then the inputs. {@code aligned} tells that each run starts at a multiple of the tile. */
    Tiles(
            Chain chain,
            Chain.Result[] results,
            FusedLoops.@Nullable Fused[] fused,
            Operand[] operands,
            int firstInput,
            int tile,
            boolean aligned,
            Workspace space) {
        this.instructions = chain.instructions.toArray(Chain.Instruction[]::new);
        this.fused = fused;
        this.bypassed = FusedLoops.bypassed(chain, fused);
        this.loads = chain.loads;
        this.results = results;
        this.operands = operands;
        this.firstInput = firstInput;
        this.space = space;
        this.spare = space.take(Formula.SPARE_BYTES * (STRIP + 8L));
        this.home = new long[chain.slots];
        this.advance = new int[chain.slots];
        int period = aligned && tile % STRIP == 0 ? STRIP : 1;
        for (Chain.Load load : loads) {
            Operand operand = operands[firstInput + load.slot().input];
            if (operand.repeatsEvery(period) && !isResult(load.slot())) {
                long strip = space.take((long) STRIP * load.domain().width);
                home[load.slot().number] =
                        operand.read(load.domain(), 0, (int) Math.min(STRIP, operand.count()), strip, space);
            } else {
                giveTile(load.slot(), tile);
            }
        }
        for (Chain.Result result : results) {
            if (home[result.slot().number] == 0) {
                giveTile(result.slot(), tile);
            }
        }
        shareStrips();
        this.at = home.clone();
    }

    private boolean isResult(Chain.Slot slot) {
        for (Chain.Result result : results) {
            if (result.slot() == slot) {
                return true;
            }
        }
        return false;
    }

    private void giveTile(Chain.Slot slot, int tile) {
        home[slot.number] = space.take((long) tile * slot.form.byteSize());
        advance[slot.number] = STRIP * slot.form.byteSize();
    }

    /** Gives each other slot the memory that was given up last. Never that of its own arguments, which some formulas read twice. */
    private void shareStrips() {
        int width = 1;
        for (Chain.Instruction instruction : instructions) {
            width = Math.max(width, instruction.out().form.byteSize());
        }
        long[] idle = new long[instructions.length];
        int idleCount = 0;
        for (int i = 0; i < instructions.length; i++) {
            Chain.Instruction step = instructions[i];
            if (home[step.out().number] == 0) {
                home[step.out().number] = idleCount > 0 ? idle[--idleCount] : space.take((long) STRIP * width);
            }
            if (endsAt(step.a(), i)) {
                idle[idleCount++] = home[step.a().number];
            }
            if (step.b() != step.a() && endsAt(step.b(), i)) {
                idle[idleCount++] = home[step.b().number];
            }
            if (step.c() != step.a() && step.c() != step.b() && endsAt(step.c(), i)) {
                idle[idleCount++] = home[step.c().number];
            }
        }
    }

    private boolean endsAt(Chain.Slot slot, int instruction) {
        return slot.lastRead == instruction && slot.input < 0 && advance[slot.number] == 0;
    }

    /** Computes a tile of every output. */
    void write(long index, int n) {
        // Of outputs that share a slot, the last one is written to directly, and the others copy from it.
        for (int i = 0; i < results.length; i++) {
            int slot = results[i].slot().number;
            at[slot] = operands[i].target(results[i].domain(), index, n, home[slot]);
        }
        compute(index, n);
        for (int i = 0; i < results.length; i++) {
            if (!bypassed[results[i].slot().number]) {
                operands[i].write(results[i].domain(), index, n, at[results[i].slot().number], space);
            }
        }
    }

    /** Computes any number of values of the one result into {@code to}, and returns that address. */
    long read(long index, int n, long to) {
        int slot = results[0].slot().number;
        int width = results[0].domain().width;
        for (int done = 0; done < n; done += STRIP) {
            int count = Math.min(STRIP, n - done);
            long target = to + (long) done * width;
            at[slot] = target;
            compute(index + done, count);
            if (at[slot] != target) {
                Raw.copy(at[slot], target, (long) count * width);
            }
        }
        return to;
    }

    private void compute(long index, int n) {
        for (int i = 0; i < loads.size(); i++) {
            Chain.Load load = loads.get(i);
            int slot = load.slot().number;
            if (advance[slot] > 0 && !bypassed[slot]) {
                at[slot] = operands[firstInput + load.slot().input].read(load.domain(), index, n, home[slot], space);
            }
        }
        for (int strip = 0; strip * STRIP < n; strip++) {
            int count = Math.min(STRIP, n - strip * STRIP);
            for (int i = 0; i < instructions.length; ) {
                FusedLoops.Fused several = fused[i];
                if (several == null) {
                    run(instructions[i++], strip, count);
                } else {
                    for (int stream = 0; stream < several.streams().size(); stream++) {
                        FusedLoops.Stream own = several.streams().get(stream);
                        streams[stream] = own.operand() < 0
                                ? address(own.slot(), strip)
                                : operands[own.operand()].address(index + (long) strip * STRIP);
                    }
                    several.loop().run(streams, count);
                    i += several.instructions();
                }
            }
        }
    }

    private void run(Chain.Instruction step, int strip, int n) {
        long out = address(step.out(), strip);
        long a = address(step.a(), strip);
        Formula formula = step.formula();
        if (formula != null) {
            formula.apply(step.domain(), out, a, address(step.b(), strip), address(step.c(), strip), spare, n);
        } else if (step.out().form == step.domain().dtype) {
            Codec.view(step.a().form, step.dtype(), a, step.domain(), out, n, space);
        } else {
            Codec.narrow(step.domain(), a, step.dtype(), out, n, Rounding.NEAREST_EVEN, 0, space);
        }
    }

    private long address(Chain.Slot slot, int strip) {
        return at[slot.number] + (long) strip * advance[slot.number];
    }
}
