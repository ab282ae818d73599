package dev.mezzo.tensor.internal.ops.nn;

import static dev.mezzo.tensor.internal.ops.layout.Casting.widened;

import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.pointwise.Formulas;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One application of batch norm, with its running statistics. */
public final class BatchNorms {
    private static final Definition BATCH_NORM =
            Definition.typedByFirst(1, "batchNorm").approximable();

    private final Tensor input;
    private final boolean training;
    private final double momentum;
    private final double epsilon;

    private final long count;

    /** The running mean and variance, or neither. */
    private final List<Tensor> running;

    /** Their next values. A trace may run forward again, so the first run notes these and the caller stores them. */
    private final List<Tensor> updated = new ArrayList<>();

    public BatchNorms(
            Tensor input,
            @Nullable Tensor mean,
            @Nullable Tensor variance,
            boolean training,
            double momentum,
            double epsilon) {
        Types.requireFloating("batchNorm", input);
        Shape shape = input.shape();
        if (shape.rank() < 2) {
            throw new IllegalArgumentException(
                    "batchNorm: shape %s has no channels; pass [batch, channels, ..]".formatted(shape));
        }
        if ((mean == null) != (variance == null) || (mean == null && !training)) {
            throw new IllegalArgumentException(
                    "batchNorm: a running statistic is null; pass both, or in training neither");
        }
        if (!(epsilon >= 0 && momentum >= 0 && momentum <= 1)) {
            throw new IllegalArgumentException(
                    "batchNorm: momentum is %s and epsilon %s; pass a share from 0 to 1, and 0 or more"
                            .formatted(momentum, epsilon));
        }
        this.count = shape.size(0) * Shapes.product(shape, 2, shape.rank());
        if (training && count == 1) {
            throw new IllegalArgumentException(
                    "batchNorm: shape %s has one value per channel, and so no variance; train on larger batches, or evaluate"
                            .formatted(shape));
        }
        this.input = input;
        this.running = mean == null || variance == null ? List.of() : List.of(mean, variance);
        this.training = training;
        this.momentum = momentum;
        this.epsilon = epsilon;
    }

    public Tensor apply(@Nullable Tensor weight, @Nullable Tensor bias) {
        running.forEach(this::requireOnePerChannel);
        return Scope.call(() -> {
            Tensor scale = weight == null ? Formulas.number(1, input) : requireOnePerChannel(weight);
            Tensor shift = bias == null ? Formulas.number(-0.0, input) : requireOnePerChannel(bias);
            try {
                Tensor y = BATCH_NORM.apply(this::forward, input, scale, shift);
                try (var _ = Autograd.off()) {
                    for (int i = 0; i < updated.size(); i++) {
                        running.get(i).copyInPlace(updated.get(i));
                    }
                }
                return y;
            } finally {
                updated.forEach(Tensor::free);
            }
        });
    }

    private Tensor requireOnePerChannel(Tensor values) {
        Types.requireFloating("batchNorm", values);
        if (!values.shape().equals(Shape.of(input.size(1)))) {
            throw new IllegalArgumentException(
                    "batchNorm: a weight, bias or statistic has shape %s; an input of shape %s needs [%d]"
                            .formatted(values.shape(), input.shape(), input.size(1)));
        }
        return values;
    }

    private Tensor forward(Call call) {
        ChannelNorms norm = new ChannelNorms(call, 0, epsilon);
        return !training
                ? norm.by(running.get(0), running.get(1))
                : norm.byOwnStatistics(count > 0 && updated.isEmpty() && !running.isEmpty() ? this::noteUpdates : null);
    }

    /** A channel whose statistics would not stay finite keeps those it has, so that a bad batch leaves no mark. */
    private void noteUpdates(Tensor mean, Tensor variance) {
        List<Tensor> next =
                List.of(moved(running.get(0), mean), moved(running.get(1), variance.mul(count / (count - 1.0))));
        Tensor finite = next.get(0).isFinite().logicalAnd(next.get(1).isFinite());
        for (int i = 0; i < next.size(); i++) {
            updated.add(Tensor.where(finite, next.get(i), running.get(i)).persist());
        }
    }

    private Tensor moved(Tensor statistic, Tensor ofBatch) {
        return widened(statistic).mul(1 - momentum).add(ofBatch.mul(momentum)).to(statistic.dtype());
    }
}
