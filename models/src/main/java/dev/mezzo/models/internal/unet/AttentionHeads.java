package dev.mezzo.models.internal.unet;

import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;

/** The four linear layers of diffusers' {@code Attention}, and the heads between them. */
record AttentionHeads(Layer query, Layer key, Layer value, Layer out, int count) {
    static AttentionHeads of(LayerBuilder at, UNetConfig.Level level, Size sourceWidth, boolean hasBias)
            throws IOException {
        Size width = level.width();
        return new AttentionHeads(
                at.linear("to_q", width, width, hasBias),
                at.linear("to_k", sourceWidth, width, hasBias),
                at.linear("to_v", sourceWidth, width, hasBias),
                at.at("to_out").linear("0", width, width, true),
                level.heads());
    }

    /** Lets the tokens [batch, length, width] attend to those of {@code source}. */
    Tensor attend(Tensor tokens, Tensor source) {
        Tensor mixed = split(query.forward(tokens))
                .attention(split(key.forward(source)), split(value.forward(source)), AttentionOptions.FULL);
        return out.forward(mixed.transpose(1, 2).flatten(2, 3));
    }

    private Tensor split(Tensor tokens) {
        return tokens.reshape(tokens.size(0), tokens.size(1), count, tokens.size(2) / count)
                .transpose(1, 2);
    }
}
