package kernels;

import dev.mezzo.kernels.Threads;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Warmup;

/** The kernel as an operation, against its bare loop and against built-in operations, all on one thread. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 5, time = 1)
@Fork(1)
public class SquaredReluBenchmark {
    @Param({"4096", "1048576"})
    public int size;

    private Tensor x;
    private MemorySegment in;
    private MemorySegment out;

    @Setup
    public void allocate() {
        Threads.setCount(1);
        x = Generator.seeded(0).randn(size);
        // Aligned as a tensor's memory is.
        in = Arena.ofAuto().allocate(4L * size, 64);
        out = Arena.ofAuto().allocate(4L * size, 64);
        x.copyTo(in);
    }

    @TearDown
    public void free() {
        x.free();
    }

    @Benchmark
    public void bareLoop() {
        SquaredRelu.loop(in, out, 0, size);
    }

    @Benchmark
    public Tensor operation() {
        try (var _ = MemoryScope.open()) {
            return SquaredRelu.apply(x);
        }
    }

    @Benchmark
    public Tensor builtIns() {
        try (var _ = MemoryScope.open()) {
            Tensor positive = x.relu();
            return positive.mul(positive);
        }
    }
}
