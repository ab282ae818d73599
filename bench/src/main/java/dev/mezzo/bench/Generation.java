package dev.mezzo.bench;

import dev.mezzo.models.Decoder;
import dev.mezzo.models.Sampler;
import dev.mezzo.models.Sampling;
import dev.mezzo.nn.KvCache;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;

/**
 * A decoder's work, which Mezzo and llama.cpp both do.
 *
 * @param format a half dtype or a scaled format
 * @param depth the tokens that are in the cache beforehand
 * @param decodes whether it writes tokens one by one, or reads a prompt
 */
record Generation(String family, Architecture model, String format, int depth, boolean decodes) {
    static List<Generation> all() {
        List<Generation> all = new ArrayList<>();
        for (String format : List.of("bf16", "f16", "int8", "int4", "e4m3", "mxfp8", "mxfp4")) {
            all.add(new Generation("llama", Architecture.SMOLLM2_135M, format, 0, true));
            all.add(new Generation("llama", Architecture.SMOLLM2_135M, format, 0, false));
        }
        for (String format : List.of("bf16", "f16", "int8", "int4", "mxfp4")) {
            all.add(new Generation("qwen", Architecture.QWEN3_0_6B, format, 1000, true));
        }
        return all;
    }

    String name() {
        return "%s/%s/%s".formatted(family, format, decodes ? "decode" : "prefill");
    }

    int tokens() {
        return !decodes ? 128 : depth == 0 ? 16 : 4;
    }

    Case asCase() {
        return new Case(name(), tokens(), "token/s", () -> {
            Decoder decoder = RandomModels.decoder(model, format);
            if (depth > 0) {
                return decodingAtDepth(decoder);
            }
            long[] prompt = LongStream.range(0, decodes ? 1 : tokens()).toArray();
            return () -> decoder.generate(prompt, decodes ? tokens() : 1, Sampling.GREEDY.withStopTokens(), _ -> {});
        });
    }

    /** The caches are filled with random values, since reading so long a prompt takes longer than the measurement. */
    private Runnable decodingAtDepth(Decoder decoder) {
        List<KvCache> caches = decoder.newCaches();
        Tensor earlier = Cases.values("f32", 1, model.keyHeads(), depth, model.headWidth());
        caches.forEach(cache -> cache.append(earlier, earlier).forEach(Tensor::free));
        return () -> {
            Sampler sampler = decoder.sampler(Sampling.GREEDY, 0);
            long token = 0;
            for (int i = 0; i < tokens(); i++) {
                try (var _ = MemoryScope.open();
                        var _ = Autograd.off()) {
                    token = sampler.next(
                            decoder.forward(Tensor.of(new long[] {token}).unsqueeze(0), caches)
                                    .flatten());
                }
            }
            caches.forEach(cache -> cache.truncate(depth));
        };
    }
}
