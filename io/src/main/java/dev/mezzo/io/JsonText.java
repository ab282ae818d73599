package dev.mezzo.io;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.StreamReadFeature;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.CharacterCodingException;

/** Reads a header or an index token by token, because a tree of 100 MB of JSON can take gigabytes. */
final class JsonText {
    static final int MAX_BYTES = 100_000_000;

    /** Jackson's limit, which cannot be raised in a way that links against its version 2.15. */
    static final int MAX_NAME_LENGTH = 50_000;

    static final JsonFactory FACTORY = JsonFactory.builder()
            .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
            .disable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES)
            .streamReadConstraints(
                    StreamReadConstraints.builder().maxStringLength(MAX_BYTES).build())
            .build();

    interface FieldReader {
        /** Reads all of a field's value, starting before its first token. */
        void read(String name, JsonParser json) throws IOException;
    }

    private JsonText() {}

    /** @param subject what a refusal calls the text */
    static void readObject(Origin origin, String subject, byte[] text, FieldReader fields) throws IOException {
        int mark = text.length > 2 && text[0] == (byte) 0xEF && text[1] == (byte) 0xBB ? 3 : 0;
        var bytes = new ByteArrayInputStream(text, mark, text.length - mark);
        try (JsonParser json = FACTORY.createParser(new InputStreamReader(bytes, UTF_8.newDecoder()))) {
            if (json.nextToken() != JsonToken.START_OBJECT) {
                throw origin.refusal(subject + " is not a JSON object");
            }
            for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
                fields.read(name, json);
            }
            if (json.nextToken() != null) {
                throw origin.refusal(subject + " goes on after the end of the JSON object");
            }
        } catch (JsonProcessingException e) {
            throw origin.refusal("%s is not valid JSON: %s".formatted(subject, e.getOriginalMessage()));
        } catch (CharacterCodingException _) {
            throw origin.refusal(subject + " is not valid UTF-8");
        }
    }
}
