package dev.mezzo.text.internal.pipeline;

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
import java.util.OptionalInt;
import java.util.function.Consumer;
import java.util.stream.IntStream;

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
        Map<String, Object> corrections) {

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
                config.corrections());
    }

    /** The ids of a text, without the template's special tokens. */
    public int[] encode(String text) {
        IntStream.Builder ids = IntStream.builder();
        Consumer<Segment> encodeWord = word -> model.encode(word.text(), ids);
        Consumer<Segment> encodeNormalized = segment -> preTokenizer.split(segment, encodeWord);
        Consumer<Segment> encodeRaw = segment -> tokens.inNormalizedText()
                .split(normalizer.normalize(segment), splitsSpecialTokens, ids, encodeNormalized);
        tokens.inRawText().split(Segment.whole(Characters.wellFormed(text)), splitsSpecialTokens, ids, encodeRaw);
        return ids.build().toArray();
    }
}
