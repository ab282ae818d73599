package dev.mezzo.text.internal.json;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.MissingNode;
import java.io.IOException;
import java.io.Reader;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Parses a file whose size and depth are bounded. */
public final class JsonFile {
    private static final int MAX_MEBIBYTES = 128;

    /** The largest vocabularies have a third of these values and brackets. */
    private static final StreamReadConstraints LIMITS = StreamReadConstraints.builder()
            .maxTokenCount(8_000_000)
            .maxNestingDepth(32)
            .build();

    private static final ObjectMapper MAPPER = new ObjectMapper(JsonFactory.builder()
                    .streamReadConstraints(LIMITS)
                    // A vocabulary's keys occur once each, so a table of them would only cost.
                    .disable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES)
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

    public static Field read(Path file, int maxMebibytes) throws IOException {
        Field whole = absent(file);
        if (!Files.isRegularFile(file)) {
            throw whole.refusal("is not a regular file");
        }
        if (Files.size(file) > (long) maxMebibytes << 20) {
            throw whole.refusal("has %d bytes, and the limit is %d MiB".formatted(Files.size(file), maxMebibytes));
        }
        try (Reader reader = Files.newBufferedReader(file)) {
            return new Field(file, MAPPER.readTree(reader));
        } catch (JsonProcessingException e) {
            String place =
                    e.getLocation() == null ? "" : " at line " + e.getLocation().getLineNr();
            throw whole.refusal("cannot be read as JSON%s: %s; copy or download the file again"
                    .formatted(place, e.getOriginalMessage()));
        } catch (CharacterCodingException e) {
            throw whole.refusal("is not UTF-8 text; pass a JSON file that is saved as UTF-8");
        }
    }
}
