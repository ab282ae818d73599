package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.RelativeBias;
import dev.mezzo.nn.Embedding;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** MPNet: RoBERTa without token types, and with a bias for the distance between two tokens. */
final class MpNet extends Roberta {
    /** transformers takes this id for padding, whatever the config says. */
    private static final long PADDING = 1;

    MpNet(Config config) throws IOException {
        super(config, "MPNet", 30527, PADDING);
    }

    @Override
    public String prefix() {
        return "mpnet";
    }

    @Override
    AttentionPaths attentionPaths() {
        return new AttentionPaths("attn.q", "attn.k", "attn.v", "attn.o", "");
    }

    @Override
    @Nullable
    Embedding tokenTypes(Assembly at) {
        return null;
    }

    @Override
    RelativeBias relativeBias(Assembly at, Size heads) throws IOException {
        Size buckets = new Size(RelativeBias.BUCKETS, "relative_attention_num_buckets");
        return new RelativeBias(at.embedding("encoder.relative_attention_bias", buckets, heads));
    }
}
