package kernels;

import static dev.mezzo.core.DType.F32;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.nio.ByteOrder.nativeOrder;

import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Segments;
import dev.mezzo.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorSpecies;

public class SquaredRelu {
    private static final VectorSpecies<Float> FLOATS = FloatVector.SPECIES_PREFERRED;
    private static final Operation SQUARED_RELU = Operation.named("squaredRelu");

    public static Tensor apply(Tensor input) {
        return SQUARED_RELU.apply(call -> {
            Tensor x = call.argument(0);
            call.gradient(0, dy -> dy.mul(x.relu()).mul(2), x);
            return Segments.lend()
                    .reading(F32, x)
                    .producing(F32, x.shape())
                    .runInParallel(x.numel(), 1, (segments, from, to) -> loop(segments.get(0), segments.get(1), from, to))
                    .getFirst()
                    .to(x.dtype());
        }, input);
    }

    static void loop(MemorySegment in, MemorySegment out, long from, long to) {
        long i = from;
        for (long last = to - FLOATS.length(); i <= last; i += FLOATS.length()) {
            FloatVector positive = FloatVector.fromMemorySegment(FLOATS, in, 4 * i, nativeOrder()).max(0);
            positive.mul(positive).intoMemorySegment(out, 4 * i, nativeOrder());
        }
        for (; i < to; i++) {
            float positive = Math.max(in.getAtIndex(JAVA_FLOAT, i), 0);
            out.setAtIndex(JAVA_FLOAT, i, positive * positive);
        }
    }

    public static void main(String[] arguments) {
        System.out.println(apply(Tensor.of(new float[] {-1, 2, 3})).sum().item());
        // 13.0
    }
}
