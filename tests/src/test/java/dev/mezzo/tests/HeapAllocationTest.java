package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.GradScaler;
import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.Threads;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sgd;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.PoolOptions;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Once compiled, no kernel allocates on the heap per element, as it would if C2 boxed a vector.
 */
@Tag("heavy")
class HeapAllocationTest {
    /** The collectors' barriers differ in size, and with them what C2 inlines. */
    @ParameterizedTest
    @ValueSource(strings = {"-XX:+UseG1GC", "-XX:+UseSerialGC"})
    void warmKernelsAllocateNothingPerElement(String collector) throws IOException {
        Jvm.assertSucceeds(Kernels.class, collector);
    }

    static final class Kernels {
        private static final ThreadMXBean THREADS = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
        private static final Generator RANDOM = Generator.seeded(1);
        private static final int COLUMNS = 512;
        private static final int FEW_ROWS = 8;
        private static final int MANY_ROWS = 32;

        /** One boxed vector in a loop costs several bytes per element; an object per row or tile, far less than 1. */
        private static final double MOST_BYTES_PER_ELEMENT = 0.5;

        private record Case(String name, Tensor few, Tensor many, UnaryOperator<Tensor> work) {
            double bytesPerElement() {
                // A convolution's loops run over its patches, which hold each pixel nine times.
                long elements = (many.numel() - few.numel()) * (name.equals("convolution") ? 9 : 1);
                return (double) (allocated(many) - allocated(few)) / (double) elements;
            }

            boolean allocates() {
                return bytesPerElement() > MOST_BYTES_PER_ELEMENT;
            }

            private long allocated(Tensor x) {
                try (var _ = MemoryScope.open()) {
                    long before = THREADS.getCurrentThreadAllocatedBytes();
                    Tensor result = work.apply(x.detach().requiresGrad(x.dtype().isFloating()));
                    if (result.requiresGrad()) {
                        result.backward(result.detach());
                    }
                    return THREADS.getCurrentThreadAllocatedBytes() - before;
                }
            }

            @Override
            public String toString() {
                return "%s of %s: %.2f bytes per element".formatted(name, few.dtype(), bytesPerElement());
            }
        }

        public static void main(String[] arguments) {
            Threads.setCount(1);
            List<Case> cases = new ArrayList<>();
            for (DType dtype : DType.values()) {
                Tensor many = RANDOM.uniform(0.1, 4, MANY_ROWS, COLUMNS).to(dtype);
                kernels(dtype)
                        .forEach((name, work) -> cases.add(new Case(name, many.slice(0, 0, FEW_ROWS), many, work)));
            }
            // A first run links call sites, which allocates. At the end all must pass in one round, with mixed
            // profiles.
            cases.forEach(each -> each.allocated(each.few));
            Instant giveUp = Instant.now().plus(Duration.ofMinutes(4));
            List<Case> cold = cases;
            while (!cold.isEmpty() && Instant.now().isBefore(giveUp)) {
                cold = cold.stream().filter(Case::allocates).toList();
                cold = cold.isEmpty() ? cases.stream().filter(Case::allocates).toList() : cold;
            }
            assertThat(cold).isEmpty();
        }

        private static Map<String, UnaryOperator<Tensor>> kernels(DType dtype) {
            Map<String, UnaryOperator<Tensor>> kernels = new LinkedHashMap<>();
            for (DType target : DType.values()) {
                kernels.put("cast to " + target, x -> x.detach().to(target));
                if (dtype == DType.F32 && target.isFloating()) {
                    kernels.put("stochastic " + target, x -> x.detach().to(target, Rounding.stochastic(1)));
                    kernels.put("truncated " + target, x -> x.detach().to(target, Rounding.TOWARD_ZERO.saturating()));
                }
            }
            kernels.put("fill and copy", x -> x.onesLike().copyInPlace(x.detach()));
            kernels.put("transpose", x -> x.detach().transpose(0, 1).contiguous());
            if (dtype.isFloating() && dtype.byteSize() == 1) {
                kernels.put("product", x -> x.detach().matmul(Tensor.ones(dtype, COLUMNS, 24)));
                return kernels;
            }
            kernels.put(
                    "arithmetic", x -> x.add(x).mul(x.select(0, 0)).maximum(x).minimum(x));
            kernels.put("selection", x -> Tensor.where(x.gt(1).logicalOr(x.eq(x.flip(1))), x, x.tril(0)));
            kernels.put("folds", x -> x.sum(0).add(x.sum()).add(x.max(0)).add(x.min(1, true)));
            kernels.put("scans", x -> x.cumsum(1).add(x.argmax(1, true)));
            kernels.put(
                    "indexing", x -> x.gather(1, x.detach().to(DType.I64)).indexSelect(0, Tensor.arange(x.size(0))));
            if (dtype.isFloating()) {
                addFloating(kernels, dtype);
            }
            return kernels;
        }

        private static void addFloating(Map<String, UnaryOperator<Tensor>> kernels, DType dtype) {
            kernels.put(
                    "signs", x -> x.sub(1.5).neg().abs().div(x).clamp(0.1, 2.0).mul(x.sign()));
            kernels.put("rounding", x -> x.floor().add(x.ceil()).add(x.round()));
            kernels.put("powers", x -> x.sqrt().rsqrt().pow(2));
            // In f64 these are StrictMath's, which itself allocates.
            if (dtype != DType.F64) {
                kernels.put(
                        "other powers",
                        x -> x.pow(3).add(x.pow(x)).add(x.pow(0.5)).add(x.pow(-1)));
                kernels.put("angles", x -> x.sin().cos().tan());
            }
            kernels.put("draws", x -> RANDOM.randn(x.numel()).add(RANDOM.rand(x.numel())));
            kernels.put("few rows", x -> x.slice(0, 0, 4).detach().linear(x, null));
            kernels.put(
                    "depthwise",
                    x -> images(x)
                            .conv2d(
                                    Tensor.ones(dtype, 2, 1, 3, 3).requiresGrad(true),
                                    null,
                                    ConvOptions.DEFAULT.withGroups(2).withStride(2)));
            kernels.put("exponentials", x -> x.exp().log().expm1().log1p());
            kernels.put("sigmoids", x -> x.tanh().sigmoid().erf().silu().softplus());
            kernels.put("rectifiers", x -> x.relu().leakyRelu(0.1).elu(1).gelu().geluTanh());
            kernels.put("moments", x -> x.variance(1).add(x.norm()).add(x.logsumexp(1)));
            kernels.put("softmax", x -> x.softmax(1).logSoftmax(1));
            kernels.put(
                    "norms",
                    x -> x.layerNorm(x.select(0, 0), x.select(0, 1), 1e-5).rmsNorm(x.select(0, 0), 1e-5));
            kernels.put("batch norm", x -> images(x).batchNorm(null, null, null, null, true, 0.1, 1e-5));
            kernels.put(
                    "losses",
                    x -> x.crossEntropy(Tensor.arange(x.size(0)))
                            .add(x.mseLoss(x.neg()))
                            .add(x.huberLoss(x.neg()))
                            .add(x.binaryCrossEntropyWithLogits(x.detach())));
            kernels.put("dropout", x -> x.dropout(0.5, RANDOM));
            kernels.put("product", x -> x.matmul(Tensor.ones(dtype, COLUMNS, 24).requiresGrad(true)));
            kernels.put("thin product", x -> x.matmul(x.select(0, 0)));
            kernels.put(
                    "convolution",
                    x -> images(x)
                            .conv2d(Tensor.ones(dtype, 2, 2, 3, 3).requiresGrad(true), null, ConvOptions.DEFAULT));
            kernels.put(
                    "pooling", x -> images(x).maxPool2d(PoolOptions.window(2)).avgPool2d(PoolOptions.window(2)));
            kernels.put("attention", x -> images(x).attention(images(x), images(x), AttentionOptions.CAUSAL));
            kernels.put("Adam", x -> step(x, weights -> new AdamW(weights, 0.1)));
            kernels.put("SGD", x -> step(x, weights -> new Sgd(weights, 0.1, 0.9)));
            if (dtype == DType.F32) {
                kernels.put("autocast and unscaling", x -> {
                    try (var _ = Autocast.to(DType.F16)) {
                        GradScaler.of(DType.F16)
                                .backward(x.linear(x.slice(0, 0, 4), null).mean());
                        return x.detach();
                    }
                });
            }
        }

        /** One image of growing height, since each image and each head costs a few views. */
        private static Tensor images(Tensor x) {
            return x.reshape(1, 2, -1, 128);
        }

        private static Tensor step(Tensor x, Function<List<Tensor>, Optimizer> rule) {
            Tensor weight = x.detach().copy().requiresGrad(true);
            weight.backward(x.detach());
            Optimizer optimizer = rule.apply(List.of(weight));
            optimizer.step();
            optimizer.free();
            return weight.detach();
        }
    }
}
