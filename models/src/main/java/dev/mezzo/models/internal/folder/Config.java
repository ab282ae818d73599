package dev.mezzo.models.internal.folder;

import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.stream.LongStream;

/** An object in one of a model's JSON files. An absent field has the value that transformers gives it. */
public record Config(Field root) {
    /** Above every real size. Positions up to here are exact in f32. */
    public static final int MAX_SIZE = 1 << 24;

    public Field get(String name) {
        return root.get(name);
    }

    public Size size(String name, long absent) throws IOException {
        return size(name, new Size(absent, name));
    }

    public Size size(String name, Size absent) throws IOException {
        return get(name).isPresent() ? size(name) : absent;
    }

    /** Reads a size that has a name of its family's, which transformers lets the usual name override. */
    public Size size(String usualName, String name, long absent) throws IOException {
        return size(usualName, size(name, absent));
    }

    public Size size(String name) throws IOException {
        int value = get(name).integer(MAX_SIZE);
        if (value == 0) {
            throw get(name).mismatch("at least 1");
        }
        return new Size(value, name);
    }

    /** Divides one size by another, whose field is to blame if something is left over. */
    public Size quotient(Size whole, Size parts) throws IOException {
        if (whole.value() % parts.value() != 0) {
            throw root.refusal("%s is %d, which does not divide %s, %d"
                    .formatted(parts.source(), parts.value(), whole.source(), whole.value()));
        }
        return new Size(whole.value() / parts.value(), whole.source() + " over " + parts.source());
    }

    public double positive(String name, double absent) throws IOException {
        return get(name).isPresent() ? positive(name) : absent;
    }

    public double positive(String name) throws IOException {
        double value = get(name).number();
        if (!(value >= Float.MIN_NORMAL && value <= Float.MAX_VALUE)) {
            throw get(name).mismatch("a number above 0 that fits f32");
        }
        return value;
    }

    public double fraction(String name, double absent) throws IOException {
        double value = get(name).isPresent() ? get(name).number() : absent;
        if (!(value >= 0 && value <= 1)) {
            throw get(name).mismatch("a number from 0 to 1");
        }
        return value;
    }

    /** Tells a field that is written as null from one that is left out, where transformers gives the two different meanings. */
    public boolean isNull(String name) {
        return get(name).copy().isNull();
    }

    public boolean flag(String name, boolean absent) throws IOException {
        return get(name).flagOr(absent);
    }

    public String text(String name, String absent) throws IOException {
        return get(name).isPresent() ? get(name).text() : absent;
    }

    /** Reads one token id, or a list of them. Some configs write -1 for none. */
    public long[] tokens(String name) throws IOException {
        return tokens(get(name));
    }

    public static long[] tokens(Field field) throws IOException {
        LongStream.Builder ids = LongStream.builder();
        for (Field id : field.isList() ? field.list() : List.of(field)) {
            if (id.isPresent() && id.number() != -1) {
                ids.add(id.integer(MAX_SIZE));
            }
        }
        return ids.build().toArray();
    }

    /** Returns the option that a field names. */
    public <T> T choice(String name, String absent, Map<String, T> options) throws IOException {
        return choose(get(name), text(name, absent), options);
    }

    public static <T> T choose(Field field, String chosen, Map<String, T> options) throws IOException {
        T option = options.get(chosen);
        if (option == null) {
            throw field.refusal("%s is not supported; Mezzo has %s"
                    .formatted(Field.quote(chosen), String.join(", ", new TreeSet<>(options.keySet()))));
        }
        return option;
    }
}
