package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Transformer;
import java.io.IOException;

/** A decoder's family whose config lets tokens see those after them, as EmbeddingGemma's does. That makes it an encoder. */
record Bidirectional(DecoderFamily parts) implements Family {
    @Override
    public String name() {
        return parts.name();
    }

    @Override
    public String prefix() {
        return parts.prefix();
    }

    @Override
    public Size width() {
        return parts.width();
    }

    @Override
    public Transformer body(Assembly at) throws IOException {
        return parts.body(at);
    }

    @Override
    public SequenceHead classifier(Assembly root, HeadLayers layers) throws IOException {
        return parts.classifier(root, layers);
    }

    @Override
    public SequenceHead tokenClassifier(Assembly root, HeadLayers layers) throws IOException {
        return parts.tokenClassifier(root, layers);
    }

    @Override
    public String scores() {
        return parts.scores();
    }

    @Override
    public String tokenScores() {
        return parts.tokenScores();
    }
}
