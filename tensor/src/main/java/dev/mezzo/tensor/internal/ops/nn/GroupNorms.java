package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.pointwise.Formulas;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Group norm, and instance norm, which has a group for each channel.  */
public final class GroupNorms {
    private static final Definition GROUP_NORM =
            Definition.typedByFirst(1, "groupNorm").approximable();
    private static final Definition INSTANCE_NORM =
            Definition.typedByFirst(1, "instanceNorm").approximable();

    private GroupNorms() {}

    public static Tensor groupNorm(
            Tensor input, long groups, @Nullable Tensor weight, @Nullable Tensor bias, double epsilon) {
        if (input.rank() < 2 || groups < 1 || input.size(1) % groups != 0) {
            throw new IllegalArgumentException(
                    "groupNorm: shape %s does not split into %d group(s); pass [batch, channels, ..], and a number of groups that divides the channels"
                            .formatted(input.shape(), groups));
        }
        return apply(GROUP_NORM, input, groups, weight, bias, epsilon);
    }

    public static Tensor instanceNorm(Tensor input, @Nullable Tensor weight, @Nullable Tensor bias, double epsilon) {
        if (input.rank() < 3 || Shapes.product(input.shape(), 2, input.rank()) == 1) {
            throw new IllegalArgumentException(
                    "instanceNorm: a channel of shape %s has only one value; pass [batch, channels, ..] with two or more in each"
                            .formatted(input.shape()));
        }
        return apply(INSTANCE_NORM, input, Math.max(input.size(1), 1), weight, bias, epsilon);
    }

    private static Tensor apply(
            Definition operation,
            Tensor input,
            long groups,
            @Nullable Tensor weight,
            @Nullable Tensor bias,
            double epsilon) {
        Tensor[] arguments =
                Stream.of(input, weight, bias).filter(Objects::nonNull).toArray(Tensor[]::new);
        Stream.of(arguments).forEach(argument -> Types.requireFloating(operation.name(), argument));
        Shape shape = input.shape();
        if (Stream.of(arguments).skip(1).anyMatch(affine -> !affine.shape().equals(Shape.of(shape.size(1))))) {
            throw new IllegalArgumentException(
                    "%s: weight %s and bias %s do not fit an input of shape %s; both must be [%d]"
                            .formatted(
                                    operation,
                                    weight == null ? "none" : weight.shape(),
                                    bias == null ? "none" : bias.shape(),
                                    shape,
                                    shape.size(1)));
        }
        if (!(epsilon >= 0)) {
            throw new IllegalArgumentException("%s: epsilon is %s; pass 0 or more".formatted(operation, epsilon));
        }
        return Scope.call(() -> operation.apply(
                call -> new ChannelNorms(call, groups, epsilon).byOwnStatistics(null),
                input,
                weight == null ? Formulas.number(1, input) : weight,
                bias == null ? Formulas.number(-0.0, input) : bias));
    }
}
