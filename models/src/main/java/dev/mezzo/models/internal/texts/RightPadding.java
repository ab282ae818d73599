package dev.mezzo.models.internal.texts;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.TokenBatch;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;

/** Runs a batch with its padding on the right. On the left, it would shift each token's position and the first token. */
public final class RightPadding {
    private RightPadding() {}

    /** Passes the ids, the mask and the type ids to a model. A result for each token comes back in the batch's order. */
    public static Tensor run(TokenBatch batch, Function<List<Tensor>, Tensor> model) {
        int length = batch.length();
        boolean[] mask = batch.mask();
        int[] toRight = new int[mask.length];
        int[] back = new int[mask.length];
        boolean moved = false;
        for (int row = 0, start = 0; start < mask.length; row++, start += length) {
            int shift = mask[start] ? 0 : length - batch.length(row);
            moved |= shift > 0;
            for (int i = 0; i < length; i++) {
                toRight[start + i] = start + (i + shift) % length;
                back[toRight[start + i]] = start + i;
            }
        }
        Tensor order = Tensor.of(toRight);
        Tensor result = model.apply(Stream.of(Tensor.of(batch.ids()), Tensor.of(mask), Tensor.of(batch.typeIds()))
                .map(flat -> flat.indexSelect(0, order).reshape(batch.size(), length))
                .toList());
        return moved && result.rank() == 3
                ? result.flatten(0, 1)
                        .indexSelect(0, Tensor.of(back))
                        .reshape(result.shape().toArray())
                : result;
    }
}
