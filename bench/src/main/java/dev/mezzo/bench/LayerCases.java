package dev.mezzo.bench;

import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The layers of real models that the benchmark's own two lack, forward alone and with backward. */
final class LayerCases {
    private static final int BATCH = 8;
    private static final int POSITIONS = 2048;

    /** Those of ResNet-18, and depthwise ones of MobileNetV2 and ConvNeXt. */
    private static final List<Filters> CONVOLUTIONS = List.of(
            new Filters(3, 64, 224, 7, 2, 1),
            new Filters(64, 64, 56, 3, 1, 1),
            new Filters(64, 128, 56, 3, 2, 1),
            new Filters(64, 128, 56, 1, 2, 1),
            new Filters(128, 128, 28, 3, 1, 1),
            new Filters(256, 256, 14, 3, 1, 1),
            new Filters(512, 512, 7, 3, 1, 1),
            new Filters(144, 144, 56, 3, 1, 144),
            new Filters(96, 96, 112, 3, 2, 96),
            new Filters(384, 384, 14, 7, 1, 384));

    private record Filters(int in, int out, int side, int kernel, int stride, int groups) {
        Case in(String dtype, boolean backward) {
            String family = groups == 1 ? "conv" : "depthwise";
            double terms = (double) BATCH * out * (side * side) / (stride * stride) * in / groups * kernel * kernel;
            ConvOptions options = ConvOptions.DEFAULT
                    .withStride(stride)
                    .withPadding(kernel / 2)
                    .withGroups(groups);
            return pass(
                    "%s/%s/%d-%d-%d-%d-%d".formatted(family, dtype, in, out, side, kernel, stride),
                    terms,
                    backward,
                    () -> List.of(
                            Cases.values(dtype, BATCH, in, side, side),
                            Cases.values(dtype, out, in / groups, kernel, kernel)),
                    given -> given.get(0).conv2d(given.get(1), null, options));
        }
    }

    private LayerCases() {}

    static List<Case> cases() {
        List<Case> cases = new ArrayList<>();
        for (String dtype : List.of("f32", "bf16")) {
            for (boolean backward : new boolean[] {false, true}) {
                CONVOLUTIONS.forEach(filters -> cases.add(filters.in(dtype, backward)));
                cases.add(pass(
                        "attention/%s/%d".formatted(dtype, POSITIONS),
                        4.0 * POSITIONS * POSITIONS * 64,
                        backward,
                        () -> Stream.generate(() -> Cases.values(dtype, 1, 4, POSITIONS, 64))
                                .limit(3)
                                .toList(),
                        given -> given.get(0).attention(given.get(1), given.get(2), AttentionOptions.CAUSAL)));
            }
        }
        return cases;
    }

    /** A backward pass counts as two more forward passes. */
    private static Case pass(
            String name,
            double terms,
            boolean backward,
            Supplier<List<Tensor>> operands,
            Function<List<Tensor>, Tensor> layer) {
        return new Case(
                name + (backward ? "/backward" : "/forward"), (backward ? 6 : 2) * terms / 1e9, "GFLOP/s", () -> {
                    List<Tensor> given = operands.get();
                    given.forEach(operand -> operand.requiresGrad(backward));
                    return Cases.repeating(() -> layer.apply(given), backward ? given : List.of());
                });
    }
}
