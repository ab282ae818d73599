package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.core.DType.F32;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/**
 * Casts f32 bit patterns in ascending order, while walking up the target's {@link Ladder}. Between two boundaries all
 * results are equal, so the oracle works once per rung and the rest is a comparison of memory.
 */
class EveryFloatTest {
    /** Too few for threads to share. */
    private static final int BLOCK = 1 << 14;

    private static final long SIGN = 1L << 31;
    private static final long INFINITY = 0x7F800000;

    @Test
    void someBlocks() {
        check(1021);
    }

    @Test
    @EnabledIfSystemProperty(named = "mezzo.exhaustive", matches = "true")
    void allBlocks() {
        // Gets the kernels compiled first.
        check(61);
        for (Walk walk : check(1)) {
            System.out.printf("F32 to %s, %s: %d inputs, no mismatch%n", walk.to, walk.rounding, walk.checked);
        }
    }

    private static List<Walk> check(int stride) {
        List<Walk> walks = new ArrayList<>();
        for (DType to : CastRoute.NARROW) {
            walks.add(new Walk(to, Rounding.NEAREST_EVEN));
            walks.add(new Walk(to, Rounding.TOWARD_ZERO));
        }
        try (Arena arena = Arena.ofConfined()) {
            int[] inputs = new int[BLOCK];
            MemorySegment source = CastRoute.allocate(arena, F32, BLOCK);
            MemorySegment room = CastRoute.allocate(arena, DType.F16, BLOCK);
            for (long first = 0; first < 1L << 32; first += (long) BLOCK * stride) {
                for (int i = 0; i < BLOCK; i++) {
                    inputs[i] = (int) first + i;
                }
                source.copyFrom(MemorySegment.ofArray(inputs));
                for (Walk walk : walks) {
                    MemorySegment results = room.asSlice(0, (long) BLOCK * walk.to.byteSize());
                    CastRoute.OPERANDS.cast(source, F32, results, walk.to, walk.rounding);
                    walk.check(first, results);
                }
            }
        }
        return walks;
    }

    private static final class Walk {
        final DType to;
        final Rounding rounding;
        final Ladder ladder;

        /** For each code, the first f32 magnitude that gives a later one. After the overflow code come the NaNs. */
        final long[] ends;

        long checked;
        int code;

        Walk(DType to, Rounding rounding) {
            this.to = to;
            this.rounding = rounding;
            ladder = Ladder.of(to);
            ends = new long[(int) ladder.overflow() + 2];
            for (int i = 0; i <= ladder.largest(); i++) {
                if (rounding.mode() == Rounding.Mode.TOWARD_ZERO) {
                    ends[i] = i == ladder.largest() ? INFINITY : Float.floatToIntBits((float) ladder.rung(i + 1));
                } else {
                    float midpoint = (float) ((ladder.rung(i) + ladder.rung(i + 1)) / 2);
                    ends[i] = Float.floatToIntBits(i % 2 == 0 ? Math.nextUp(midpoint) : midpoint);
                }
            }
            ends[ends.length - 2] = INFINITY + 1;
            ends[ends.length - 1] = SIGN;
        }

        void check(long first, MemorySegment results) {
            long magnitude = first & ~SIGN;
            long sign = first == magnitude ? 0 : ladder.sign();
            if (code > 0 && magnitude < ends[code - 1]) {
                code = 0;
            }
            for (long i = 0; i < BLOCK; ) {
                while (ends[code] <= magnitude + i) {
                    code++;
                }
                long expected = code > ladder.overflow() ? CastOracle.NAN : CastOracle.canonical(to, sign | code);
                long actual = CastRoute.load(results, to, i);
                if (actual != expected) {
                    throw new AssertionError("F32 %08X to %s, %s: expected %X, but got %X"
                            .formatted(first + i, to, rounding, expected, actual));
                }
                long run = equalRun(results, i, Math.min(BLOCK, ends[code] - magnitude));
                i += run;
                checked += run;
            }
        }

        /** Counts the results from {@code start} on that are all alike, by comparing each with the next. */
        private long equalRun(MemorySegment results, long start, long end) {
            int width = to.byteSize();
            long differs = MemorySegment.mismatch(
                    results, start * width, (end - 1) * width, results, (start + 1) * width, end * width);
            return differs < 0 ? end - start : differs / width + 1;
        }
    }
}
