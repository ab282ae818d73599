package dev.mezzo.nn;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/** All of a transformer's layer but its attention: the feed-forward network, and a norm and a dropout for each branch. */
final class ResidualBranches {
    private final TransformerOptions options;
    private final Layer up;
    private final Layer innerDropout;
    private final Layer down;
    private final List<Layer> norms = new ArrayList<>();
    private final List<Layer> dropouts = new ArrayList<>();

    /** Registers the parts with the owner, under PyTorch's names. */
    ResidualBranches(Layer owner, int attentions, long width, TransformerOptions options, Generator generator) {
        this.options = options;
        this.up = owner.child("linear1", new Linear(width, options.feedForwardWidth, generator));
        this.innerDropout = owner.child("dropout", new Dropout(options.dropout, generator));
        this.down = owner.child("linear2", new Linear(options.feedForwardWidth, width, generator));
        for (int branch = 1; branch <= attentions + 1; branch++) {
            norms.add(owner.child("norm" + branch, new LayerNorm(new long[] {width}, options.epsilon)));
            dropouts.add(owner.child("dropout" + branch, new Dropout(options.dropout, generator)));
        }
    }

    /** Adds each attention's branch in turn, and then that of the feed-forward network. */
    Tensor apply(Tensor input, List<UnaryOperator<Tensor>> attentions) {
        Tensor x = input;
        for (int i = 0; i < norms.size(); i++) {
            UnaryOperator<Tensor> branch = i < attentions.size() ? attentions.get(i) : this::feedForward;
            Layer norm = norms.get(i);
            Tensor sum = x.add(dropouts.get(i).forward(branch.apply(options.normFirst ? norm.forward(x) : x)));
            x = options.normFirst ? sum : norm.forward(sum);
        }
        return x;
    }

    private Tensor feedForward(Tensor x) {
        return down.forward(innerDropout.forward(options.activation.apply(up.forward(x))));
    }
}
