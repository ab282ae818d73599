package dev.mezzo.models.internal.unet;

import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Part;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/** Attention among the pixels of images. It takes the images and, in a conditional model, then the context. */
record SpatialAttention(Part part, Function<List<Tensor>, Tensor> code) {
    static SpatialAttention of(LayerBuilder at, UNetConfig config, UNetConfig.Level level) throws IOException {
        Size context = config.context();
        return new SpatialAttention(
                at.part(),
                context == null
                        ? selfAttention(at, level, config.resnets().epsilon())
                        : transformer(at, level, context, config.linearProjection()));
    }

    Tensor apply(Tensor images, List<Tensor> context) {
        List<Tensor> inputs = new ArrayList<>(context);
        inputs.addFirst(images);
        return LayerBuilder.run(part, inputs, code);
    }

    private static Function<List<Tensor>, Tensor> selfAttention(LayerBuilder at, UNetConfig.Level level, double epsilon)
            throws IOException {
        UnaryOperator<Tensor> norm = level.attentionGroups() == 0
                ? UnaryOperator.identity()
                : at.groupNorm("group_norm", level.attentionGroups(), level.width(), epsilon)::forward;
        AttentionHeads heads = AttentionHeads.of(at, level, level.width(), true);
        return inputs -> {
            Tensor images = inputs.getFirst();
            Tensor tokens = tokens(norm.apply(images));
            Tensor sum = images.add(images(heads.attend(tokens, tokens), images));
            return level.divisor() == 1 ? sum : sum.div(level.divisor());
        };
    }

    /** diffusers' {@code Transformer2DModel}. */
    private static Function<List<Tensor>, Tensor> transformer(
            LayerBuilder at, UNetConfig.Level level, Size context, boolean linear) throws IOException {
        Size width = level.width();
        Layer norm = at.groupNorm("norm", level.attentionGroups(), width, 1e-6);
        Layer in = linear ? at.linear("proj_in", width, width, true) : at.conv("proj_in", width, width, 1);
        List<BinaryOperator<Tensor>> blocks = new ArrayList<>();
        for (int i = 0; i < level.depth(); i++) {
            blocks.add(block(at.at("transformer_blocks", i), level, context));
        }
        Layer out = linear ? at.linear("proj_out", width, width, true) : at.conv("proj_out", width, width, 1);
        return inputs -> {
            Tensor images = inputs.getFirst();
            Tensor normal = norm.forward(images);
            Tensor tokens = linear ? in.forward(tokens(normal)) : tokens(in.forward(normal));
            for (BinaryOperator<Tensor> block : blocks) {
                tokens = block.apply(tokens, inputs.get(1));
            }
            return images.add(linear ? images(out.forward(tokens), images) : out.forward(images(tokens, images)));
        };
    }

    /** diffusers' {@code BasicTransformerBlock}. */
    private static BinaryOperator<Tensor> block(LayerBuilder at, UNetConfig.Level level, Size contextWidth)
            throws IOException {
        Layer norm1 = at.layerNorm("norm1", level.width());
        BinaryOperator<Tensor> self = attention(at.at("attn1"), level, level.width());
        Layer norm2 = at.layerNorm("norm2", level.width());
        BinaryOperator<Tensor> cross = attention(at.at("attn2"), level, contextWidth);
        Layer norm3 = at.layerNorm("norm3", level.width());
        UnaryOperator<Tensor> feedForward = feedForward(at.at("ff"), level.width());
        return asLayer(at.part(), (tokens, context) -> {
            Tensor normal = norm1.forward(tokens);
            Tensor hidden = tokens.add(self.apply(normal, normal));
            hidden = hidden.add(cross.apply(norm2.forward(hidden), context));
            return hidden.add(feedForward.apply(norm3.forward(hidden)));
        });
    }

    private static BinaryOperator<Tensor> attention(LayerBuilder at, UNetConfig.Level level, Size sourceWidth)
            throws IOException {
        return asLayer(at.part(), AttentionHeads.of(at, level, sourceWidth, false)::attend);
    }

    private static UnaryOperator<Tensor> feedForward(LayerBuilder at, Size width) throws IOException {
        Part part = at.part();
        Layer up = at.at("net", 0).linear("proj", width, width.times(8), true);
        Layer down = at.at("net").linear("2", width.times(4), width, true);
        return tokens -> LayerBuilder.run(part, List.of(tokens), given -> {
            List<Tensor> halves = up.forward(given.getFirst()).chunk(2, -1);
            return down.forward(halves.get(0).mul(halves.get(1).gelu()));
        });
    }

    private static BinaryOperator<Tensor> asLayer(Part part, BinaryOperator<Tensor> code) {
        return (a, b) -> LayerBuilder.run(part, List.of(a, b), given -> code.apply(given.get(0), given.get(1)));
    }

    private static Tensor tokens(Tensor images) {
        return images.flatten(2, 3).transpose(1, 2);
    }

    private static Tensor images(Tensor tokens, Tensor like) {
        return tokens.transpose(1, 2).reshape(like.shape().toArray());
    }
}
