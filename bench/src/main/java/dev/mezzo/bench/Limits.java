package dev.mezzo.bench;

import dev.mezzo.kernels.Threads;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.IntStream;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorSpecies;

/** What the machine itself can do, measured without Mezzo's code, on as many threads as Mezzo has. */
final class Limits {
    private static final VectorSpecies<Float> FLOATS = FloatVector.SPECIES_PREFERRED;
    private static final long COPIED_BYTES = 4L << 25;
    private static final int CHAINS = 12;
    private static final int ROUNDS = 256;
    private static final int CALLS = 1 << 12;

    static final Case COPY = new Case("limit/copy/32M", 2.0 * COPIED_BYTES / 1e9, "GB/s", Limits::copy);

    private Limits() {}

    static List<Case> cases() {
        double operations = 2.0 * CHAINS * FLOATS.length() * ROUNDS * CALLS;
        return List.of(COPY, new Case("limit/fma", operations / 1e9, "GFLOP/s", () -> Limits::multiplyAdd));
    }

    private static IntStream threads() {
        return IntStream.range(0, Threads.count()).parallel();
    }

    /** The rate counts the bytes read and the bytes written. */
    private static Runnable copy() {
        MemorySegment from = Arena.ofAuto().allocate(COPIED_BYTES, 64).fill((byte) 1);
        MemorySegment to = Arena.ofAuto().allocate(COPIED_BYTES, 64);
        long share = COPIED_BYTES / Threads.count();
        return () -> threads().forEach(i -> MemorySegment.copy(from, i * share, to, i * share, share));
    }

    private static void multiplyAdd() {
        threads().forEach(_ -> {
            float[] values = new float[CHAINS * FLOATS.length()];
            for (int call = CALLS / Threads.count(); call > 0; call--) {
                chains(values, ROUNDS);
            }
        });
    }

    /** Twelve independent chains hide the latency of a fused multiply-add on every current CPU. */
    private static void chains(float[] values, int rounds) {
        int lanes = FLOATS.length();
        FloatVector x = FloatVector.fromArray(FLOATS, values, 0);
        FloatVector a = FloatVector.fromArray(FLOATS, values, 0);
        FloatVector b = FloatVector.fromArray(FLOATS, values, lanes);
        FloatVector c = FloatVector.fromArray(FLOATS, values, 2 * lanes);
        FloatVector d = FloatVector.fromArray(FLOATS, values, 3 * lanes);
        FloatVector e = FloatVector.fromArray(FLOATS, values, 4 * lanes);
        FloatVector f = FloatVector.fromArray(FLOATS, values, 5 * lanes);
        FloatVector g = FloatVector.fromArray(FLOATS, values, 6 * lanes);
        FloatVector h = FloatVector.fromArray(FLOATS, values, 7 * lanes);
        FloatVector m = FloatVector.fromArray(FLOATS, values, 8 * lanes);
        FloatVector j = FloatVector.fromArray(FLOATS, values, 9 * lanes);
        FloatVector k = FloatVector.fromArray(FLOATS, values, 10 * lanes);
        FloatVector l = FloatVector.fromArray(FLOATS, values, 11 * lanes);
        for (int i = 0; i < rounds; i++) {
            a = x.fma(x, a);
            b = x.fma(x, b);
            c = x.fma(x, c);
            d = x.fma(x, d);
            e = x.fma(x, e);
            f = x.fma(x, f);
            g = x.fma(x, g);
            h = x.fma(x, h);
            m = x.fma(x, m);
            j = x.fma(x, j);
            k = x.fma(x, k);
            l = x.fma(x, l);
        }
        a.add(b)
                .add(c)
                .add(d)
                .add(e)
                .add(f)
                .add(g)
                .add(h)
                .add(m)
                .add(j)
                .add(k)
                .add(l)
                .intoArray(values, 0);
    }
}
