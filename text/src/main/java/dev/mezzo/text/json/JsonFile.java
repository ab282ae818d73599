package dev.mezzo.text.json;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParseException;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.core.util.JsonParserDelegate;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.MissingNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.io.CharConversionException;
import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Parses a JSON file of bounded size. */
public final class JsonFile {
    private static final int MAX_MEBIBYTES = 128;

    /** The largest vocabularies have a third as many values and brackets. */
    private static final int MAX_TOKENS = 8_000_000;

    static final ObjectMapper MAPPER = new ObjectMapper(JsonFactory.builder()
                    // A vocabulary has many keys, and each occurs once.
                    .disable(JsonFactory.Feature.INTERN_FIELD_NAMES)
                    .disable(JsonFactory.Feature.FAIL_ON_SYMBOL_HASH_OVERFLOW)
                    // Python writes a length without limit as Infinity.
                    .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
                    .build())
            .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

    private JsonFile() {}

    /** Reads a file that holds an object. */
    public static Field read(Path file) throws IOException {
        return read(file, MAX_MEBIBYTES).object();
    }

    /** Stands for a file that is not there. */
    public static Field absent(Path file) {
        return new Field(file, MissingNode.getInstance());
    }

    /** Stands for a file of another format, as the JSON that says the same. */
    public static Field of(Path file, JsonNode content) {
        return new Field(file, content);
    }

    /** Reads a file of UTF-8 as one string, without a byte order mark. */
    public static Field text(Path file, int maxMebibytes) throws IOException {
        Field whole = requireSize(file, maxMebibytes);
        try {
            String text = Files.readString(file);
            return new Field(file, TextNode.valueOf(text.startsWith("\uFEFF") ? text.substring(1) : text));
        } catch (CharacterCodingException e) {
            throw whole.refusal("is not text in UTF-8; copy or download the file again");
        }
    }

    private static Field requireSize(Path file, int maxMebibytes) throws IOException {
        Field whole = absent(file);
        if (!Files.isRegularFile(file)) {
            throw whole.refusal(Files.exists(file) ? "is not a regular file" : "is missing; copy or download it again");
        }
        if (Files.size(file) > (long) maxMebibytes << 20) {
            throw whole.refusal("has %d bytes, and the limit is %d MiB".formatted(Files.size(file), maxMebibytes));
        }
        return whole;
    }

    public static Field read(Path file, int maxMebibytes) throws IOException {
        Field whole = requireSize(file, maxMebibytes);
        try (JsonParser parser = new BoundedParser(MAPPER.createParser(Files.newInputStream(file)))) {
            return new Field(file, MAPPER.readValue(parser, JsonNode.class));
        } catch (JsonProcessingException | CharConversionException e) {
            throw whole.refusal("cannot be read as JSON: %s; copy or download the file again".formatted(describe(e)));
        }
    }

    private static String describe(IOException failure) {
        return failure instanceof JsonProcessingException e && e.getLocation() != null
                ? "%s, at line %d"
                        .formatted(e.getOriginalMessage(), e.getLocation().getLineNr())
                : String.valueOf(failure.getMessage());
    }

    /** Bounds the memory that the tree takes. Jackson has such a limit only from 2.18 on, and Mezzo runs on 2.15. */
    private static final class BoundedParser extends JsonParserDelegate {
        private int tokens;

        BoundedParser(JsonParser parser) {
            super(parser);
        }

        @Override
        public JsonToken nextToken() throws IOException {
            if (++tokens > MAX_TOKENS) {
                throw new JsonParseException(this, "it has more than " + MAX_TOKENS + " values");
            }
            return super.nextToken();
        }
    }
}
