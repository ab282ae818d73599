package dev.mezzo.bench;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.kernels.Threads;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.Supplier;

/** Every case, through the public API, under the names that the PyTorch side uses too. */
final class Cases {
    private static final List<String> FLOATS = List.of("f32", "bf16", "f16");
    private static final List<String> CASTS =
            List.of("f32-f16", "f16-f32", "f32-bf16", "bf16-f32", "f16-bf16", "f32-e4m3", "e4m3-f32");

    /** The linear layers of the two models, as rows, inputs and outputs. */
    private static final List<int[]> LAYERS = List.of(
            new int[] {128, 784, 512},
            new int[] {128, 512, 512},
            new int[] {1024, 256, 768},
            new int[] {1024, 256, 1024},
            new int[] {1024, 1024, 256});

    private static final int DISTINCT_VALUES = 1 << 16;
    private static final int ROW = 256;

    private final List<Case> cases = new ArrayList<>();

    private Cases() {}

    static List<Case> all() {
        Cases all = new Cases();
        // First, since large tensors prompt a collection, and the heap then spends a second growing back.
        all.cases.add(applying("alloc/add/16", 1e-6, "Mop/s", "f32", Tensor::add, 16));
        all.elementwise("64K", 1 << 16);
        all.elementwise("1M", 1 << 20);
        all.elementwise("32M", 1 << 25);
        for (String dtype : FLOATS) {
            for (long n : new long[] {64, 256, 1024}) {
                all.besideF32(dtype, type -> product("matmul/%s/%d".formatted(type, n), type, n, n, n, "nn"));
            }

            Case product = product("threads/%s/1024".formatted(dtype), dtype, 1024, 1024, 1024, "nn");
            all.cases.add(product.against(onOneThread(product)));
        }

        for (long n : new long[] {256, 1024}) {
            Case wide = product("matmul/int8/" + n, "f32", n, n, n, "nn");
            all.cases.add(wide.around(call -> {
                        try (var _ = Autocast.to(DType.I8)) {
                            call.run();
                        }
                    })
                    .against(wide));
        }
        for (int[] layer : LAYERS) {
            // Forward, the input's gradient, and the weight's gradient.
            all.layerProduct(layer[0], layer[1], layer[2], "nt");
            all.layerProduct(layer[0], layer[2], layer[1], "nn");
            all.layerProduct(layer[2], layer[0], layer[1], "tn");
        }
        all.cases.addAll(StepCases.cases());

        all.cases.addAll(OperationCases.cases());
        all.cases.addAll(LayerCases.cases());
        all.cases.addAll(ModelCases.cases());
        all.cases.addAll(FusedCases.cases());
        all.cases.addAll(ScaledCases.cases());
        all.cases.addAll(Limits.cases());
        return all.cases;
    }

    private void elementwise(String size, long n) {
        for (String pair : CASTS) {
            String source = pair.substring(0, pair.indexOf('-'));
            DType target = DType.parse(pair.substring(pair.indexOf('-') + 1));
            int bytes = DType.parse(source).byteSize() + target.byteSize();
            streaming("cast/%s/%s".formatted(pair, size), source, n, bytes, (x, _) -> x.to(target));
        }
        for (String dtype : FLOATS) {
            String suffix = "/%s/%s".formatted(dtype, size);
            streaming("add" + suffix, dtype, n, 3 * DType.parse(dtype).byteSize(), Tensor::add);
            vector("exp" + suffix, dtype, n, (x, _) -> x.exp());
            vector("tanh" + suffix, dtype, n, (x, _) -> x.tanh());
            vector("gelu" + suffix, dtype, n, (x, _) -> x.gelu());
            vector("sum" + suffix, dtype, n, (x, _) -> x.sum());
            vector("softmax" + suffix, dtype, n, (x, _) -> x.reshape(-1, ROW).softmax(-1));
            vector("layernorm" + suffix, dtype, n, (x, _) -> x.reshape(-1, ROW).layerNorm(null, null, 1e-5));
        }
        vector("alloc/add/" + size, "f32", n, Tensor::add);
        vector("alloc/to-bf16/" + size, "f32", n, (x, _) -> x.to(DType.BF16));
        vector("alloc/chain/" + size, "f32", n, (x, y) -> x.mul(y).add(x).relu().to(DType.BF16));
    }

    private void vector(String name, String dtype, long n, BinaryOperator<Tensor> operation) {
        cases.add(applying(name, (double) n / 1e9, "Gelem/s", dtype, operation, n));
    }

    /** Past the caches, a cheap operation should move {@code bytes} per element as quickly as a plain copy does. */
    private void streaming(String name, String dtype, long n, int bytes, BinaryOperator<Tensor> operation) {
        Case subject = applying(name, (double) n / 1e9, "Gelem/s", dtype, operation, n);
        Case copy = new Case(name, Limits.COPY.work() / bytes, subject.unit(), Limits.COPY.setup());
        cases.add(n > 1 << 20 ? subject.against(copy) : subject);
    }

    private void besideF32(String dtype, Function<String, Case> inDtype) {
        Case subject = inDtype.apply(dtype);
        cases.add(dtype.equals("f32") ? subject : subject.against(inDtype.apply("f32")));
    }

    private void layerProduct(long m, long k, long n, String form) {
        cases.add(product("matmul/f32/%dx%dx%d-%s".formatted(m, k, n, form), "f32", m, k, n, form));
    }

    private static Case onOneThread(Case subject) {
        return subject.around(call -> {
            int threads = Threads.count();
            Threads.setCount(1);
            call.run();
            Threads.setCount(threads);
        });
    }

    /** As in BLAS, each letter of {@code form} says whether an operand is stored normal or transposed. */
    private static Case product(String name, String dtype, long m, long k, long n, String form) {
        return new Case(name, 2.0 * (double) (m * k * n) / 1e9, "GFLOP/s", () -> {
            Tensor a = form.charAt(0) == 't' ? values(dtype, k, m).transpose(0, 1) : values(dtype, m, k);
            Tensor b = form.charAt(1) == 't' ? values(dtype, n, k).transpose(0, 1) : values(dtype, k, n);
            return scoped(Tensor::matmul, a, b);
        });
    }

    private static Case applying(
            String name, double work, String unit, String dtype, BinaryOperator<Tensor> operation, long n) {
        return new Case(name, work, unit, () -> scoped(operation, values(dtype, n), values(dtype, n)));
    }

    private static Runnable scoped(BinaryOperator<Tensor> operation, Tensor x, Tensor y) {
        return repeating(() -> operation.apply(x, y), List.of());
    }

    /**
     * Each call allocates its result from the pool and frees it, as a user's loop does. If any operands are
     * {@code learned}, it also works out their gradients.
     */
    static Runnable repeating(Supplier<Tensor> operation, List<Tensor> learned) {
        Tensor ofResult = learned.isEmpty() ? null : operation.get().onesLike();
        return () -> {
            try (var _ = MemoryScope.open()) {
                Tensor result = operation.get();
                if (ofResult != null) {
                    result.backward(ofResult);
                    learned.forEach(Tensor::zeroGrad);
                }
            }
        };
    }

    /** Returns normal values. Large tensors repeat them, which no kernel can tell, since drawing them is slow. */
    static Tensor values(String dtype, long... shape) {
        try (var _ = MemoryScope.open()) {
            long count = Shape.of(shape).numel();
            Tensor drawn = Generator.seeded(count)
                    .randn(Math.min(count, DISTINCT_VALUES))
                    .to(DType.parse(dtype));
            Tensor repeated =
                    drawn.expand(Math.ceilDiv(count, DISTINCT_VALUES), -1).flatten();
            return repeated.slice(0, 0, count).reshape(shape).keep();
        }
    }
}
