package dev.mezzo.models.examples.gpt;

import dev.mezzo.models.Sampler;
import dev.mezzo.models.Sampling;
import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.KvCache;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.LayerNorm;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** A decoder-only transformer: from tokens [batch, time] to the logits [batch, time, vocabulary] of each next one. */
public final class Gpt extends Layer {
    /** The model's sizes. {@code context} is the most tokens that it sees at once. */
    public record Size(int vocabulary, int context, int width, int heads, int layers) {
        public Size {
            if (heads < 1 || width % heads != 0) {
                throw new IllegalArgumentException(
                        "a width of %d cannot be shared among %d heads; make it a multiple of them"
                                .formatted(width, heads));
            }
        }
    }

    private final Size size;
    private final Embedding tokens;
    private final Embedding positions;
    private final List<GptBlock> blocks;
    private final Sequential stack;
    private final LayerNorm norm;
    private final Linear head;

    public Gpt(Size size, Generator random) {
        this.size = size;
        tokens = child("tokens", new Embedding(size.vocabulary, size.width, random));
        positions = child("positions", new Embedding(size.context, size.width, random));
        blocks = Stream.generate(() -> new GptBlock(size.width, size.heads, random))
                .limit(size.layers)
                .toList();
        stack = child("blocks", new Sequential(blocks));
        norm = child("norm", new LayerNorm(size.width));
        head = child("head", new Linear(size.width, size.vocabulary, random));
    }

    public Size size() {
        return size;
    }

    List<GptBlock> blocks() {
        return blocks;
    }

    @Override
    protected Tensor compute(Tensor ids) {
        Tensor x = tokens.forward(ids).add(positions.forward(Tensor.arange(ids.size(1))));
        return head.forward(norm.forward(stack.forward(x)));
    }

    /** Returns the prompt's tokens, of which there must be at least one, followed by {@code count} new ones. */
    public Tensor generate(Tensor prompt, int count, Sampling sampling) {
        long[] ids = Arrays.copyOf(prompt.toLongArray(), (int) prompt.numel() + count);
        Sampler sampler = sampling.sampler(prompt.toLongArray());
        List<KvCache> caches = newCaches();
        try (var _ = Autograd.off()) {
            int unread = Math.max(ids.length - count - size.context, 0);
            for (int next = ids.length - count; next < ids.length; next++) {
                if (caches.getFirst().length() == size.context) {
                    // Cached keys have their positions built in and cannot slide, so read the newer half again.
                    caches.forEach(KvCache::close);
                    unread = next - Math.ceilDiv(size.context, 2);
                }
                try (var _ = MemoryScope.open()) {
                    Tensor logits = forward(
                            Tensor.of(Arrays.copyOfRange(ids, unread, next)).unsqueeze(0), caches);
                    ids[next] = sampler.next(logits.select(0, 0).select(0, -1));
                }
                unread = next;
            }
            return Tensor.of(ids);
        } finally {
            caches.forEach(KvCache::close);
        }
    }

    /** Returns an empty cache for each block. */
    List<KvCache> newCaches() {
        return Stream.generate(KvCache::new).limit(size.layers).toList();
    }

    /** Returns the logits of tokens [1, time] that follow those in the blocks' caches, and adds them there. */
    Tensor forward(Tensor ids, List<KvCache> caches) {
        return run(() -> {
            long start = caches.getFirst().length();
            Tensor x = tokens.forward(ids)
                    .add(positions.forward(Tensor.arange(ids.size(1)).add(start)));
            for (int i = 0; i < blocks.size(); i++) {
                x = blocks.get(i).compute(x, caches.get(i));
            }
            return head.forward(norm.forward(x));
        });
    }
}
