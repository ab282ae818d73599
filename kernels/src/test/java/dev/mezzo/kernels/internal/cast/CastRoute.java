package dev.mezzo.kernels.internal.cast;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.kernels.Casts;
import dev.mezzo.kernels.internal.cast.CastOracle.Answer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The two ways into the cast kernels, and the only place where the cast tests know how they are called. */
enum CastRoute {
    /** As tensors do. */
    OPERANDS,
    /** As users without tensors do. */
    SEGMENTS;

    static final List<DType> NARROW = List.of(DType.F16, DType.BF16, DType.F8_E4M3, DType.F8_E5M2);

    static final List<Rounding> ROUNDINGS = List.of(
            Rounding.NEAREST_EVEN,
            Rounding.NEAREST_EVEN.saturating(),
            Rounding.TOWARD_ZERO,
            Rounding.TOWARD_ZERO.saturating(),
            Rounding.stochastic(1),
            Rounding.stochastic(2).saturating());

    /** Kernels may read this far past the end of a tensor's memory. */
    private static final int SLACK = 128;

    /** The segments come from {@link #allocate}. */
    void cast(MemorySegment source, DType from, MemorySegment target, DType to, Rounding rounding) {
        switch (this) {
            case OPERANDS -> Copy.cast(operand(source, from, from), operand(target, to, to), rounding);
            case SEGMENTS -> Casts.convert(source, from, target, to, rounding);
        }
    }

    /** Returns the results, with NaNs made canonical. */
    long[] cast(DType from, long[] bits, DType to, Rounding rounding) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment target = allocate(arena, to, bits.length);
            cast(store(arena, from, bits), from, target, to, rounding);
            return load(target, to);
        }
    }

    /** Reads f32 values as {@code dtype} and stores them as f32 again, as operations under autocast do. */
    static long[] roundInPassing(long[] bits, DType dtype) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment target = allocate(arena, DType.F32, bits.length);
            Copy.cast(operand(store(arena, DType.F32, bits), DType.F32, dtype), operand(target, DType.F32, DType.F32));
            return load(target, DType.F32);
        }
    }

    /** Fails unless both routes give one result, which the oracle allows. Returns it. */
    static long[] verify(DType from, long[] bits, DType to, Rounding rounding) {
        return verify(from, bits, to, rounding, answers(from, bits, to));
    }

    static Map<Rounding, long[]> verifyInEveryMode(DType from, long[] bits, DType to) {
        Answer[] answers = answers(from, bits, to);
        return ROUNDINGS.stream()
                .collect(Collectors.toMap(mode -> mode, mode -> verify(from, bits, to, mode, answers)));
    }

    private static Answer[] answers(DType from, long[] bits, DType to) {
        return Arrays.stream(bits)
                .mapToObj(input -> CastOracle.answer(from, input, to))
                .toArray(Answer[]::new);
    }

    private static long[] verify(DType from, long[] bits, DType to, Rounding rounding, Answer[] answers) {
        long[] results = OPERANDS.cast(from, bits, to, rounding);
        long[] others = SEGMENTS.cast(from, bits, to, rounding);
        for (int i = 0; i < bits.length; i++) {
            if (results[i] != others[i] || !answers[i].allows(rounding, results[i])) {
                long expected = answers[i].under(rounding, false);
                throw new AssertionError("%s %X to %s, %s, at %d of %d: expected %X; operands gave %X, segments %X"
                        .formatted(from, bits[i], to, rounding, i, bits.length, expected, results[i], others[i]));
            }
        }
        return results;
    }

    private static Operand operand(MemorySegment memory, DType stored, DType dtype) {
        Layout layout = Layout.contiguous(Shape.of(memory.byteSize() / stored.byteSize()));
        return new Operand(memory.address(), layout, stored, dtype);
    }

    static MemorySegment allocate(Arena arena, DType dtype, long count) {
        long bytes = count * dtype.byteSize();
        return arena.allocate(bytes + SLACK, 64).asSlice(0, bytes);
    }

    static MemorySegment store(Arena arena, DType dtype, long[] bits) {
        MemorySegment memory = allocate(arena, dtype, bits.length);
        for (int i = 0; i < bits.length; i++) {
            switch (dtype.byteSize()) {
                case 1 -> memory.setAtIndex(JAVA_BYTE, i, (byte) bits[i]);
                case 2 -> memory.setAtIndex(JAVA_SHORT_UNALIGNED, i, (short) bits[i]);
                case 4 -> memory.setAtIndex(JAVA_INT_UNALIGNED, i, (int) bits[i]);
                default -> memory.setAtIndex(JAVA_LONG_UNALIGNED, i, bits[i]);
            }
        }
        return memory;
    }

    static long[] load(MemorySegment memory, DType dtype) {
        long[] bits = new long[(int) (memory.byteSize() / dtype.byteSize())];
        for (int i = 0; i < bits.length; i++) {
            bits[i] = load(memory, dtype, i);
        }
        return bits;
    }

    static long load(MemorySegment memory, DType dtype, long index) {
        long bits = switch (dtype.byteSize()) {
            case 1 -> Byte.toUnsignedLong(memory.getAtIndex(JAVA_BYTE, index));
            case 2 -> Short.toUnsignedLong(memory.getAtIndex(JAVA_SHORT_UNALIGNED, index));
            case 4 -> Integer.toUnsignedLong(memory.getAtIndex(JAVA_INT_UNALIGNED, index));
            default -> memory.getAtIndex(JAVA_LONG_UNALIGNED, index);
        };
        return CastOracle.canonical(dtype, bits);
    }
}
