package dev.mezzo.bench;

import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.PoolOptions;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BinaryOperator;

/** The {@code op/*} family: single operations, each on two matrices of {@value #SIDE} by {@value #SIDE}. */
final class OperationCases {
    private static final int SIDE = 256;

    private OperationCases() {}

    static List<Case> cases() {
        Map<String, BinaryOperator<Tensor>> operations = new LinkedHashMap<>();
        operations.put("floorDiv", Tensor::floorDiv);
        operations.put("remainder", Tensor::remainder);
        operations.put("normalize", (x, _) -> x.normalize(1));
        operations.put(
                "rotary",
                (x, y) -> x.reshape(SIDE, 4, 64)
                        .rotary(
                                y.slice(1, 0, 32).unsqueeze(1),
                                y.slice(1, 32, 64).unsqueeze(1)));
        operations.put("attention-grouped", (x, y) -> {
            Tensor shared = y.slice(0, 0, 64).reshape(2, 128, 64);
            return x.reshape(8, 128, 64).attention(shared, shared, AttentionOptions.CAUSAL.withGroupedHeads());
        });
        operations.put("std", (x, _) -> x.std(1));
        operations.put("sort", (x, _) -> x.sort(1).values());
        operations.put("argsort", (x, _) -> x.argsort(1));
        operations.put("maskedSelect", (x, y) -> x.maskedSelect(y.gt(1)));
        operations.put("nonzero", (x, _) -> x.gt(1).nonzero());
        operations.put(
                "conv1d",
                (x, y) ->
                        x.reshape(4, 64, SIDE).conv1d(y.slice(0, 0, 64).reshape(64, 64, 4), null, ConvOptions.DEFAULT));
        operations.put(
                "maxPool2d-dilated",
                (x, _) -> x.reshape(16, 64, 64).maxPool2d(PoolOptions.window(2).withDilation(2)));
        operations.put(
                "crossEntropy-weighted",
                (x, y) -> x.crossEntropy(Tensor.arange(SIDE), y.select(0, 0).abs(), -100, 0, Reduction.MEAN));
        operations.put(
                "binaryCrossEntropy-weighted", (x, y) -> x.binaryCrossEntropyWithLogits(y, y, y, Reduction.MEAN));

        List<Case> cases = new ArrayList<>();
        operations.forEach((name, operation) -> {
            for (String dtype : List.of("f32", "bf16")) {
                cases.add(new Case("op/%s/%s".formatted(name, dtype), SIDE * SIDE / 1e9, "Gelem/s", () -> {
                    Tensor x = Cases.values(dtype, SIDE, SIDE);
                    return Cases.scoped(operation, x, x.flip(0));
                }));
            }
        });
        return cases;
    }
}
