package dev.mezzo.text;

import dev.mezzo.text.internal.config.ChatSource;
import dev.mezzo.text.internal.model.Vocab;
import dev.mezzo.text.internal.pipeline.Encoding;
import dev.mezzo.text.internal.pipeline.Pipeline;
import dev.mezzo.text.internal.pipeline.Template;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;

/**
 * Turns text into token ids and back, with the same ids as transformers' {@code AutoTokenizer}.
 *
 * <p>A tokenizer is immutable, and many threads may use one. Half of a surrogate pair is read as U+FFFD.
 * If a regular expression of the file backtracks without bound on some text, encoding that text throws an {@link
 * IllegalArgumentException}.
 */
public final class Tokenizer {
    private final Pipeline pipeline;

    private Tokenizer(Pipeline pipeline) {
        this.pipeline = pipeline;
    }

    /**
     * Reads the tokenizer of a model's folder, given the folder or its {@code tokenizer.json}. An older folder may have
     * {@code vocab.txt}, or {@code vocab.json} and {@code merges.txt}, in its place. A file of any other name
     * is read alone, without the configs beside it.
     *
     * @throws IOException if a file is absent or damaged, or has a part that is not supported; the message names the
     *     file and the field
     */
    public static Tokenizer from(Path fileOrFolder) throws IOException {
        return new Tokenizer(Pipeline.read(fileOrFolder));
    }

    /**
     * Returns a tokenizer that encodes a special token which a text spells out, such as {@code [SEP]}, as ordinary
     * text. Use it for texts that others wrote. It still adds the special tokens that the model expects.
     */
    public Tokenizer withSpecialTokensAsText() {
        return new Tokenizer(pipeline.splittingSpecialTokens());
    }

    /** Returns the ids of a text with the special tokens that the model expects. It neither pads nor truncates. */
    public long[] encode(String text) {
        return pipeline.postProcessor()
                .single()
                .fill(Integer.MAX_VALUE, pipeline.encode(text))
                .ids();
    }

    /** Returns the ids of a pair of texts, such as a question and a passage, with the special tokens around them. */
    public long[] encode(String first, String second) {
        return pipeline.postProcessor()
                .pair()
                .fill(Integer.MAX_VALUE, pipeline.encode(first), pipeline.encode(second))
                .ids();
    }

    /** Returns the ids of a text and adds none. A special token that the text spells out still gets its id. */
    public long[] encodeWithoutSpecialTokens(String text) {
        return pipeline.encode(text).ids();
    }

    /**
     * Encodes each text as a row of at most {@code maxLength} ids, and pads the rows to the longest. A text that is
     * cut keeps its special tokens. Both happen on the right, unless the folder says left.
     *
     * @throws IllegalArgumentException if the special tokens alone are more than {@code maxLength}
     */
    public TokenBatch encodeBatch(List<String> texts, int maxLength) {
        Template template = pipeline.postProcessor().single();
        requireRoom("encodeBatch", template, maxLength);
        List<Encoding> rows = texts.stream()
                .map(text -> template.fill(maxLength, pipeline.encode(text)))
                .toList();
        return new TokenBatch(rows, pipeline.padding());
    }

    /**
     * Encodes each pair as a row, as {@link #encodeBatch} does. In a pair that is too long, the longer text is cut first.
     *
     * @throws IllegalArgumentException if the lists differ in size, or the special tokens alone are more than {@code
     *     maxLength}
     */
    public TokenBatch encodePairs(List<String> firsts, List<String> seconds, int maxLength) {
        if (firsts.size() != seconds.size()) {
            throw new IllegalArgumentException(
                    "encodePairs: there are %d first texts but %d second ones; pass one of each per pair"
                            .formatted(firsts.size(), seconds.size()));
        }
        Template template = pipeline.postProcessor().pair();
        requireRoom("encodePairs", template, maxLength);
        List<Encoding> rows = new ArrayList<>();
        Iterator<String> second = seconds.iterator();
        for (String first : firsts) {
            rows.add(template.fill(maxLength, pipeline.encode(first), pipeline.encode(second.next())));
        }
        return new TokenBatch(rows, pipeline.padding());
    }

    /** Returns the text of the ids, without special tokens. An id outside the vocabulary decodes to nothing. */
    public String decode(long... ids) {
        return decoder().decodeAll(ids);
    }

    /** Returns the text of the ids, with the special tokens spelled out. */
    public String decodeWithSpecialTokens(long... ids) {
        return new TokenDecoder(pipeline, true).decodeAll(ids);
    }

    /** Returns a new decoder, which does what {@link #decode} does for ids that arrive one at a time. */
    public TokenDecoder decoder() {
        return new TokenDecoder(pipeline, false);
    }

    /** Returns whether the folder has a chat template, which a base model's usually does not. */
    public boolean hasChatTemplate() {
        return !(pipeline.chat() instanceof ChatSource.Absent);
    }

    /**
     * Returns the folder's chat template, from {@code chat_template.jinja} or else {@code tokenizer_config.json}. Each
     * call parses it, so keep the result.
     *
     * @throws IllegalStateException if the folder has none, or a damaged one; the message names the file
     */
    public ChatTemplate chatTemplate() {
        return switch (pipeline.chat()) {
            case ChatSource.Found(String text, String place) -> {
                try {
                    yield new ChatTemplate(pipeline, text, place);
                } catch (IllegalArgumentException e) {
                    throw new IllegalStateException(e.getMessage(), e);
                }
            }
            case ChatSource.Damaged(IOException refusal) ->
                throw new IllegalStateException("chatTemplate: " + refusal.getMessage(), refusal);
            case ChatSource.Absent(String place) ->
                throw new IllegalStateException(
                        "chatTemplate: %s is missing, and there is no chat_template.jinja beside it; use a model that was trained to chat, whose name often ends in Instruct"
                                .formatted(place));
        };
    }

    /**
     * Returns a chat template of your own, in Jinja, with this tokenizer's special tokens.
     *
     * @throws IllegalArgumentException if it cannot be parsed
     */
    public ChatTemplate chatTemplate(String source) {
        return new ChatTemplate(pipeline, source, "the template");
    }

    /** Returns the most tokens that the model reads of a text, if the folder states it as {@code model_max_length}. */
    public OptionalInt maxLength() {
        return pipeline.maxLength();
    }

    /**
     * Returns the fields that {@code tokenizer_config.json} needs for transformers to give these ids. There are none, unless
     * the folder's tokenizer class is made for another kind of vocabulary, and so garbles texts there.
     */
    public Map<String, Object> configCorrections() {
        return pipeline.corrections();
    }

    /** Returns the largest id plus one, counting the added tokens. */
    public int vocabularySize() {
        return pipeline.tokens().idLimit();
    }

    /** Returns the id of a token, spelled as in the vocabulary. */
    public OptionalLong id(String token) {
        int id = pipeline.tokens().id(token);
        return id == Vocab.ABSENT ? OptionalLong.empty() : OptionalLong.of(id);
    }

    /** Returns the token that has an id, spelled as in the vocabulary. */
    public Optional<String> token(long id) {
        return Optional.ofNullable(pipeline.tokens().token(id));
    }

    private static void requireRoom(String operation, Template template, int maxLength) {
        if (maxLength < template.specialCount()) {
            throw new IllegalArgumentException(
                    "%s: maxLength is %d, but each row has %d special tokens; pass at least that many"
                            .formatted(operation, maxLength, template.specialCount()));
        }
    }
}
