package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.fusion.Pointwise;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.List;

/** Explicit casts. A gradient passes through unchanged, since backward casts each to its tensor's dtype. */
public final class Casting {
    private static final Definition TO = Definition.cast("to");
    private static final Definition TO_COPY = Definition.cast("toCopy");
    private static final Definition WIDEN = Definition.unlisted("widen", OperationInfo.Kind.CAST);

    private Casting() {}

    public static Tensor to(Tensor input, DType dtype, Rounding rounding) {
        return TO.apply(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    call.gradient(0, dy -> dy);
                    boolean unchanged =
                            x.dtype() == dtype && !x.isRecast() && !(rounding.saturates() && dtype.isFloating());
                    return unchanged ? x : convert(x, dtype, rounding);
                },
                input);
    }

    public static Tensor toCopy(Tensor input, DType dtype, Rounding rounding) {
        return TO_COPY.apply(
                call -> {
                    call.gradient(0, dy -> dy);
                    return convert(Handle.of(call.argument(0)), dtype, rounding);
                },
                input);
    }

    private static Handle convert(Handle x, DType dtype, Rounding rounding) {
        if (rounding.mode() == Rounding.Mode.NEAREST_EVEN && !rounding.saturates()) {
            return Pointwise.cast(x, dtype);
        }
        Handle out = Handle.empty(dtype, dtype, x.layout().orderFor(x.shape()));
        Copy.cast(x.operand(), out.operand(), rounding);
        return out;
    }

    /** Reads a narrow float as f32, at no cost, so that a formula rounds only once. Only for use inside an operation. */
    public static Tensor widened(Tensor input) {
        if (!input.dtype().isFloating() || input.dtype().byteSize() >= 4) {
            return input;
        }
        return WIDEN.apply(
                call -> {
                    call.gradient(0, dy -> dy);
                    return Handle.of(call.argument(0)).readAs("widen", DType.F32);
                },
                input);
    }

    public static Tensor ampCast(Tensor input, DType dtype) {
        if (!Types.isRecastable(dtype)) {
            throw new IllegalArgumentException(
                    "ampCast: cannot cast to %s; use F32, F16 or BF16, or to()".formatted(dtype));
        }
        return input.to(Types.isRecastable(input.dtype()) ? dtype : input.dtype());
    }

    public static List<Tensor> ampMulticast(List<Tensor> inputs, boolean narrowest) {
        // Nominal dtypes, so that an explicit cast gives the same dtype with autocast as without.
        DType common = inputs.stream()
                .map(Tensor::nominalDtype)
                .filter(Casting::isArithmeticFloat)
                .reduce(narrowest ? Casting::narrower : Promotion::of)
                .orElse(DType.F32);
        try (Scope scope = Scope.open()) {
            List<Tensor> results = inputs.stream()
                    .map(input -> input.to(isArithmeticFloat(input.dtype()) ? common : input.dtype()))
                    .toList();
            return results.stream().map(scope::pass).toList();
        }
    }

    private static boolean isArithmeticFloat(DType dtype) {
        return dtype.isFloating() && !Promotion.isFloat8(dtype);
    }

    private static DType narrower(DType a, DType b) {
        if (a != b && a.byteSize() == b.byteSize()) {
            throw new IllegalArgumentException(
                    "ampMulticast: neither of F16 and BF16 is narrower than the other; choose one with ampCast");
        }
        return a.byteSize() < b.byteSize() ? a : b;
    }
}
