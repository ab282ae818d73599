package dev.mezzo.tensor;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.Casts;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import java.util.function.UnaryOperator;
import net.jqwik.api.ForAll;
import net.jqwik.api.GenerationMode;
import net.jqwik.api.Property;

/** A cast of any view gives the bits that {@link Casts} gives for its elements laid side by side. */
class CastLayoutTest {
    private static final long[] SHAPE = {3, 13, 41};
    private static final int COUNT = 3 * 13 * 41;

    /** Each is a view of the whole storage, with the offset of its first element. */
    enum View {
        WHOLE(0, x -> x),
        OFFSET(13 * 41, x -> x.slice(0, 1, 3)),
        PERMUTED(0, x -> x.permute(2, 0, 1)),
        ROWS_EXCHANGED(0, x -> x.transpose(0, 1)),
        LONG_RUNS(3, x -> x.slice(2, 3, 40)),
        SHORT_RUNS(5, x -> x.slice(2, 5, 10)),
        STEPPED(1, x -> x.slice(2, 1, 41, 2)),
        EXPANDED(41, x -> x.slice(1, 1, 2).expand(3, 11, 41)),
        CONSTANT(7, x -> x.flatten().slice(0, 7, 8).expand(1100));

        final long offset;

        @SuppressWarnings("ImmutableEnumChecker")
        final UnaryOperator<Tensor> of;

        View(long offset, UnaryOperator<Tensor> of) {
            this.offset = offset;
            this.of = of;
        }
    }

    @Property(generation = GenerationMode.EXHAUSTIVE)
    void layoutChangesNothing(@ForAll DType from, @ForAll View view) {
        byte[] storage = storage(from);
        Rounding[] roundings = {Rounding.NEAREST_EVEN, Rounding.TOWARD_ZERO.saturating(), Rounding.stochastic(3)};
        try (var _ = MemoryScope.open()) {
            Tensor x = view.of.apply(Tensor.copyOf(MemorySegment.ofArray(storage), from, SHAPE));
            MemorySegment elements = MemorySegment.ofArray(gather(storage, x, view.offset));
            for (DType to : DType.values()) {
                for (Rounding rounding : roundings) {
                    byte[] expected = new byte[(int) x.numel() * to.byteSize()];
                    Casts.convert(elements, from, MemorySegment.ofArray(expected), to, rounding);
                    assertArrayEquals(expected, bytes(x.toCopy(to, rounding)), to + ", " + rounding);
                }
            }
        }
    }

    @Property(generation = GenerationMode.EXHAUSTIVE)
    void castingIntoAViewWritesOnlyItsElements(@ForAll DType from, @ForAll DType to) {
        for (View view : new View[] {View.PERMUTED, View.LONG_RUNS, View.STEPPED}) {
            try (var _ = MemoryScope.open()) {
                byte[] expected = storage(to);
                Tensor base = Tensor.copyOf(MemorySegment.ofArray(expected), to, SHAPE);
                Tensor target = view.of.apply(base);
                MemorySegment source = MemorySegment.ofArray(storage(from));
                for (long i = 0; i < target.numel(); i++) {
                    long place = (view.offset + offsetOf(target, i)) * to.byteSize();
                    MemorySegment element = MemorySegment.ofArray(expected).asSlice(place, to.byteSize());
                    Casts.convert(source.asSlice(i * from.byteSize(), from.byteSize()), from, element, to);
                }
                target.copyInPlace(Tensor.copyOf(
                        source.asSlice(0, target.numel() * from.byteSize()),
                        from,
                        target.shape().toArray()));
                assertArrayEquals(expected, bytes(base), view.name());
            }
        }
    }

    /** Without NaNs, whose payloads may differ. */
    private static byte[] storage(DType dtype) {
        SplittableRandom random = new SplittableRandom(dtype.name().hashCode());
        double[] values = random.doubles(COUNT, -1, 1)
                .map(v -> Math.scalb(v, random.nextInt(-12, 9)))
                .toArray();
        byte[] bytes = new byte[COUNT * dtype.byteSize()];
        Casts.convert(MemorySegment.ofArray(values), DType.F64, MemorySegment.ofArray(bytes), dtype);
        return bytes;
    }

    private static byte[] gather(byte[] storage, Tensor view, long offset) {
        int width = view.dtype().byteSize();
        byte[] elements = new byte[(int) view.numel() * width];
        for (int i = 0; i < view.numel(); i++) {
            System.arraycopy(storage, (int) (offset + offsetOf(view, i)) * width, elements, i * width, width);
        }
        return elements;
    }

    private static long offsetOf(Tensor view, long index) {
        long[] strides = view.strides();
        long offset = 0;
        long rest = index;
        for (int dim = view.rank() - 1; dim >= 0; dim--) {
            offset += rest % view.size(dim) * strides[dim];
            rest /= view.size(dim);
        }
        return offset;
    }

    private static byte[] bytes(Tensor tensor) {
        byte[] bytes = new byte[(int) tensor.numel() * tensor.dtype().byteSize()];
        tensor.copyTo(MemorySegment.ofArray(bytes));
        return bytes;
    }
}
