package dev.mezzo.models.internal.texts;

import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.text.TokenBatch;
import dev.mezzo.text.Tokenizer;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** A model's tokenizer, with the limits of the model's vocabulary and positions. */
public final class TextEncoder {
    private final Path folder;
    private final @Nullable Tokenizer tokenizer;
    private final Size vocabulary;
    private final boolean causal;
    private final long[] starts;
    private final int maxLength;

    public TextEncoder(ModelFolder folder, @Nullable Tokenizer tokenizer, Transformer body) throws IOException {
        this.folder = folder.path();
        this.tokenizer = tokenizer;
        this.vocabulary = body.vocabulary();
        this.causal = body.causal();
        this.starts = LongStream.concat(
                        LongStream.of(folder.tokens("bos_token_id")), LongStream.of(folder.tokens("eos_token_id")))
                .filter(id -> id < body.vocabulary().value())
                .toArray();
        this.maxLength = Math.min(
                body.positions(),
                tokenizer == null ? Integer.MAX_VALUE : tokenizer.maxLength().orElse(Integer.MAX_VALUE));
        if (maxLength < body.positions() && maxLength < leastLength()) {
            throw folder.optional(ModelFolder.TOKENIZER_CONFIG)
                    .get("model_max_length")
                    .mismatch("at least " + leastLength());
        }
    }

    public boolean hasTokenizer() {
        return tokenizer != null;
    }

    public Tokenizer tokenizer() {
        if (tokenizer == null) {
            throw new IllegalStateException(
                    "%s was loaded without a tokenizer; pass ids, or load it from a folder with tokenizer.json"
                            .formatted(folder));
        }
        return tokenizer;
    }

    public boolean isCausal() {
        return causal;
    }

    /** Returns how many tokens of a text to keep, where long texts are cut. */
    public int maxLength() {
        return maxLength;
    }

    /** Returns the length that a field states, or the model's positions if they are fewer. */
    int lengthIn(Field stated, int positions) throws IOException {
        if (!(stated.number() >= leastLength())) {
            throw stated.mismatch("at least " + leastLength());
        }
        return (int) Math.min(positions, stated.number());
    }

    /** Every row has its special tokens. */
    private int leastLength() {
        return Math.max(tokenizer == null ? 0 : tokenizer.encode("").length, 1);
    }

    /** Tells whether the model has a row for an id. */
    public boolean isKnown(long id) {
        return id < vocabulary.value();
    }

    public boolean isSpecial(long id) {
        return tokenizer().decode(id).isEmpty()
                && !tokenizer().decodeWithSpecialTokens(id).isEmpty();
    }

    /** Encodes a whole text. One without tokens becomes the token that starts a text, since a model needs one. */
    public long[] encode(String text) {
        return readable(tokenizer().encode(text));
    }

    public Rows encode(List<String> texts, UnaryOperator<String> prepare, int maxLength) {
        List<long[]> rows = new ArrayList<>();
        int truncated = 0;
        for (String text : texts) {
            if (text == null) {
                throw new IllegalArgumentException(
                        "text %d is null; leave it out, or pass an empty one".formatted(rows.size()));
            }
            TokenBatch row = tokenizer().encodeBatch(List.of(prepare.apply(text)), maxLength);
            rows.add(readable(row.ids()));
            truncated += row.truncated();
        }
        return new Rows(rows, truncated);
    }

    /** Encodes each first text with the second at its index. In a pair that is too long, the longer text is cut first. */
    public Rows encodePairs(String operation, List<String> firsts, List<String> seconds, int maxLength) {
        if (firsts.size() != seconds.size()) {
            throw new IllegalArgumentException(
                    "%s: got %d first texts and %d second ones; pass one of each for every pair"
                            .formatted(operation, firsts.size(), seconds.size()));
        }
        List<long[]> rows = new ArrayList<>();
        List<long[]> typeIds = new ArrayList<>();
        int truncated = 0;
        Iterator<String> others = seconds.iterator();
        for (String first : firsts) {
            String second = others.next();
            if (first == null || second == null) {
                throw new IllegalArgumentException(
                        "%s: a text of pair %d is null; leave the pair out, or pass an empty text"
                                .formatted(operation, rows.size()));
            }
            TokenBatch row = tokenizer().encodePairs(List.of(first), List.of(second), maxLength);
            rows.add(readable(row.ids()));
            typeIds.add(Arrays.copyOf(row.typeIds(), rows.getLast().length));
            truncated += row.truncated();
        }
        return new Rows(rows, typeIds, truncated);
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

    /** Refuses ids that the model lacks, and gives a row without any the token that starts a text. */
    public long[] readable(long[] ids) {
        for (long id : ids) {
            if (!isKnown(id)) {
                throw new IllegalArgumentException(
                        "%s: tokenizer.json gives the id %d, but %s in config.json is %d; check that both are of one model"
                                .formatted(folder, id, vocabulary.source(), vocabulary.value()));
            }
        }
        return ids.length > 0 ? ids : new long[] {starts.length > 0 ? starts[0] : 0};
    }
}
