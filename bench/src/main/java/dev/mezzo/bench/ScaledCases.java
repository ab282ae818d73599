package dev.mezzo.bench;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.BinaryOperator;
import java.util.function.Supplier;

/** The operations of each scaled format, in turns with the same work in bf16. */
final class ScaledCases {
    private static final long WIDTH = 576;

    private ScaledCases() {}

    static List<Case> cases() {
        List<Case> cases = new ArrayList<>();
        for (String name : List.of("int8", "int4", "e4m3", "mxfp8", "mxfp4")) {
            ScaledFormat format = ScaledFormat.parse(name);
            // The largest matrix fits no cache.
            for (long[] sizes : new long[][] {{1, 576}, {1, 1 << 19}, {8, 1536}, {128, 1536}}) {
                cases.add(withWeight(
                        "scaled/linear/%s/%dx%d".formatted(name, sizes[0], sizes[1]),
                        format,
                        sizes[1],
                        (double) (sizes[0] * sizes[1] * WIDTH),
                        () -> Cases.values("f32", sizes[0], WIDTH),
                        (x, weight) -> x.linear(weight, null),
                        (x, weight) -> x.linear(weight, null)));
            }
            cases.add(withWeight(
                    "scaled/embedding/" + name,
                    format,
                    4096,
                    512.0 * WIDTH,
                    () -> Generator.seeded(0).randint(0, 4096, 512),
                    Tensor::embedding,
                    (ids, table) -> ids.embedding(table).to(DType.F32)));
            cases.add(withWeight(
                    "scaled/quantise/" + name,
                    format,
                    1,
                    512.0 * WIDTH,
                    () -> Cases.values("f32", 512, WIDTH),
                    (x, _) -> ScaledTensor.of(x, format).codes(),
                    (x, _) -> x.to(DType.BF16)));
        }
        return cases;
    }

    private static Case withWeight(
            String name,
            ScaledFormat format,
            long rows,
            double elements,
            Supplier<Tensor> input,
            BiFunction<Tensor, ScaledTensor, Tensor> scaled,
            BinaryOperator<Tensor> wide) {
        Case baseline = new Case(name, elements / 1e9, "Gelem/s", () -> {
            Tensor x = input.get();
            Tensor weight = Cases.values("bf16", rows, WIDTH);
            return Cases.repeating(() -> wide.apply(x, weight), List.of());
        });
        return new Case(
                name,
                baseline.work(),
                baseline.unit(),
                () -> {
                    Tensor x = input.get();
                    ScaledTensor weight = ScaledTensor.of(Cases.values("bf16", rows, WIDTH), format);
                    return Cases.repeating(() -> scaled.apply(x, weight), List.of());
                },
                baseline);
    }
}
