package dev.mezzo.models.internal.transformer;

import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.util.stream.IntStream;

/**
 * What each head adds to a score for the distance from the query to the key, as in MPNet.
 *
 * @param table an embedding, [buckets, heads]
 */
public record RelativeBias(Layer table) {
    public static final int BUCKETS = 32;

    private static final int EXACT_DISTANCES = 8;

    /** Returns [1, heads, length, length]. */
    Tensor of(int length) {
        Tensor buckets = Tensor.of(
                IntStream.range(1 - length, length).map(RelativeBias::bucket).toArray());
        Tensor places = Tensor.arange(length);
        Tensor offsets = places.sub(places.unsqueeze(1)).add(length - 1);
        return table.forward(buckets)
                .transpose(0, 1)
                .contiguous()
                .indexSelect(1, offsets.flatten())
                .reshape(1, -1, length, length);
    }

    /** Half of the buckets are for each side. Short distances have one each, and longer ones two for each doubling. */
    private static int bucket(int offset) {
        long distance = Math.abs(offset);
        int halfDoublings = Long.numberOfLeadingZeros(EXACT_DISTANCES * EXACT_DISTANCES)
                - Long.numberOfLeadingZeros(distance * distance);
        int bucket = distance < EXACT_DISTANCES ? (int) distance : EXACT_DISTANCES + halfDoublings;
        return Math.min(bucket, BUCKETS / 2 - 1) + (offset > 0 ? BUCKETS / 2 : 0);
    }
}
