package dev.mezzo.bench;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.kernels.Backend;
import dev.mezzo.models.Embedder;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** Pretrained models at work: generating with a decoder, and embedding with a BERT. */
final class ModelCases {

    private static final int TEXTS = 32;

    /** So many batches, each of its own size, come before the first one comes again. */
    private static final int BATCHES = 4;

    private ModelCases() {}

    static List<Case> cases() {
        List<Case> cases = new ArrayList<>();
        Generation.all().forEach(work -> cases.add(work.asCase()));
        for (String format : List.of("f32", "bf16", "int8", "int4")) {
            cases.add(embedding("minilm/%s/1x15".formatted(format), format, List.of(List.of(text(15)))));
            cases.add(batches(format));
        }
        cases.addAll(List.of(overJava(batches("bf16")), overJava(varyingRows())));
        return cases;
    }

    private static String text(int tokens) {
        return "word ".repeat(tokens);
    }

    /** From 8 tokens to at most 24, and so many more. */
    private static List<String> batch(int more) {
        return IntStream.range(0, TEXTS)
                .mapToObj(row -> text(8 + row * 7 % (17 + more)))
                .toList();
    }

    private static Case batches(String format) {
        return embedding(
                "minilm/%s/32-varying".formatted(format),
                format,
                IntStream.range(0, BATCHES).mapToObj(index -> batch(5 * index)).toList());
    }

    private static Case embedding(String name, String format, List<List<String>> batches) {
        return new Case(name, batches.stream().mapToInt(List::size).sum(), "text/s", () -> {
            Embedder model = RandomModels.miniLm(format);
            return () -> {
                try (var _ = Autocast.to(format.equals("int4") ? DType.F32 : DType.parse(format))) {
                    batches.forEach(model::embed);
                }
            };
        });
    }

    /** One bf16 layer and its gradients, on a number of rows that changes at every call. */
    private static Case varyingRows() {
        return new Case("linear/bf16/varying", 8, "step/s", () -> {
            Tensor x = Cases.values("bf16", 1024, 384).requiresGrad(true);
            Tensor weight = Cases.values("bf16", 384, 384).requiresGrad(true);
            PrimitiveIterator.OfInt rows = new SplittableRandom(0).ints(1, 1025).iterator();
            return () -> {
                for (int step = 0; step < 8; step++) {
                    try (var _ = MemoryScope.open()) {
                        Tensor y = x.slice(0, 0, rows.nextInt()).linear(weight, null);
                        var _ = Autograd.gradients(List.of(y), List.of(y.detach()), List.of(x, weight));
                    }
                }
            };
        });
    }

    private static Case overJava(Case subject) {
        Case onJava = subject.around(call -> {
            Backend chosen = Backend.chosen();
            Backend.choose(Backend.JAVA);
            call.run();
            Backend.choose(chosen);
        });
        return new Case("auto/" + subject.name(), subject.work(), subject.unit(), subject.setup(), onJava);
    }
}
