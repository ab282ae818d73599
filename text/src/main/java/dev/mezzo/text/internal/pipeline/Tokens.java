package dev.mezzo.text.internal.pipeline;

import java.util.Arrays;

/** The tokens of one text, each with the range of the text that it stands for. */
public final class Tokens {
    private int[] triples = new int[48];
    private int size;

    void add(int id, int start, int end) {
        if (3 * size == triples.length) {
            triples = Arrays.copyOf(triples, 2 * triples.length);
        }
        triples[3 * size] = id;
        triples[3 * size + 1] = start;
        triples[3 * size + 2] = end;
        size++;
    }

    public int size() {
        return size;
    }

    public int id(int index) {
        return triples[3 * index];
    }

    public int start(int index) {
        return triples[3 * index + 1];
    }

    public int end(int index) {
        return triples[3 * index + 2];
    }

    public long[] ids() {
        long[] ids = new long[size];
        Arrays.setAll(ids, this::id);
        return ids;
    }
}
