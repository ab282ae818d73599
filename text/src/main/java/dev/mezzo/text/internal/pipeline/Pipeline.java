package dev.mezzo.text.internal.pipeline;

import dev.mezzo.text.internal.config.ChatSource;
import dev.mezzo.text.internal.config.TokenizerConfig;
import dev.mezzo.text.internal.decode.Detokenizer;
import dev.mezzo.text.internal.model.SubwordModel;
import dev.mezzo.text.internal.unicode.Characters;
import dev.mezzo.text.internal.words.ExpansionLimit;
import dev.mezzo.text.internal.words.Normalizer;
import dev.mezzo.text.internal.words.PreTokenizer;
import dev.mezzo.text.internal.words.Segment;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.function.Consumer;
import java.util.function.ObjIntConsumer;

/** The parts of a tokenizer, in the order in which a text meets them. */
public record Pipeline(
        AddedVocabulary tokens,
        boolean splitsSpecialTokens,
        Normalizer normalizer,
        PreTokenizer preTokenizer,
        SubwordModel model,
        OptionalInt maxLength,
        PostProcessor postProcessor,
        Padding padding,
        Detokenizer decoder,
        Map<String, Object> corrections,
        Map<String, String> specialTokensByRole,
        ChatSource chat) {

    public static Pipeline read(Path fileOrFolder) throws IOException {
        TokenizerConfig config = new TokenizerConfig(fileOrFolder);
        Field parts = config.parts();
        SubwordModel model = SubwordModel.read(parts.get("model"));
        ExpansionLimit expansion = new ExpansionLimit();
        Normalizer normalizer = Normalizer.read(parts.get("normalizer"), expansion);
        AddedVocabulary tokens =
                new AddedVocabulary(config.addedTokens(), model, normalizer, parts.get("added_tokens"));
        return new Pipeline(
                tokens,
                config.splitsSpecialTokens(),
                normalizer,
                PreTokenizer.read(parts.get("pre_tokenizer"), expansion),
                model,
                config.maxLength(),
                PostProcessor.read(config, parts.get("post_processor"), tokens),
                Padding.read(config, parts.get("padding"), tokens),
                new Detokenizer(parts.get("decoder"), config.cleansUpSpaces()),
                config.corrections(),
                config.specialTokensByRole(),
                config.chat());
    }

    /** Returns the same parts, for which a special token in a text is ordinary text. */
    public Pipeline splittingSpecialTokens() {
        return new Pipeline(
                tokens,
                true,
                normalizer,
                preTokenizer,
                model,
                maxLength,
                postProcessor,
                padding,
                decoder,
                corrections,
                specialTokensByRole,
                chat);
    }

    /** The tokens of a text, without the template's special tokens. */
    public Tokens encode(String text) {
        PlainText plain = splitsSpecialTokens ? (id, _, _) -> tokens.isSpecial(id) : PlainText.NOWHERE;
        return encode(text, plain, postProcessor.trimming());
    }

    public Tokens encode(String text, PlainText plain, OffsetTrimming trimming) {
        Tokens found = new Tokens();
        ObjIntConsumer<Segment> addToken = (token, id) -> trimming.add(
                found,
                id,
                token.text(),
                text,
                token.sourceStart(0),
                token.sourceEnd(token.text().length() - 1));
        Consumer<Segment> encodeWord = word -> encodeWord(word, plain, (id, start, end) -> {
            String spelling = Objects.requireNonNullElse(model.vocabulary().token(id), "");
            trimming.add(found, id, spelling, text, start, end);
        });
        Consumer<Segment> encodeNormalized = segment -> preTokenizer.split(segment, encodeWord);
        Consumer<Segment> encodeRaw = segment ->
                tokens.inNormalizedText().split(normalizer.normalize(segment), plain, addToken, encodeNormalized);
        tokens.inRawText().split(Segment.whole(Characters.wellFormed(text)), plain, addToken, encodeRaw);
        return found;
    }

    private void encodeWord(Segment word, PlainText plain, TokenSink sink) {
        int[] made = model.encode(word.text());
        for (int i = 0; i < made.length; i += 3) {
            int id = made[i];
            int start = word.sourceStart(made[i + 1]);
            int end = word.sourceEnd(made[i + 2] - 1);
            if (tokens.isAdded(id) && plain.covers(id, start, end)) {
                // A model may have the token in its own vocabulary, as Unigram has. Its halves are then encoded apart.
                Segment token = word.slice(made[i + 1], made[i + 2]);
                int cut = token.text().offsetByCodePoints(0, 1);
                if (cut < token.text().length() && token.text().equals(tokens.token(id))) {
                    encodeWord(token.slice(0, cut), plain, sink);
                    encodeWord(token.slice(cut, token.text().length()), plain, sink);
                    continue;
                }
            }
            sink.add(id, start, end);
        }
    }

    private interface TokenSink {
        void add(int id, int start, int end);
    }
}
