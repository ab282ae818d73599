package dev.mezzo.models.internal.family;

import dev.mezzo.core.DType;
import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;

/** A family whose tokens see only those before them. */
public abstract class DecoderFamily implements Family {
    final boolean tied;
    final long[] padding;
    final Size width;
    private final double tokenDropout;

    DecoderFamily(Config config, boolean tiedByDefault, Size width) throws IOException {
        this.tied = config.flag("tie_word_embeddings", tiedByDefault);
        this.padding = config.tokens("pad_token_id");
        this.width = width;
        this.tokenDropout = config.fraction("classifier_dropout", config.fraction("hidden_dropout", 0.1));
    }

    /** The name of transformers' class that predicts the next token. */
    public String languageModel() {
        return name() + "ForCausalLM";
    }

    public final boolean tiesHead() {
        return tied;
    }

    /** As in transformers, a stored head that differs from the table of tokens is used, even if the config ties the two. */
    public final Linear languageHead(Assembly root, Transformer body) throws IOException {
        Embedding table = body.embeddings().tokens();
        ScaledTensor narrow = table.scaledWeight();
        if (tied && !root.has(LM_HEAD)) {
            return root.add(LM_HEAD, narrow == null ? new Linear(table.weight(), null) : new Linear(narrow, null));
        }
        ScaledTensor own = root.scaledWeight(LM_HEAD, body.vocabulary(), width, true);
        if (own != null) {
            // A narrow head is stored untied, since transformers cannot tie one.
            return root.add(LM_HEAD, new Linear(narrow != null && areEqual(own, narrow) ? narrow : own, null));
        }
        boolean same = tied && narrow == null && root.hasWeight(LM_HEAD, table.weight(), body.vocabulary(), width);
        return root.add(
                LM_HEAD, new Linear(same ? table.weight() : root.weight(LM_HEAD, body.vocabulary(), width), null));
    }

    private static boolean areEqual(ScaledTensor a, ScaledTensor b) {
        try (var _ = MemoryScope.open()) {
            return a.format().equals(b.format())
                    && a.scales().eq(b.scales()).all().item() != 0
                    && Fusion.run(() -> a.codes()
                                            .to(DType.F32)
                                            .eq(b.codes().to(DType.F32))
                                            .all())
                                    .item()
                            != 0;
        }
    }

    @Override
    public final SequenceHead classifier(Assembly root, HeadLayers layers) throws IOException {
        Layer score = layers.scores(root, scores(), width, false);
        return (hidden, inputs) -> {
            Tensor present = padding.length == 1
                    ? inputs.present().logicalAnd(inputs.ids().ne(padding[0]))
                    : inputs.present();
            return score.forward(Transformer.last(hidden, present));
        };
    }

    @Override
    public final SequenceHead tokenClassifier(Assembly root, HeadLayers layers) throws IOException {
        return linearTokenHead(root, layers, tokenDropout);
    }

    @Override
    public String tokenScores() {
        return scores();
    }

    @Override
    public final String scores() {
        return "score";
    }

    @Override
    public final Size width() {
        return width;
    }
}
