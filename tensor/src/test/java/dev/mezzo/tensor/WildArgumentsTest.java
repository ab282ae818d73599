package dev.mezzo.tensor;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.core.MemoryLimitException;
import dev.mezzo.core.Rounding;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;

/** Whatever shapes, dimensions and indices a method of {@link Tensor} gets, it answers or refuses in words. */
class WildArgumentsTest {
    private static final List<Method> METHODS = Arrays.stream(Tensor.class.getMethods())
            .filter(method -> !List.of("persist", "keep").contains(method.getName()))
            .sorted(Comparator.comparing(Method::toString))
            .toList();
    private static final List<Long> EXTREMES = List.of(
            -100L,
            40L,
            (long) Integer.MIN_VALUE,
            (long) Integer.MAX_VALUE,
            1L << 32,
            1L << 47,
            Long.MIN_VALUE,
            Long.MAX_VALUE);
    private static final List<Double> REALS = List.of(
            0.0,
            0.1,
            0.5,
            1.0,
            2.0,
            -1.0,
            1e300,
            1e-300,
            Double.NaN,
            Double.POSITIVE_INFINITY,
            Double.NEGATIVE_INFINITY);

    @Property(seed = "1", tries = 150, shrinking = ShrinkingMode.OFF)
    void everyMethodAnswersOrRefusesAndLeaksNothing(@ForAll long seed) {
        Samples samples = new Samples(seed);
        long limit = Memory.limit();
        // The collector can only lower the count, by freeing what other tests have left.
        long live = Memory.liveBytes();
        Memory.setLimit(live + (16 << 20));
        try {
            for (Method method : METHODS) {
                try (var _ = MemoryScope.open()) {
                    new Attempt(samples).call(method);
                }
                assertThat(Memory.liveBytes()).as("live bytes after %s", method).isLessThanOrEqualTo(live);
            }
        } finally {
            Memory.setLimit(limit);
        }
    }

    /** One call. Its tensors mostly share sizes and a dtype, or few calls would get past the first check. */
    private static final class Attempt {
        private final Samples samples;
        private final long[] usualShape;
        private final DType usualDtype;

        Attempt(Samples samples) {
            this.samples = samples;
            this.usualShape = shape();
            this.usualDtype =
                    samples.random.nextBoolean() ? samples.floating() : samples.oneOf(List.of(DType.values()));
        }

        void call(Method method) {
            List<Object> operands = new ArrayList<>();
            Call.operandTypes(method).forEach(type -> operands.add(operand(type)));
            List<Tensor> results;
            try {
                results = Call.invoke(method, operands);
            } catch (IllegalArgumentException
                    | IllegalStateException
                    | IndexOutOfBoundsException
                    | MemoryLimitException e) {
                // Mezzo's own messages say what to do, after a semicolon; the JDK's do not.
                assertThat(e).as(describe(method, operands)).hasMessageContaining("; ");
                return;
            } catch (RuntimeException e) {
                throw new AssertionError(describe(method, operands), e);
            }
            try {
                for (Tensor result : results) {
                    if (result.requiresGrad()
                            && Arrays.stream(result.shape().toArray()).allMatch(size -> size < 100)) {
                        result.backward(result.onesLike());
                        break;
                    }
                }
            } catch (RuntimeException e) {
                throw new AssertionError("backward of " + describe(method, operands), e);
            }
        }

        private static String describe(Method method, List<Object> operands) {
            return method.getName()
                    + Arrays.deepToString(operands.stream()
                            .map(operand ->
                                    operand instanceof Tensor tensor ? tensor.dtype() + " " + tensor.shape() : operand)
                            .toArray());
        }

        private boolean rarely() {
            return samples.random.nextInt(6) == 0;
        }

        private long whole() {
            return rarely() ? samples.oneOf(EXTREMES) : samples.random.nextInt(-2, 4);
        }

        private int dim() {
            return Math.clamp(whole(), Integer.MIN_VALUE, Integer.MAX_VALUE);
        }

        private int atLeast(int least) {
            return Math.max(dim(), least);
        }

        private long[] shape() {
            return LongStream.generate(() -> samples.size(0, 1, 1, 2, 2, 2, 3, 3))
                    .limit(samples.random.nextInt(5))
                    .toArray();
        }

        private Tensor tensor() {
            long[] shape = rarely() ? shape() : usualShape;
            shape = rarely() ? Arrays.copyOf(shape, Math.min(shape.length, 1)) : shape;
            DType dtype = rarely() ? samples.oneOf(List.of(DType.values())) : rarely() ? DType.I64 : usualDtype;
            Tensor tensor = samples.quarters(dtype, shape);
            if (dtype == DType.I64 && rarely()) {
                tensor.fillInPlace((double) whole());
            }
            if (samples.random.nextInt(36) == 0) {
                tensor = Tensor.zeros(dtype, 1L << 40, 0).transpose(0, samples.size(0, 1));
            }
            tensor.requiresGrad(dtype.isFloating() && samples.random.nextBoolean());
            if (samples.random.nextInt(50) == 0) {
                tensor.free();
            }
            return tensor;
        }

        private Object operand(Class<?> type) {
            int count = samples.random.nextInt(4);
            return switch (type.getSimpleName()) {
                case "Tensor" -> tensor();
                case "List" -> Stream.generate(this::tensor).limit(count).toList();
                case "int" -> dim();
                case "long" -> whole();
                case "float" -> samples.oneOf(REALS).floatValue();
                case "double" -> samples.oneOf(REALS);
                case "boolean" -> samples.random.nextBoolean();
                case "int[]" ->
                    Stream.generate(this::dim).limit(count).mapToInt(dim -> dim).toArray();
                case "long[]" -> LongStream.generate(this::whole).limit(count).toArray();
                case "float[]" -> new float[count];
                case "double[]" -> new double[count];
                case "boolean[]" -> new boolean[count];
                case "MemorySegment" -> MemorySegment.ofArray(new int[count]);
                case "ConvOptions" ->
                    Call.convolution(new int[] {atLeast(1), 1, 1, atLeast(0), 1, atLeast(1), samples.size(1, 1, 2)});
                case "PoolOptions" ->
                    Call.pooling(new int[] {atLeast(1), atLeast(2), atLeast(1), 1, 0, count % 2, count / 2});
                case "Rounding" -> Rounding.NEAREST_EVEN;
                case "Generator" -> Generator.seeded(count);
                case "AttentionOptions" ->
                    count == 0 ? AttentionOptions.FULL.withMask(tensor()) : AttentionOptions.CAUSAL;
                default -> samples.oneOf(Arrays.asList(type.getEnumConstants()));
            };
        }
    }
}
