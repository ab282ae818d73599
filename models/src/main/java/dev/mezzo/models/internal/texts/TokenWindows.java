package dev.mezzo.models.internal.texts;

import dev.mezzo.text.TokenBatch;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A text's tokens with their places in it, in as many rows as a model needs to read them all. Each row has the special tokens around it. */
public final class TokenWindows {
    private final String text;
    private final long[] ids;
    private final int[] starts;
    private final int[] ends;

    /** How many special tokens come before the text's own. */
    private final int before;

    private final int count;
    private final int length;

    /** The first of the text's tokens in each row. */
    private final int[] firsts;

    public TokenWindows(TextEncoder encoder, String text) {
        TokenBatch whole = encoder.tokenizer().encodeBatch(List.of(text), Integer.MAX_VALUE);
        int[] sequenceIds = whole.sequenceIds();
        this.text = text;
        ids = encoder.readable(whole.ids());
        starts = whole.startOffsets();
        ends = whole.endOffsets();
        before = (int) IntStream.of(sequenceIds).takeWhile(id -> id < 0).count();
        count = (int) IntStream.of(sequenceIds).filter(id -> id >= 0).count();
        length = Math.min(count, Math.max(encoder.maxLength() - (ids.length - count), 1));
        // Rows overlap by a quarter, so that a token near the end of one has context on both sides in the next.
        int stride = length - length / 4;
        firsts = IntStream.range(0, count == 0 ? 0 : 1 + Math.ceilDiv(count - length, stride))
                .map(row -> Math.min(row * stride, count - length))
                .toArray();
    }

    public List<long[]> rows() {
        return IntStream.of(firsts)
                .mapToObj(first -> Stream.of(
                                Arrays.stream(ids, 0, before),
                                Arrays.stream(ids, before + first, before + first + length),
                                Arrays.stream(ids, before + count, ids.length))
                        .flatMapToLong(part -> part)
                        .toArray())
                .toList();
    }

    /** Takes the results of its rows, so many for each place, and gives each token those of the row in which it is farthest from an end. */
    public float[][] byToken(Iterator<float[]> rows, int width) {
        float[][] results = new float[count][];
        int token = 0;
        for (int row = 0; row < firsts.length; row++) {
            float[] values = rows.next();
            int end = row + 1 < firsts.length ? (firsts[row] + length + firsts[row + 1]) / 2 : count;
            for (; token < end; token++) {
                int place = before + token - firsts[row];
                results[token] = Arrays.copyOfRange(values, place * width, (place + 1) * width);
            }
        }
        return results;
    }

    public String text() {
        return text;
    }

    public long id(int token) {
        return ids[before + token];
    }

    public int start(int token) {
        return starts[before + token];
    }

    public int end(int token) {
        return ends[before + token];
    }
}
