package dev.mezzo.cli.input;

import java.io.BufferedReader;
import java.io.Closeable;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.Stream;

/** The texts that a model is run on, handed over in parts so that a file of any size takes little memory. */
public final class Texts implements Closeable {
    /** A model sorts a part by length, so that a larger one wastes less on padding. */
    private static final int TEXTS_PER_PART = 1024;

    private static final int CHARACTERS_PER_PART = 1 << 24;

    private final Iterator<String> texts;
    private final OptionalLong total;
    private final Closeable source;

    private List<String> seconds = List.of();
    private int partStart;
    private int partEnd;

    public Texts(List<String> all) {
        this(all.stream(), OptionalLong.of(all.size()), () -> {});
    }

    /** Takes a second text for each of the others, or none at all. */
    public Texts(List<String> all, List<String> seconds) {
        this(all);
        this.seconds = seconds;
    }

    Texts(List<String> first, BufferedReader others, OptionalLong total) {
        this(Stream.concat(first.stream(), others.lines()), total, others);
    }

    private Texts(Stream<String> texts, OptionalLong total, Closeable source) {
        this.texts = texts.iterator();
        this.total = total;
        this.source = source;
    }

    /** Returns how many texts there are, unless they come through a pipe. */
    public OptionalLong total() {
        return total;
    }

    /** Returns the next texts, and none after the last. */
    public List<String> next() {
        List<String> part = new ArrayList<>();
        for (long size = 0; part.size() < TEXTS_PER_PART && size < CHARACTERS_PER_PART && texts.hasNext(); ) {
            part.add(texts.next());
            size += part.getLast().length();
        }
        partStart = partEnd;
        partEnd += seconds.isEmpty() ? 0 : part.size();
        return part;
    }

    /** Returns the texts that are paired with those that {@link #next} last gave, or none if there are no pairs. */
    public List<String> seconds() {
        return seconds.subList(partStart, partEnd);
    }

    @Override
    public void close() throws IOException {
        source.close();
    }
}
