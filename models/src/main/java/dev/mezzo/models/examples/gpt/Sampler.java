package dev.mezzo.models.examples.gpt;

import dev.mezzo.core.DType;
import dev.mezzo.nn.KvCache;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.List;

/**
 * Continues a text by drawing one token after another from a model.
 *
 * @param temperature divides the logits; 0 always takes the likeliest token
 * @param topK how many of the likeliest tokens are drawn from; 0 for all
 */
public record Sampler(double temperature, int topK) {
    /** Draws with the model's own probabilities. */
    public static final Sampler PLAIN = new Sampler(1, 0);

    /** Returns the prompt's tokens, of which there must be at least one, followed by {@code count} new ones. */
    public Tensor continued(Gpt model, Tensor prompt, int count, Generator random) {
        List<KvCache> caches = model.newCaches();
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            Tensor tokens = prompt.to(DType.I64).pad(0, count);
            int context = model.size().context();
            long unread = Math.max(prompt.numel() - context, 0);
            for (long next = prompt.numel(); next < tokens.numel(); next++) {
                if (caches.getFirst().length() == context) {
                    // Cached keys have their positions built in and cannot slide, so read the newer half again.
                    caches.forEach(KvCache::close);
                    unread = next - Math.ceilDiv(context, 2);
                }
                try (var _ = MemoryScope.open()) {
                    Tensor logits = model.forward(tokens.slice(0, unread, next).unsqueeze(0), caches);
                    tokens.select(0, next).copyInPlace(draw(logits.select(0, 0).select(0, -1), random));
                }
                unread = next;
            }
            return tokens.keep();
        } finally {
            caches.forEach(KvCache::close);
        }
    }

    Tensor draw(Tensor logits, Generator random) {
        if (temperature == 0) {
            return logits.argmax(0);
        }
        Tensor.Ranked best = logits.topk(topK == 0 ? logits.numel() : Math.min(topK, logits.numel()), 0);
        // In f64 and from the top down, so that a tiny temperature cannot overflow.
        Tensor scores = best.values().to(DType.F64);
        Tensor choice =
                random.multinomial(scores.sub(scores.max()).div(temperature).exp());
        return best.indices().select(0, (long) choice.item());
    }
}
