package dev.mezzo.models.internal.saving;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.texts.TextEncoder;
import dev.mezzo.text.Tokenizer;
import dev.mezzo.text.json.Field;
import dev.mezzo.text.json.JsonFile;
import java.io.IOException;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.LongStream;

/**
 * What transformers must be told so that a padded batch gives each text the result that it has alone. Many published
 * decoders name no token for padding, or pad on the left, or state no length.
 */
final class BatchSettings {
    private static final String PAD_TOKEN = "pad_token";

    private final TextEncoder encoder;
    private final Config tokenizerConfig;
    private final Config specialTokens;
    private final long[] modelsPadding;
    private final long[] endTokens;
    private final int maxLength;

    BatchSettings(ModelFolder folder, TextEncoder encoder, Set<String> copied) throws IOException {
        this.encoder = encoder;
        this.tokenizerConfig = ifCopied(folder, ModelFolder.TOKENIZER_CONFIG, copied);
        this.specialTokens = ifCopied(folder, ModelFolder.SPECIAL_TOKENS, copied);
        this.modelsPadding = folder.config().tokens("pad_token_id");
        this.endTokens = folder.tokens("eos_token_id");
        this.maxLength = encoder.maxLength();
    }

    /** A file that is not fit to be copied must not be written from here either. */
    private static Config ifCopied(ModelFolder folder, String name, Set<String> copied) throws IOException {
        return copied.contains(name) ? folder.optional(name) : new Config(JsonFile.absent(folder.path()));
    }

    /** Writes the tokenizer's settings over those that were copied, and completes the model's config. */
    void write(FolderWriter writer, ObjectNode config) throws IOException {
        if (!encoder.hasTokenizer()) {
            return;
        }
        ObjectNode settings = tokenizerConfig.root().isPresent()
                ? (ObjectNode) tokenizerConfig.root().copy()
                : JsonNodeFactory.instance.objectNode();
        new TreeMap<>(encoder.tokenizer().configCorrections()).forEach(settings::putPOJO);
        String modelClass = config.path("architectures").path(0).asText();
        if (!modelClass.matches(".*(CausalLM|LMHeadModel)")) {
            settings.put("padding_side", "right").put("model_max_length", maxLength);
        }
        // Such a model finds a text's last token by the id of the padding.
        boolean findsPadding = encoder.isCausal() && modelClass.endsWith("Classification");
        OptionalLong padding = padding(findsPadding);
        if (padding.isPresent() && findsPadding) {
            config.put("pad_token_id", padding.getAsLong());
        }
        if (padding.isPresent() && !padding.equals(statedPadding()) && encoder.isSpecial(padding.getAsLong())) {
            String token = encoder.tokenizer().token(padding.getAsLong()).orElseThrow();
            settings.put(PAD_TOKEN, token);
            if (specialTokens.get(PAD_TOKEN).isPresent()) {
                writer.json(
                        ModelFolder.SPECIAL_TOKENS,
                        ((ObjectNode) specialTokens.root().copy()).put(PAD_TOKEN, token));
            }
        }
        writer.json(ModelFolder.TOKENIZER_CONFIG, settings);
    }

    private OptionalLong padding(boolean findsPadding) throws IOException {
        Tokenizer tokenizer = encoder.tokenizer();
        LongStream ofModel = LongStream.of(modelsPadding).filter(encoder::isKnown);
        LongStream ofTokenizer = statedPadding().stream().filter(encoder::isKnown);
        LongStream special = LongStream.concat(
                        LongStream.of(endTokens), LongStream.range(0, tokenizer.vocabularySize()))
                .filter(id -> encoder.isKnown(id) && encoder.isSpecial(id));
        if (!findsPadding) {
            return LongStream.concat(LongStream.concat(ofTokenizer, ofModel), special)
                    .findFirst();
        }
        // The model would pass over a token that the tokenizer puts after every text.
        long[] sample = encoder.encode("a");
        LongStream neverLast = LongStream.concat(ofTokenizer, special).filter(id -> id != sample[sample.length - 1]);
        return LongStream.concat(ofModel, neverLast).findFirst();
    }

    private OptionalLong statedPadding() throws IOException {
        boolean olderFileCounts = !tokenizerConfig.get("added_tokens_decoder").isPresent()
                && specialTokens.get(PAD_TOKEN).isPresent();
        Field token = (olderFileCounts ? specialTokens : tokenizerConfig).get(PAD_TOKEN);
        Field text = token.isText() ? token : token.get("content");
        return text.isText() ? encoder.tokenizer().id(text.text()) : OptionalLong.empty();
    }
}
