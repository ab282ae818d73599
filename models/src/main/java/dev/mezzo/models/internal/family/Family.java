package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.FolderFields;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.Map;
import java.util.function.UnaryOperator;

/** One {@code model_type} of transformers, with the values of one config. Making it checks them all and reads no tensor. */
public interface Family {
    /** The path of the head that predicts tokens. */
    String LM_HEAD = "lm_head";

    /** Makes the layers of a classifier's head, which are either stored or new. */
    interface HeadLayers {
        /** A layer before the last, whose stored tensors serve any labels. */
        Layer hidden(Assembly at, String name, Size width, boolean hasBias) throws IOException;

        default Layer hidden(Assembly at, String name, Size width) throws IOException {
            return hidden(at, name, width, true);
        }

        /** Tells whether the layers that are not stored may be made. */
        boolean areDrawn();

        Layer scores(Assembly at, String name, Size width, boolean hasBias) throws IOException;
    }

    /** Turns a transformer's output into a model's. */
    interface SequenceHead {
        Tensor apply(Tensor hidden, Inputs inputs);
    }

    static Family of(Config config) throws IOException {
        interface FamilyReader {
            Family read(Config config) throws IOException;
        }
        Map<String, FamilyReader> readers = Map.ofEntries(
                Map.entry("bert", Bert::new),
                Map.entry("distilbert", DistilBert::new),
                Map.entry("gemma3_text", Gemma3::of),
                Map.entry("gpt2", Gpt2::new),
                Map.entry("llama", Llama::llama),
                Map.entry("mistral", Llama::mistral),
                Map.entry("modernbert", ModernBert::new),
                Map.entry("mpnet", MpNet::new),
                Map.entry("qwen2", Llama::qwen2),
                Map.entry("qwen3", Llama::qwen3),
                Map.entry("roberta", Roberta::roberta),
                Map.entry("xlm-roberta", Roberta::xlm));
        Field type = config.get("model_type");
        FamilyReader reader = Config.choose(type, type.text(), readers);
        return reader.read(FolderFields.check(type.text(), config));
    }

    /** What the names of transformers' classes start with. */
    String name();

    /** The path of the transformer in a model with a head. */
    String prefix();

    /** The length of a token's vector. */
    Size width();

    Transformer body(Assembly at) throws IOException;

    /** Loads what transformers' bare model has beyond the transformer, if it is stored, so that it is saved again. */
    default void extras(Assembly at) throws IOException {}

    SequenceHead classifier(Assembly root, HeadLayers layers) throws IOException;

    /** Makes the head that scores each token: [batch, length, labels]. */
    SequenceHead tokenClassifier(Assembly root, HeadLayers layers) throws IOException;

    /** The usual such head, which is dropout and one layer. */
    default SequenceHead linearTokenHead(Assembly root, HeadLayers layers, double dropout) throws IOException {
        UnaryOperator<Tensor> drop = root.dropout("dropout", dropout);
        Layer scores = layers.scores(root, tokenScores(), width(), true);
        return (hidden, _) -> scores.forward(drop.apply(hidden));
    }

    /** Tells whether transformers stores the wide weight of the linear layer at a path as [in, out]. */
    default boolean transposes(String layer) {
        return false;
    }

    /** The name of a classifier's last layer. */
    default String scores() {
        return "classifier";
    }

    /** The name of a token classifier's last layer. */
    default String tokenScores() {
        return "classifier";
    }
}
