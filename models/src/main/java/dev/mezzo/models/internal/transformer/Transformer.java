package dev.mezzo.models.internal.transformer;

import dev.mezzo.core.DType;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.nn.KvCache;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A model without its head, which gives each token a vector.
 *
 * @param finish what follows the last block
 * @param positions the most tokens in a row that the model was made for
 */
public record Transformer(
        Embeddings embeddings,
        List<Block> blocks,
        UnaryOperator<Tensor> finish,
        boolean causal,
        @Nullable Rotary rotary,
        @Nullable SlidingWindow window,
        @Nullable RelativeBias bias,
        Size width,
        Size vocabulary,
        int positions) {
    /** Makes one in which only a table tells the positions. */
    public Transformer(
            Embeddings embeddings,
            List<Block> blocks,
            UnaryOperator<Tensor> finish,
            boolean causal,
            Size width,
            Size vocabulary,
            int positions) {
        this(embeddings, blocks, finish, causal, null, null, null, width, vocabulary, positions);
    }

    /** Returns [batch, length, width], with transformers' values at the padding too. */
    public Tensor atAllPlaces(Inputs inputs) {
        return run(inputs, false);
    }

    /** As {@link #atAllPlaces}, in less time, with meaningless values at the padding. */
    public Tensor atTokens(Inputs inputs) {
        return run(inputs, true);
    }

    private Tensor run(Inputs inputs, boolean packed) {
        List<KvCache> caches = inputs.caches();
        boolean padded = inputs.mask() != null && inputs.present().all().item() == 0;
        Packing packing = padded && packed ? Packing.of(inputs.present()) : Packing.NONE;
        Tensor x = embeddings.finish().apply(packing.pack().apply(embeddings.sum(inputs)));
        Tensor mask = padded ? inputs.present().unsqueeze(1).unsqueeze(1) : null;
        Pass full = new Pass(
                new Visibility(causal, Visibility.UNLIMITED, withBias(mask, inputs)), packing, turn(rotary, inputs));
        Pass sliding = window == null
                ? full
                : new Pass(
                        new Visibility(causal, window.reach(), mask),
                        packing,
                        window.rotary().equals(rotary) ? full.turn() : turn(window.rotary(), inputs));
        for (int i = 0; i < blocks.size(); i++) {
            Pass pass = window != null && window.blocks().test(i) ? sliding : full;
            x = blocks.get(i).apply(x, pass, caches.isEmpty() ? null : caches.get(i));
        }
        return packing.spread().apply(finish.apply(x));
    }

    private static UnaryOperator<Tensor> turn(@Nullable Rotary rotary, Inputs inputs) {
        return rotary == null
                ? UnaryOperator.identity()
                : rotary.from(inputs.start(), inputs.ids().size(1));
    }

    private @Nullable Tensor withBias(@Nullable Tensor mask, Inputs inputs) {
        if (bias == null) {
            return mask;
        }
        Tensor added = Embeddings.widened(bias.of((int) inputs.ids().size(1)));
        return mask == null ? added : Tensor.where(mask, added, Double.NEGATIVE_INFINITY);
    }

    /** Averages each row of {@code hidden} over the places where {@code present} is true. */
    public static Tensor mean(Tensor hidden, Tensor present) {
        Tensor counted = present.unsqueeze(2);
        return Tensor.where(counted, Embeddings.widened(hidden), 0.0).sum(1).div(counted.sum(1));
    }

    /** Picks from each row of {@code hidden} the vector at the first place where {@code present} is true, or else at place 0. */
    public static Tensor first(Tensor hidden, Tensor present) {
        return at(hidden, present.to(DType.I64).argmax(1));
    }

    /** As {@link #first}, at the last such place. */
    public static Tensor last(Tensor hidden, Tensor present) {
        return at(
                hidden, present.to(DType.I64).mul(Tensor.arange(hidden.size(1))).argmax(1));
    }

    private static Tensor at(Tensor hidden, Tensor places) {
        return hidden.flatten(0, 1)
                .indexSelect(0, places.add(Tensor.arange(hidden.size(0)).mul(hidden.size(1))));
    }
}
