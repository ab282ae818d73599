package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.core.DType.F64;
import static dev.mezzo.core.DType.F8_E4M3;
import static dev.mezzo.core.DType.I64;
import static dev.mezzo.core.Rounding.NEAREST_EVEN;
import static dev.mezzo.core.Rounding.TOWARD_ZERO;
import static dev.mezzo.kernels.internal.cast.CastOracle.NAN;
import static dev.mezzo.kernels.internal.cast.CastRoute.verify;
import static dev.mezzo.kernels.internal.cast.CastRoute.verifyInEveryMode;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.Casts;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.FieldSource;

/** Every small input, every rounding boundary, and the results that others have published or got wrong. */
class CastBoundaryTest {
    private static final String NARROW = "dev.mezzo.kernels.internal.cast.CastRoute#NARROW";

    @ParameterizedTest
    @EnumSource(names = {"F16", "BF16", "F8_E4M3", "F8_E5M2", "I16", "I8", "U8", "BOOL"})
    @Tag("heavy")
    void everyInputToEveryDType(DType from) {
        long[] all = LongStream.range(0, 1L << (Byte.SIZE * from.byteSize())).toArray();
        for (DType to : DType.values()) {
            if (to.isFloating()) {
                verifyInEveryMode(from, all, to);
            } else {
                verify(from, all, to, NEAREST_EVEN);
            }
        }
    }

    @ParameterizedTest
    @FieldSource(NARROW)
    void everyBoundaryInEveryMode(DType to) {
        verifyInEveryMode(I64, boundaries(I64, to), to);
        for (DType from : List.of(F32, F64)) {
            long[] inputs = boundaries(from, to);
            verifyInEveryMode(from, inputs, to)
                    .forEach((rounding, results) ->
                            assertArrayEquals(results, oneByOne(from, inputs, to, rounding), from + ", " + rounding));
        }
    }

    @ParameterizedTest
    @FieldSource(NARROW)
    void everyCodeDecodesToItsRung(DType dtype) {
        int codes = 1 << (Byte.SIZE * dtype.byteSize());
        assertArrayEquals(
                IntStream.range(0, codes).mapToDouble(Ladder.of(dtype)::value).toArray(),
                IntStream.range(0, codes)
                        .mapToDouble(code -> Casts.decode(code - codes, dtype))
                        .toArray());
    }

    @ParameterizedTest
    @EnumSource(names = {"F16", "BF16"})
    void roundingInPassingIsTheCastAndBack(DType half) {
        long[] inputs = LongStream.concat(
                        Arrays.stream(boundaries(F32, half)), Arrays.stream(CastSamples.of(F32, F32, 20_001)))
                .toArray();
        long[] expected = Arrays.stream(inputs)
                .map(bits -> CastOracle.cast(F32, bits, half, NEAREST_EVEN, false))
                .map(bits -> CastOracle.cast(half, CastOracle.mask(half, bits), F32, NEAREST_EVEN, false))
                .toArray();
        assertArrayEquals(expected, CastRoute.roundInPassing(inputs, half));
    }

    /** The table comes from exact fractions in Python, so it checks the oracle too. */
    @Test
    void referenceTable() throws IOException {
        List<Rounding> columns = List.of(NEAREST_EVEN, TOWARD_ZERO, NEAREST_EVEN.saturating());
        try (var reader = new BufferedReader(
                new InputStreamReader(getClass().getResourceAsStream("/casts.tsv"), StandardCharsets.UTF_8))) {
            List<String> rows = reader.lines().skip(1).toList();
            assertThat(rows).hasSize(560);
            for (String row : rows) {
                String[] cells = row.split("\t", -1);
                for (int i = 0; i < columns.size(); i++) {
                    long expected = cells[3 + i].equals("NaN") ? NAN : Long.parseLong(cells[3 + i], 16);
                    long bits = Long.parseUnsignedLong(cells[1], 16);
                    assertCast(DType.valueOf(cells[0]), bits, DType.valueOf(cells[2]), columns.get(i), expected);
                }
            }
        }
    }

    @Test
    void wideValuesAreRoundedOnce() {
        assertCast(F64, Double.doubleToLongBits(1 + 0x1p-11 + 0x1p-40), F16, NEAREST_EVEN, 0x3C01);
        assertCast(I64, (1L << 62) + (1L << 54) + 1, BF16, NEAREST_EVEN, 0x5E81);
    }

    @Test
    void towardZeroDiffersByOneBit() {
        assertCast(F32, 0x41C9FBE7, F16, NEAREST_EVEN, 0x4E50);
        assertCast(F32, 0x41C9FBE7, F16, TOWARD_ZERO, 0x4E4F);
    }

    @Test
    void e4m3OverflowsToNaNUnlessSaturating() {
        float[] values = {448, 464, 465, -1000, Float.POSITIVE_INFINITY};
        long[] plain = {0x7E, 0x7E, NAN, NAN, NAN};
        long[] saturated = {0x7E, 0x7E, 0x7E, 0xFE, 0x7E};
        for (int i = 0; i < values.length; i++) {
            long bits = Integer.toUnsignedLong(Float.floatToIntBits(values[i]));
            assertCast(F32, bits, F8_E4M3, NEAREST_EVEN, plain[i]);
            assertCast(F32, bits, F8_E4M3, NEAREST_EVEN.saturating(), saturated[i]);
        }
    }

    /** Enough copies to pass through both a vector and a tail. */
    private static void assertCast(DType from, long bits, DType to, Rounding rounding, long expected) {
        long[] copies = LongStream.generate(() -> bits).limit(35).toArray();
        assertThat(verify(from, copies, to, rounding))
                .as("%s %X to %s, %s", from, bits, to, rounding)
                .containsOnly(expected);
    }

    private static long[] oneByOne(DType from, long[] inputs, DType to, Rounding rounding) {
        return IntStream.range(0, inputs.length)
                .mapToLong(i -> Casts.encode(Ladder.of(from).value(inputs[i]), to, rounding.startingAt(i)))
                .map(bits -> CastOracle.canonical(to, bits))
                .toArray();
    }

    /** Each rung of the target, each midpoint and the source's extremes, with their neighbours and in both signs. */
    private static long[] boundaries(DType from, DType to) {
        Ladder target = Ladder.of(to);
        DoubleStream points = LongStream.rangeClosed(0, target.largest())
                .boxed()
                .flatMapToDouble(code ->
                        DoubleStream.of((target.rung(code) + target.rung(code + 1)) / 2, target.rung(code + 1)));
        if (from == I64) {
            return beside(points.filter(v -> v >= 1 && v <= 0x1p63).mapToLong(v -> (long) v))
                    .flatMap(n -> LongStream.of(n, -n))
                    .toArray();
        }
        Ladder source = Ladder.of(from);
        LongStream centres =
                points.mapToLong(v -> from == F32 ? Float.floatToIntBits((float) v) : Double.doubleToLongBits(v));
        return beside(LongStream.concat(centres, LongStream.of(1, source.overflow(), source.sign() - 2)))
                .flatMap(bits -> LongStream.of(bits, bits | source.sign()))
                .toArray();
    }

    private static LongStream beside(LongStream centres) {
        return centres.flatMap(centre -> LongStream.of(centre - 1, centre, centre + 1));
    }
}
