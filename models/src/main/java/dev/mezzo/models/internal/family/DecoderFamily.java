package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;

/** A family whose tokens see only those before them. */
public abstract class DecoderFamily implements Family {
    final boolean tied;
    final long[] padding;
    final Size width;

    DecoderFamily(Config config, boolean tiedByDefault, Size width) throws IOException {
        if (!config.flag("is_causal", true)) {
            throw config.get("is_causal").refusal("false is not supported; use a model without it");
        }
        this.tied = config.flag("tie_word_embeddings", tiedByDefault);
        this.padding = config.tokens("pad_token_id");
        this.width = width;
    }

    /** The name of transformers' class that predicts the next token. */
    public String languageModel() {
        return name() + "ForCausalLM";
    }

    /** As in transformers, a stored head that differs from the table of tokens is used, even if the config ties the two. */
    public final Linear languageHead(Assembly root, Transformer body) throws IOException {
        Tensor table = body.embeddings().tokens().weight();
        return tied && (!root.has("lm_head") || root.hasWeight("lm_head", table, body.vocabulary(), width))
                ? root.add("lm_head", new Linear(table, null))
                : root.linear("lm_head", width, body.vocabulary(), false);
    }

    @Override
    public final Head classifier(Assembly root, HeadLayers layers) throws IOException {
        Layer score = layers.scores(root, scores(), width, false);
        return (hidden, inputs) -> {
            Tensor present = padding.length == 1
                    ? inputs.present().logicalAnd(inputs.ids().ne(padding[0]))
                    : inputs.present();
            return score.forward(Transformer.last(hidden, present));
        };
    }

    @Override
    public final String scores() {
        return "score";
    }
}
