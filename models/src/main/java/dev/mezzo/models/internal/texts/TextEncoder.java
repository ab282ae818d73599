package dev.mezzo.models.internal.texts;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.text.TokenBatch;
import dev.mezzo.text.Tokenizer;
import dev.mezzo.text.internal.json.Field;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;

/** A model's tokenizer, held to what the model can read. */
public final class TextEncoder {
    private final ModelFolder folder;
    private final Size vocabulary;
    private final Config settings;
    private final long[] starts;

    public TextEncoder(ModelFolder folder, Size vocabulary) throws IOException {
        this.folder = folder;
        this.vocabulary = vocabulary;
        this.settings = folder.optional("tokenizer_config.json");
        this.starts = LongStream.concat(
                        LongStream.of(folder.tokens("bos_token_id")), LongStream.of(folder.tokens("eos_token_id")))
                .filter(id -> id < vocabulary.value())
                .toArray();
    }

    public Tokenizer tokenizer() {
        try {
            return folder.tokenizer();
        } catch (IOException e) {
            throw new UncheckedIOException(e.getMessage(), e);
        }
    }

    /** Returns how many tokens of a text to keep, where long texts are cut. */
    public int maxLength(int positions) throws IOException {
        settings.require("truncation_side", "right");
        Field stated = settings.get("model_max_length");
        if (stated.isPresent() && !(stated.number() >= 1)) {
            throw stated.mismatch("at least 1");
        }
        return stated.isPresent() ? (int) Math.min(positions, stated.number()) : positions;
    }

    /** Encodes a whole text. One without tokens becomes the token that starts a text, since a model needs one. */
    public long[] encode(String text) {
        return readable(tokenizer().encode(text));
    }

    public Rows encode(List<String> texts, UnaryOperator<String> prepare, int maxLength) {
        Tokenizer tokenizer = tokenizer();
        List<long[]> rows = new ArrayList<>();
        int truncated = 0;
        for (String text : texts) {
            if (text == null) {
                throw new IllegalArgumentException(
                        "text %d is null; leave it out, or pass an empty one".formatted(rows.size()));
            }
            TokenBatch row = tokenizer.encodeBatch(List.of(prepare.apply(text)), maxLength);
            rows.add(readable(row.ids()));
            truncated += row.truncated();
        }
        return new Rows(rows, truncated);
    }

    /** As {@link #encode(String)}, but a text that spells the start token, as a chat template does, gets no second one. */
    public long[] encodeForDecoder(String text) {
        long[] ids = encode(text);
        boolean startsTwice = ids.length > 1 && ids[0] == ids[1] && addsAtTheStart(ids[0]);
        return startsTwice ? Arrays.copyOfRange(ids, 1, ids.length) : ids;
    }

    private boolean addsAtTheStart(long id) {
        long[] alone = tokenizer().encode("");
        long[] beforeText = tokenizer().encode("a");
        return alone.length > 0 && alone[0] == id && beforeText[0] == id;
    }

    /** Cuts a text into rows that overlap by one token, so that a model predicts each token once, and up to {@code length} in a row. */
    public Rows windows(String text, int length) {
        long[] ids = encodeForDecoder(text);
        List<long[]> rows = new ArrayList<>();
        for (int first = 0; first < ids.length - 1; first += length) {
            rows.add(Arrays.copyOfRange(ids, first, (int) Math.min(first + length + 1L, ids.length)));
        }
        return new Rows(rows, 0);
    }

    private long[] readable(long[] ids) {
        for (long id : ids) {
            if (id >= vocabulary.value()) {
                throw new IllegalArgumentException(
                        "%s: tokenizer.json gives the id %d, but %s in config.json is %d; check that both are of one model"
                                .formatted(folder.path(), id, vocabulary.source(), vocabulary.value()));
            }
        }
        return ids.length > 0 ? ids : new long[] {starts.length > 0 ? starts[0] : 0};
    }
}
