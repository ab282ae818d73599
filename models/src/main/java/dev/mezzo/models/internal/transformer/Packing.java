package dev.mezzo.models.internal.transformer;

import dev.mezzo.tensor.Tensor;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * Moves between a padded batch, [batch, length, width], and its tokens alone, [tokens, width]. Only attention needs the
 * first form, so the other layers spend nothing on padding.
 */
record Packing(UnaryOperator<Tensor> pack, UnaryOperator<Tensor> spread) {
    static final Packing NONE = new Packing(UnaryOperator.identity(), UnaryOperator.identity());

    /** Spreading fills the padding with copies of tokens, which the mask hides. */
    static Packing of(Tensor mask) {
        boolean[] present = mask.toBooleanArray();
        int[] places =
                IntStream.range(0, present.length).filter(i -> present[i]).toArray();
        if (places.length == 0) {
            return NONE;
        }
        int[] sources = new int[present.length];
        for (int token = 0; token < places.length; token++) {
            sources[places[token]] = token;
        }
        Tensor placeOfToken = Tensor.of(places);
        Tensor tokenAtPlace = Tensor.of(sources);
        return new Packing(
                padded -> padded.flatten(0, 1).indexSelect(0, placeOfToken),
                tokens -> tokens.indexSelect(0, tokenAtPlace).reshape(mask.size(0), mask.size(1), -1));
    }
}
