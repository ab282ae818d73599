package dev.mezzo.bench;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.kernels.Backend;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Embedder;
import dev.mezzo.models.Sampling;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Pretrained models at work: generating with a Llama, and embedding with a BERT. */
final class ModelCases {
    private static final int PROMPT = 128;
    private static final int GENERATED = 64;
    private static final int TEXTS = 32;

    /** So many batches, each of its own size, come before the first one comes again. */
    private static final int BATCHES = 16;

    private ModelCases() {}

    static List<Case> cases() {
        List<Case> cases = new ArrayList<>();
        for (String dtype : List.of("bf16", "f16", "int8", "e4m3", "mxfp8", "mxfp4")) {
            cases.add(generating("llama/%s/decode".formatted(dtype), GENERATED, dtype, 1, GENERATED));
            cases.add(generating("llama/%s/prefill".formatted(dtype), PROMPT, dtype, PROMPT, 1));
        }
        for (String dtype : List.of("f32", "bf16")) {
            cases.add(embedding("minilm/%s/1x15".formatted(dtype), dtype, List.of(List.of(text(15)))));
            cases.add(embedding(
                    "minilm/%s/32-varying".formatted(dtype),
                    dtype,
                    IntStream.range(0, BATCHES).mapToObj(ModelCases::batch).toList()));
        }
        cases.addAll(List.of(overJava(cases.getLast()), overJava(varyingRows())));
        return cases;
    }

    private static String text(int tokens) {
        return "word ".repeat(tokens);
    }

    /** From 8 tokens to at most 24 in the first batch, and one more in each that follows. */
    private static List<String> batch(int index) {
        return IntStream.range(0, TEXTS)
                .mapToObj(row -> text(8 + row * 7 % (17 + index)))
                .toList();
    }

    private static Case generating(String name, int tokens, String dtype, int prompt, int generated) {
        return new Case(name, tokens, "token/s", () -> {
            Decoder model = RandomModels.smolLm(dtype);
            long[] ids = LongStream.range(0, prompt).toArray();
            return () -> model.generate(ids, generated, Sampling.GREEDY.withStopTokens(), _ -> {});
        });
    }

    private static Case embedding(String name, String dtype, List<List<String>> batches) {
        return new Case(name, batches.stream().mapToInt(List::size).sum(), "text/s", () -> {
            Embedder model = RandomModels.miniLm(dtype);
            return () -> {
                try (var _ = Autocast.to(DType.parse(dtype))) {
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
