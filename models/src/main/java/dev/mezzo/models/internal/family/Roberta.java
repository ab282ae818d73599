package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.OptionalLong;
import java.util.function.UnaryOperator;

/** RoBERTa and XLM-RoBERTa, which differ from BERT in how they count positions and in the classifier's head. */
class Roberta extends Bert {
    private final String name;

    static Roberta roberta(Config config) throws IOException {
        return new Roberta(config, "Roberta", 50265, paddingOf(config));
    }

    static Roberta xlm(Config config) throws IOException {
        return new Roberta(config, "XLMRoberta", 30522, paddingOf(config));
    }

    private static long paddingOf(Config config) throws IOException {
        return config.get("pad_token_id").isPresent()
                ? config.get("pad_token_id").integer(Config.MAX_SIZE)
                : 1;
    }

    Roberta(Config config, String name, long usualVocabulary, long padding) throws IOException {
        super(config, usualVocabulary, OptionalLong.of(padding));
        this.name = name;
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public String prefix() {
        return "roberta";
    }

    @Override
    public SequenceHead classifier(Assembly root, HeadLayers head) throws IOException {
        Layer dense = head.hidden(root, "classifier.dense", width());
        UnaryOperator<Tensor> drop = root.dropout("classifier.dropout", classifierDropout());
        Layer scores = head.scores(root, scores(), width(), true);
        return (hidden, _) -> scores.forward(
                drop.apply(dense.forward(drop.apply(hidden.select(1, 0))).tanh()));
    }

    @Override
    public String scores() {
        return "classifier.out_proj";
    }
}
