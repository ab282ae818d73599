package dev.mezzo.io;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import dev.mezzo.core.Shape;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** What precedes the elements in a safetensors file: a 64-bit length, and that many bytes of JSON. */
record SafetensorsHeader(List<Entry> entries, Map<String, String> metadata) {
    private static final int MAX_BYTES = JsonText.MAX_BYTES;
    private static final int MAX_NUMBERS = 64;
    private static final String METADATA = "__metadata__";

    /** A tensor, whose offsets count from the end of the header. */
    record Entry(String name, ElementType type, Shape shape, long begin) {
        long end() {
            return begin + type.byteSize(shape);
        }
    }

    static SafetensorsHeader read(Origin origin, Input input, long fileSize) throws IOException {
        long length = input.next(Long.BYTES).getLong();
        if (length < 0 || length > MAX_BYTES) {
            throw origin.refusal(
                    "its header claims %s bytes, over the limit of 100 MB; it is damaged or not safetensors"
                            .formatted(Long.toUnsignedString(length)));
        }
        if (Long.BYTES + length > fileSize) {
            throw origin.truncated(Long.BYTES + length, fileSize);
        }
        byte[] text = new byte[(int) length];
        input.fill(ByteBuffer.wrap(text));
        var header = new SafetensorsHeader(new ArrayList<>(), new LinkedHashMap<>());
        JsonText.readObject(origin, "its header", text, (name, json) -> {
            if (name.equals(METADATA)) {
                parseMetadata(origin, json, header.metadata);
            } else {
                header.entries.add(parseEntry(origin.tensor(name), json, name));
            }
        });
        header.requireCover(origin, input.position(), fileSize);
        return header;
    }

    private static void parseMetadata(Origin origin, JsonParser json, Map<String, String> metadata) throws IOException {
        if (json.nextToken() == JsonToken.VALUE_NULL) {
            return;
        }
        if (!json.isExpectedStartObjectToken()) {
            throw origin.refusal("its metadata is not a JSON object");
        }
        for (String key = json.nextFieldName(); key != null; key = json.nextFieldName()) {
            String value = json.nextTextValue();
            if (value == null) {
                throw origin.refusal("its metadata %s is not a string".formatted(Origin.quote(key)));
            }
            metadata.put(key, value);
        }
    }

    private static Entry parseEntry(Origin origin, JsonParser json, String name) throws IOException {
        if (json.nextToken() != JsonToken.START_OBJECT) {
            throw origin.refusal("its entry is not a JSON object");
        }
        ElementType type = null;
        Shape shape = null;
        long[] offsets = {};
        for (String field = json.nextFieldName(); field != null; field = json.nextFieldName()) {
            json.nextToken();
            switch (field) {
                case "dtype" -> type = type(origin, json.getText());
                case "shape" -> shape = origin.shape(numbers(origin, json, field));
                case "data_offsets" -> offsets = numbers(origin, json, field);
                default -> json.skipChildren();
            }
        }
        if (type == null || shape == null || offsets.length != 2) {
            throw origin.refusal("its entry needs a dtype, a shape and two data_offsets");
        }
        if (!type.fillsWholeBytes(shape)) {
            throw origin.refusal("%s %s ends in the middle of a byte, which the format forbids; pad it to whole bytes"
                    .formatted(type.name(), shape));
        }
        long bytes = type.byteSize(shape);
        if (offsets[1] - offsets[0] != bytes) {
            throw origin.refusal("%s %s takes %d bytes, but its data_offsets are %s"
                    .formatted(type.name(), shape, bytes, Arrays.toString(offsets)));
        }
        return new Entry(name, type, shape, offsets[0]);
    }

    private static ElementType type(Origin origin, String name) throws IOException {
        return ElementType.named(name)
                .orElseThrow(() -> origin.refusal("its dtype %s is unknown; the file is damaged, or needs a newer Mezzo"
                        .formatted(Origin.quote(name))));
    }

    private static long[] numbers(Origin origin, JsonParser json, String field) throws IOException {
        long[] numbers = new long[MAX_NUMBERS];
        int count = 0;
        if (json.isExpectedStartArrayToken()) {
            while (json.nextToken() == JsonToken.VALUE_NUMBER_INT
                    && json.getNumberType() != JsonParser.NumberType.BIG_INTEGER
                    && json.getLongValue() >= 0
                    && count < MAX_NUMBERS) {
                numbers[count++] = json.getLongValue();
            }
        }
        if (json.currentToken() != JsonToken.END_ARRAY) {
            throw origin.refusal("its %s must be a short list of whole numbers from 0 to 2^63 - 1".formatted(field));
        }
        return Arrays.copyOf(numbers, count);
    }

    /** Every byte after the header belongs to exactly one tensor, so loading never takes more than the file's size. */
    private void requireCover(Origin origin, long data, long fileSize) throws IOException {
        List<Entry> byOffset = new ArrayList<>(entries);
        byOffset.sort(Comparator.comparingLong(Entry::begin).thenComparingLong(Entry::end));
        long end = 0;
        for (Entry entry : byOffset) {
            if (entry.begin() != end) {
                throw origin.tensor(entry.name())
                        .refusal("it starts at offset %d, not %d, so it %s"
                                .formatted(
                                        entry.begin(), end, entry.begin() < end ? "overlaps another" : "leaves a gap"));
            }
            end = entry.end();
        }
        if (end > fileSize - data) {
            throw origin.truncated(data + end, fileSize);
        }
        if (end < fileSize - data) {
            throw origin.refusal("its last %d bytes belong to no tensor".formatted(fileSize - data - end));
        }
    }

    ByteBuffer encode(Path file) throws IOException {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        try (JsonGenerator json = JsonText.FACTORY.createGenerator(text)) {
            json.writeStartObject();
            if (!metadata.isEmpty()) {
                json.writeObjectFieldStart(METADATA);
                // Sorted, so that equal maps give equal files.
                for (var item : new TreeMap<>(metadata).entrySet()) {
                    requireName(file, item.getKey());
                    new Origin(file).requireUnicode(item.getValue());
                    json.writeStringField(item.getKey(), item.getValue());
                }
                json.writeEndObject();
            }
            for (Entry entry : entries) {
                encode(file, entry, json);
            }
            json.writeEndObject();
        }
        while (text.size() % Long.BYTES != 0) {
            text.write(' ');
        }
        if (text.size() > MAX_BYTES) {
            throw new IllegalArgumentException(
                    "%s: the names and metadata take %d bytes, over the limit of 100 MB; split the file"
                            .formatted(file, text.size()));
        }
        return ByteBuffer.allocate(Long.BYTES + text.size())
                .order(ByteOrder.LITTLE_ENDIAN)
                .putLong(text.size())
                .put(text.toByteArray())
                .flip();
    }

    private static void requireName(Path file, String name) {
        new Origin(file).requireUnicode(name);
        if (name.length() > JsonText.MAX_NAME_LENGTH) {
            throw new IllegalArgumentException("%s: the name %s is over the limit of %d characters; shorten it"
                    .formatted(file, Origin.quote(name), JsonText.MAX_NAME_LENGTH));
        }
    }

    private static void encode(Path file, Entry entry, JsonGenerator json) throws IOException {
        if (entry.name().equals(METADATA)) {
            throw new IllegalArgumentException(
                    "%s: safetensors reserves the name %s; rename the tensor".formatted(file, METADATA));
        }
        if (entry.type().equals(ElementType.C128)) {
            throw new IllegalArgumentException("%s: safetensors has no C128; use an .npz file".formatted(file));
        }
        requireName(file, entry.name());
        json.writeObjectFieldStart(entry.name());
        json.writeStringField("dtype", entry.type().name());
        json.writeFieldName("shape");
        json.writeArray(entry.shape().toArray(), 0, entry.shape().rank());
        json.writeFieldName("data_offsets");
        json.writeArray(new long[] {entry.begin(), entry.end()}, 0, 2);
        json.writeEndObject();
    }
}
