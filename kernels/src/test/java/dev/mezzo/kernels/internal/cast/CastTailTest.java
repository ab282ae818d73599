package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.GenerationMode;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

/** Casts of every short length and at every offset are right, and write nothing outside their target. */
class CastTailTest {
    /** Past two blocks of four 16-lane vectors. */
    private static final int LONGEST = 131;

    private static final int OFFSETS = 16;
    private static final int GUARD_BYTES = 128;
    private static final byte GUARD = 0x5A;

    /** Together with the lengths, enough calls for C2 to compile each kernel well before the end. */
    private static final int ROUNDS = 8 * OFFSETS;

    private static final List<Trial> SIX = List.of(
            new Trial(F32, F16),
            new Trial(F32, BF16),
            new Trial(F16, F32),
            new Trial(F16, BF16),
            new Trial(BF16, F32),
            new Trial(BF16, F16));

    @Property(generation = GenerationMode.EXHAUSTIVE)
    void sixCastsAtEveryLengthAndOffset(@ForAll @IntRange(max = LONGEST) int length, @ForAll CastRoute route) {
        for (Trial trial : SIX) {
            for (int offset = 0; offset < OFFSETS; offset++) {
                trial.check(route, length, offset, (offset + length) % OFFSETS);
            }
        }
    }

    @Property(generation = GenerationMode.EXHAUSTIVE)
    void everyPairAndModeAroundVectorsAndTiles(@ForAll DType from, @ForAll DType to) {
        int[] lengths = IntStream.concat(IntStream.rangeClosed(0, 35), IntStream.of(1023, 1024, 1025, 1040))
                .toArray();
        for (Rounding rounding : CastRoute.ROUNDINGS) {
            Trial trial = new Trial(from, to, rounding, 1040);
            for (int length : lengths) {
                for (CastRoute route : CastRoute.values()) {
                    trial.check(route, length, length % 3, length % 5);
                }
            }
        }
    }

    /** A new JVM starts with nothing compiled, and under -Xbatch it waits for each compilation. */
    @Example
    void sixCastsColdAndCompiled() throws IOException, InterruptedException {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-Xbatch", "-cp", System.getProperty("java.class.path"), CastTailTest.class.getName()));
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(process.waitFor()).as(output).isZero();
    }

    public static void main(String[] args) {
        for (int round = 0; round < ROUNDS; round++) {
            for (Trial trial : SIX) {
                for (int length = 0; length <= LONGEST; length++) {
                    trial.check(CastRoute.OPERANDS, length, round % OFFSETS, (round + length) % OFFSETS);
                }
                trial.check(CastRoute.OPERANDS, 192, 0, 0);
            }
        }
    }

    private static final class Trial {
        private final DType from;
        private final DType to;
        private final Rounding rounding;
        private final long[] inputs;
        private final long[] towardZero;
        private final long[] away;
        private final MemorySegment source;
        private final MemorySegment target;
        private final MemorySegment guards;

        Trial(DType from, DType to) {
            this(from, to, Rounding.NEAREST_EVEN, 192);
        }

        Trial(DType from, DType to, Rounding rounding, int longest) {
            this.from = from;
            this.to = to;
            this.rounding = rounding;
            inputs = CastSamples.of(from, to, longest + OFFSETS);
            if (from == F32) {
                // NaNs that adding a rounding bias would turn into infinity or zero.
                System.arraycopy(new long[] {0x7F800001L, 0x7FFFFFFFL, 0xFFFFFFFFL}, 0, inputs, 0, 3);
            }
            towardZero = expected(false);
            away = rounding.mode() == Rounding.Mode.STOCHASTIC ? expected(true) : towardZero;
            Arena arena = Arena.ofAuto();
            source = CastRoute.store(arena, from, inputs);
            target = CastRoute.allocate(arena, to, inputs.length + 2L * GUARD_BYTES / to.byteSize());
            guards = arena.allocate(target.byteSize()).fill(GUARD);
        }

        private long[] expected(boolean drawsAway) {
            return Arrays.stream(inputs)
                    .map(bits -> CastOracle.cast(from, bits, to, rounding, drawsAway))
                    .toArray();
        }

        void check(CastRoute route, int length, int sourceOffset, int targetOffset) {
            target.fill(GUARD);
            MemorySegment in = source.asSlice((long) sourceOffset * from.byteSize(), (long) length * from.byteSize());
            MemorySegment out =
                    target.asSlice(GUARD_BYTES + (long) targetOffset * to.byteSize(), (long) length * to.byteSize());
            route.cast(in, from, out, to, rounding);
            for (int i = 0; i < length; i++) {
                long result = CastRoute.load(out, to, i);
                if (result != towardZero[sourceOffset + i] && result != away[sourceOffset + i]) {
                    throw failure(route, length, "%X at %d gave %X".formatted(inputs[sourceOffset + i], i, result));
                }
            }
            out.fill(GUARD);
            if (target.mismatch(guards) >= 0) {
                throw failure(route, length, "wrote outside the target, at offset " + targetOffset);
            }
        }

        private AssertionError failure(CastRoute route, int length, String what) {
            return new AssertionError("%d %s to %s, %s, by %s: %s".formatted(length, from, to, rounding, route, what));
        }
    }
}
