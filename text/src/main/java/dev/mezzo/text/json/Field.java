package dev.mezzo.text.json;

import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Path;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A value in a JSON file, which may be absent. Reading it as what it is not throws a refusal that names the file and the field. */
public final class Field {
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Cs}\\p{Zl}\\p{Zp}]");
    private static final int MAX_QUOTED = 100;
    private static final int MAX_STEPS = 64;

    private final Path file;
    private final JsonNode value;
    private final @Nullable Field parent;

    /** A name or an index. The path is spelled only for a refusal, since a file has a million fields. */
    private final Object key;

    Field(Path file, JsonNode root) {
        this(file, root, null, "");
    }

    private Field(Path file, JsonNode value, @Nullable Field parent, Object key) {
        this.file = file;
        this.value = value;
        this.parent = parent;
        this.key = key;
    }

    public Field get(String name) {
        return new Field(file, value.path(name), this, name);
    }

    /** Whether the field is there and is not null. */
    public boolean isPresent() {
        return !value.isMissingNode() && !value.isNull();
    }

    /** A copy of the value, to be changed and written. */
    public JsonNode copy() {
        return value.deepCopy();
    }

    /** Returns this object with one field replaced by some JSON, which may use single quotes. */
    public Field with(String name, String json) throws IOException {
        return with(
                name,
                new Field(
                        file,
                        JsonFile.MAPPER
                                .reader()
                                .with(JsonReadFeature.ALLOW_SINGLE_QUOTES)
                                .readTree(json)));
    }

    /** Returns this object with one field replaced. */
    public Field with(String name, Field replacement) throws IOException {
        ObjectNode changed = JsonFile.MAPPER.createObjectNode().setAll((ObjectNode) object().value);
        return new Field(file, changed.set(name, replacement.value), parent, key);
    }

    public boolean isText() {
        return value.isTextual();
    }

    public boolean isList() {
        return value.isArray();
    }

    public String text() throws IOException {
        expect(isText(), "a string");
        return value.textValue();
    }

    public String text(int maxLength) throws IOException {
        expect(text().length() <= maxLength, "at most " + maxLength + " characters long");
        return text();
    }

    public String textOr(String absent) throws IOException {
        return isPresent() ? text() : absent;
    }

    /** The code point of a string of one character. */
    public int character() throws IOException {
        expect(text().codePoints().count() == 1, "one character");
        return text().codePointAt(0);
    }

    public boolean flag() throws IOException {
        expect(value.isBoolean(), "true or false");
        return value.booleanValue();
    }

    public boolean flagOr(boolean absent) throws IOException {
        return isPresent() ? flag() : absent;
    }

    public double number() throws IOException {
        expect(value.isNumber(), "a number");
        return value.doubleValue();
    }

    /** A whole number from 0 to {@code max}. */
    public int integer(int max) throws IOException {
        if (!value.isInt() || value.intValue() < 0 || value.intValue() > max) {
            throw mismatch("a whole number from 0 to " + max);
        }
        return value.intValue();
    }

    public Field object() throws IOException {
        expect(value.isObject(), "an object");
        return this;
    }

    public List<String> names() throws IOException {
        return object().value.properties().stream().map(Map.Entry::getKey).toList();
    }

    /** The names in an object that may be absent. */
    public List<String> namesOrNone() throws IOException {
        return isPresent() ? names() : List.of();
    }

    public List<Field> list() throws IOException {
        expect(isList(), "a list");
        return new AbstractList<>() {
            @Override
            public Field get(int index) {
                return new Field(file, value.path(index), Field.this, index);
            }

            @Override
            public int size() {
                return value.size();
            }
        };
    }

    public List<Field> list(int minSize, int maxSize) throws IOException {
        List<Field> elements = list();
        if (elements.size() < minSize || elements.size() > maxSize) {
            throw mismatch("a list of " + (minSize == maxSize ? "" : minSize + " to ") + maxSize);
        }
        return elements;
    }

    /** The kind of part that this object describes. */
    public String type() throws IOException {
        return object().get("type").text();
    }

    /** The steps of a part, in order: none if it is absent, and for a Sequence those in its list of this name. */
    public List<Field> steps(String listName) throws IOException {
        if (!isPresent()) {
            return List.of();
        }
        if (!type().equals("Sequence")) {
            return List.of(this);
        }
        List<Field> steps = new ArrayList<>();
        for (Field element : get(listName).list()) {
            steps.addAll(element.object().steps(listName));
            if (steps.size() > MAX_STEPS) {
                throw refusal("has more than " + MAX_STEPS + " steps");
            }
        }
        return steps;
    }

    /** Refuses this part by the name of its type. */
    public IOException unsupported(String supported) throws IOException {
        return refusal("%s is not supported; Mezzo has %s".formatted(quote(type()), supported));
    }

    public IOException mismatch(String expected) {
        String found = switch (value.getNodeType()) {
            case MISSING -> "missing";
            case OBJECT -> "an object";
            case ARRAY -> "a list of " + value.size();
            case STRING -> quote(value.textValue());
            default -> shortened(value.asText());
        };
        return refusal("must be %s but is %s".formatted(expected, found));
    }

    /** A reason may quote the file, whose text must not steer the terminal that shows it. */
    public IOException refusal(String reason) {
        return new FileSystemException(
                file.toString(), null, printable(parent == null ? reason : path() + ": " + reason));
    }

    /** Spells out the characters that could steer a terminal. */
    public static String printable(String text) {
        return UNPRINTABLE
                .matcher(text)
                .replaceAll(match ->
                        match.group().chars().mapToObj("\\\\u%04x"::formatted).collect(Collectors.joining()));
    }

    /** The file and the path, which outlive the parsed tree. */
    public String place() {
        return parent == null ? file.toString() : file + ": " + path();
    }

    public static String quote(String text) {
        return "'" + shortened(text) + "'";
    }

    private static String shortened(String text) {
        return text.length() > MAX_QUOTED ? text.substring(0, MAX_QUOTED) + "..." : text;
    }

    private String path() {
        if (parent == null) {
            return "";
        }
        if (key instanceof String name) {
            return parent.parent == null ? name : parent.path() + "." + shortened(name);
        }
        return parent.path() + "[" + key + "]";
    }

    private void expect(boolean holds, String expected) throws IOException {
        if (!holds) {
            throw mismatch(expected);
        }
    }
}
