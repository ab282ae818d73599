package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.nn.Normalization;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Derivative;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Casting;
import dev.mezzo.tensor.internal.ops.layout.Dims;
import dev.mezzo.tensor.internal.ops.pointwise.Formulas;
import dev.mezzo.tensor.internal.ops.reduce.Spread;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Layer norm and RMS norm over the last dimensions. The kernels are f32; f64 is composed from other operations. */
public final class Norms {
    private static final Definition LAYER_NORM =
            Definition.typedByFirst(1, "layerNorm").approximable();
    private static final Definition RMS_NORM =
            Definition.typedByFirst(1, "rmsNorm").approximable();

    private Norms() {}

    /** Normalises over the dimensions of the weight or the bias, or over the last if there is neither. */
    public static Tensor apply(
            Tensor input, @Nullable Tensor weight, @Nullable Tensor bias, double epsilon, boolean centred) {
        Definition operation = centred ? LAYER_NORM : RMS_NORM;
        Types.requireFloating(operation.name(), input);
        Shape shape = input.shape();
        Tensor affine = weight != null ? weight : bias;
        Shape row = affine != null ? affine.shape() : Shape.of(input.size(Dims.resolve(operation.name(), input, -1)));
        if (row.rank() == 0
                || row.rank() > shape.rank()
                || !Shapes.splice(shape, 0, shape.rank() - row.rank()).equals(row)
                || (bias != null && !bias.shape().equals(row))) {
            throw new IllegalArgumentException(
                    "%s: weight %s and bias %s do not fit an input of shape %s; both must have its last sizes"
                            .formatted(
                                    operation,
                                    weight == null ? "none" : row,
                                    bias == null ? "none" : bias.shape(),
                                    shape));
        }
        if (!(epsilon >= 0)) {
            throw new IllegalArgumentException("%s: epsilon is %s; pass 0 or more".formatted(operation, epsilon));
        }
        return Scope.call(() -> {
            Tensor[] arguments = {
                input,
                weight != null ? weight : Formulas.number(1, input),
                bias != null ? bias : Formulas.number(-0.0, input)
            };
            return input.dtype() == DType.F64 || input.numel() == 0
                    ? operation.compose(call -> composed(call, row, epsilon, centred), arguments)
                    : operation.apply(call -> fused(call, row, (float) epsilon, centred), arguments);
        });
    }

    private static Tensor fused(Call call, Shape row, float epsilon, boolean centred) {
        Handle x = Handle.of(call.argument(0));
        Handle weight = Handle.of(call.argument(1));
        call.gradients(
                dy -> {
                    if (Autograd.isOn()) {
                        List<Tensor> found = Derivative.through(
                                given -> normalised(given.get(0), trailing(row), epsilon, centred)
                                        .mul(given.get(1)),
                                dy.getFirst(),
                                x,
                                weight);
                        return Arrays.asList(found.get(0), found.get(1), dy.getFirst());
                    }
                    Handle ofInput = Handle.empty(dy.getFirst().dtype(), x.shape());
                    Handle ofWeight = Handle.empty(DType.F32, row);
                    Handle ofBias = Handle.empty(DType.F32, row);
                    new Normalization(x.operand(), weight.operand(row), epsilon, centred)
                            .backward(
                                    Handle.of(dy.getFirst()).operand(),
                                    ofInput.operand(),
                                    ofWeight.operand(),
                                    ofBias.operand());
                    return Arrays.asList(ofInput, ofWeight, ofBias);
                },
                x,
                weight);
        Handle y = Handle.empty(x.dtype(), x.shape());
        new Normalization(x.operand(), weight.operand(row), epsilon, centred)
                .forward(Handle.of(call.argument(2)).operand(row), y.operand());
        return y;
    }

    private static Tensor composed(Call call, Shape row, double epsilon, boolean centred) {
        Tensor x = call.argument(0);
        return normalised(x, trailing(row), epsilon, centred)
                .mul(call.argument(1))
                .add(call.argument(2))
                .to(x.dtype());
    }

    private static int[] trailing(Shape row) {
        return IntStream.range(-row.rank(), 0).toArray();
    }

    static Tensor normalised(Tensor x, int[] dims, double epsilon, boolean centred) {
        Tensor wide = Casting.widened(x);
        Spread spread = centred
                ? Spread.aboutMean(wide.detach(), dims, epsilon)
                : Spread.aboutZero(wide.detach(), dims, epsilon);
        // The spread's centre is a constant, so the gradient of the mean comes from taking out what is left of it.
        Tensor rough = spread.deviations(wide);
        Tensor deviations = centred ? rough.sub(rough.mean(dims, true)) : rough;
        Tensor floor = spread.inUnits(spread.inUnits(Tensor.scalar(epsilon, wide.dtype())));
        return deviations.mul(deviations.pow(2).mean(dims, true).add(floor).rsqrt());
    }
}
