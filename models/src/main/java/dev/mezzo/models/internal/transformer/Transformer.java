package dev.mezzo.models.internal.transformer;

import dev.mezzo.core.DType;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.nn.KvCache;
import dev.mezzo.tensor.AttentionOptions;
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
        Size width,
        Size vocabulary,
        int positions) {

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
        Pass pass = pass(inputs, packed);
        Tensor x = embeddings.finish().apply(pass.packing().pack().apply(embeddings.sum(inputs)));
        for (int i = 0; i < blocks.size(); i++) {
            x = blocks.get(i).apply(x, pass, caches.isEmpty() ? null : caches.get(i));
        }
        return pass.packing().spread().apply(finish.apply(x));
    }

    private Pass pass(Inputs inputs, boolean packed) {
        AttentionOptions visible = causal ? AttentionOptions.CAUSAL : AttentionOptions.FULL;
        UnaryOperator<Tensor> turn = rotary == null
                ? UnaryOperator.identity()
                : rotary.from(inputs.start(), inputs.ids().size(1));
        if (inputs.mask() == null || inputs.present().all().item() != 0) {
            return new Pass(visible, Packing.NONE, turn);
        }
        Tensor mask = inputs.present();
        return new Pass(
                visible.withMask(mask.unsqueeze(1).unsqueeze(1)), packed ? Packing.of(mask) : Packing.NONE, turn);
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
