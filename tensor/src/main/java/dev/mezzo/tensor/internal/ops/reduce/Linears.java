package dev.mezzo.tensor.internal.ops.reduce;

import static dev.mezzo.tensor.internal.ops.layout.Dims.withLast;
import static dev.mezzo.tensor.internal.ops.layout.Dims.withoutLast;
import static dev.mezzo.tensor.internal.ops.reduce.Products.asRows;
import static dev.mezzo.tensor.internal.ops.reduce.Products.inIntegers;
import static dev.mezzo.tensor.internal.ops.reduce.Products.product;
import static dev.mezzo.tensor.internal.ops.reduce.Products.resultType;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matmul;
import dev.mezzo.kernels.internal.matmul.ThinProduct;
import dev.mezzo.kernels.internal.panel.Int8Product;
import dev.mezzo.kernels.internal.panel.PanelProduct;
import dev.mezzo.kernels.internal.panel.PanelScales;
import dev.mezzo.kernels.internal.panel.PanelWeight;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Adjoint;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.dispatch.Invocation;
import dev.mezzo.tensor.internal.handle.Blocks;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.PackedStorage;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Scaled;
import dev.mezzo.tensor.internal.ops.layout.Views;
import dev.mezzo.tensor.spi.Mode;
import dev.mezzo.tensor.spi.Modes;
import dev.mezzo.tensor.spi.Recaster;
import org.jspecify.annotations.Nullable;

/** The product with a weight [out, in], which is wide or scaled, plus a bias. */
public final class Linears {
    private static final Definition LINEAR = Definition.product("linear");

    /** The bytes in a word of a weight's panels. */
    private static final int WORD = 4;

    /** Whether a weight in 4 bits is widened, and so multiplies its inputs as they are. */
    public static final Mode<Boolean> EXACT_INPUTS = new Mode<>(false);

    private Linears() {}

    public static Tensor linear(Tensor input, Tensor weight, @Nullable Tensor bias) {
        return linear(input, weight, bias, false);
    }

    /** As {@link #linear}, in the order of summation of panels. It packs the weight, unless a gradient will need its rows. */
    public static Tensor inPanels(Tensor input, Tensor weight, boolean transposed, @Nullable Tensor bias) {
        Recaster recaster = Recaster.CURRENT.get();
        boolean roundsWeight = recaster != null && recaster.multipliesInIntegers(LINEAR.info());
        if (Types.isRecastable(weight.dtype()) && !roundsWeight && !isRecorded(input) && !isRecorded(weight)) {
            pack(weight, transposed);
        }
        return linear(input, transposed ? weight.transpose(0, 1) : weight, bias, true);
    }

    /** Packs a weight of f32 or a half type into panels where it lies, unless others are using it. */
    public static void pack(Tensor weight, boolean transposed) {
        PackedStorage.pack(Handle.of(weight), transposed, WORD, WORD);
    }

    private static boolean isRecorded(Tensor argument) {
        return argument.requiresGrad() && Context.current().get(Modes.RECORDING);
    }

    private static Tensor linear(Tensor input, Tensor weight, @Nullable Tensor bias, boolean inPanels) {
        Shape shape = input.shape();
        requireFit(shape, weight.shape(), bias);
        return LINEAR.apply(
                call -> {
                    Tensor x = Invocation.holding(call, 0, asRows(call.argument(0)));
                    Handle w = Handle.of(call.argument(1));
                    Tensor b = bias == null ? null : call.argument(2);
                    boolean int8 = inIntegers(call, x, w);
                    boolean lowered = w.stored() == DType.F32 && Promotion.isHalf(w.dtype());
                    call.gradient(
                            0,
                            dy -> Autograd.isOn()
                                    ? dy.matmul(w)
                                    : Views.reshaped(
                                            product(
                                                    asRows(dy),
                                                    w,
                                                    null,
                                                    resultType(dy, w),
                                                    int8 && Products.isSpread(dy)),
                                            shape),
                            w);
                    call.gradient(
                            1,
                            dy -> weightGradient(asRows(dy).transpose(0, 1), x, lowered, int8 && Products.isSpread(dy)),
                            x);
                    if (b != null) {
                        call.gradient(2, dy -> dy);
                    }
                    DType dtype = b == null ? resultType(x, w) : resultType(x, w, b);
                    boolean panels = inPanels && !int8 && fitsPanels(x, w, dtype);
                    return Views.reshaped(
                            panels ? panelProduct(x, w, b, dtype) : product(x, w.transpose(0, 1), b, dtype, int8),
                            withLast(withoutLast(shape), w.size(0)));
                },
                bias == null ? new Tensor[] {input, weight} : new Tensor[] {input, weight, bias});
    }

    private static boolean fitsPanels(Tensor x, Handle w, DType result) {
        return Types.isRecastable(result)
                && Types.isRecastable(w.stored())
                && w.layout().isContiguous()
                && x.numel() > 0
                && w.numel() > 0;
    }

    private static Handle panelProduct(Tensor x, Handle w, @Nullable Tensor bias, DType dtype) {
        Handle out = Handle.empty(dtype, Shape.of(x.size(0), w.size(0)));
        Operand input = Handle.of(x).operand();
        Operand addend = bias == null ? null : Handle.of(bias).operand();
        if (ThinProduct.serves(w.size(0), w.size(1))) {
            // Most lanes of a panel would be empty.
            Matmul.multiplyByFewColumns(input, Handle.of(w.transpose(0, 1)).operand(), addend, out.operand());
            return out;
        }
        try (PackedStorage.Lease values = PackedStorage.lease(w, WORD)) {
            PanelProduct.multiply(
                    input, PanelWeight.of(values.words, w.size(1), w.stored(), w.dtype()), addend, out.operand());
        }
        return out;
    }

    /** The gradient of an f32 weight that autocast lowered is bound for f32, so it is never stored as anything less. */
    private static Handle weightGradient(Tensor a, Tensor b, boolean lowered, boolean int8) {
        if (Autograd.isOn()) {
            return Handle.of(a.matmul(b));
        }
        DType dtype = resultType(a, b);
        if (!lowered || !Promotion.isHalf(dtype) || a.size(1) == 0) {
            return product(a, b, null, dtype, int8);
        }
        Handle out = Handle.emptyWidened(dtype, Shape.of(a.size(0), b.size(1)));
        Matmul.multiply(Handle.of(a).operand(), Handle.of(b).operand(), null, out.operand());
        return out;
    }

    /** The weight is no argument, so autocast leaves it alone, and the input and the bias decide the result's dtype. */
    public static Tensor linear(Tensor input, Scaled weight, @Nullable Tensor bias) {
        Shape shape = input.shape();
        Blocks blocks = weight.blocks();
        requireFit(shape, blocks.shape(), bias);
        Tensor[] arguments = bias == null ? new Tensor[] {input} : new Tensor[] {input, bias};
        if (!Types.isRecastable(resultType(arguments)) || !input.dtype().isFloating()) {
            throw new IllegalArgumentException(
                    "linear: a scaled weight needs F32, BF16 or F16 beside it, and the input is %s%s; cast them"
                            .formatted(input.dtype(), bias == null ? "" : " and the bias " + bias.dtype()));
        }
        if (!isRecorded(input) && !widens(blocks)) {
            PackedStorage.pack(weight.codes(), false, WORD, PanelWeight.granuleOf(blocks.code()));
            if (blocks.blockRows() == 1) {
                int width = weight.scales().dtype().byteSize();
                PackedStorage.pack(weight.scales(), false, width, width);
            }
        }
        return LINEAR.apply(
                call -> {
                    Tensor x = asRows(call.argument(0));
                    Scaled w = weight.pin("linear");
                    Tensor b = bias == null ? null : call.argument(1);
                    call.gradient(
                            0,
                            Adjoint.of(
                                    dy -> Views.reshaped(inputGradient(asRows(dy), w), shape),
                                    v -> v.linear(w.widened(), null)),
                            w.codes(),
                            w.scales());
                    if (b != null) {
                        call.gradient(1, dy -> dy);
                    }
                    return Views.reshaped(
                            scaledProduct(call, x, w, b),
                            withLast(withoutLast(shape), blocks.shape().size(0)));
                },
                arguments);
    }

    private static boolean widens(Blocks blocks) {
        return blocks.code().isNibbles() && EXACT_INPUTS.get();
    }

    private static Handle scaledProduct(Operation.Call call, Tensor x, Scaled w, @Nullable Tensor bias) {
        DType dtype = bias == null ? resultType(x) : resultType(x, bias);
        Blocks blocks = w.blocks();
        long outputs = blocks.shape().size(0);
        long terms = blocks.shape().size(1);
        if (x.numel() == 0 || outputs == 0) {
            return product(x, Handle.zeros(dtype, Shapes.SCALAR).expand(terms, outputs), bias, dtype, false);
        }
        blocks.requireParts(w.codes().stored(), w.scales().stored());
        Handle out = Handle.empty(dtype, Shape.of(x.size(0), outputs));
        Operand input = Handle.of(x).operand();
        Operand addend = bias == null ? null : Handle.of(bias).operand();
        if (widens(blocks)) {
            Matmul.multiply(input, w.matrix(), true, addend, out.operand());
            return out;
        }
        try (PackedStorage.Lease codes = PackedStorage.lease(w.codes(), WORD);
                PackedStorage.Lease scales =
                        PackedStorage.lease(w.scales(), w.scales().stored().byteSize())) {
            PanelWeight weight = PanelWeight.of(
                    codes.words,
                    terms,
                    blocks.code(),
                    new PanelScales(scales.words, w.scales().stored(), blocks.blockRows(), blocks.blockColumns()));
            if (weight.scalesOutputs() && terms <= Int8Product.MOST_TERMS && inIntegers(call, x)) {
                Int8Product.multiply(input, weight, addend, out.operand());
            } else {
                PanelProduct.multiply(input, weight, addend, out.operand());
            }
        }
        return out;
    }

    private static Handle inputGradient(Tensor dy, Scaled w) {
        Shape shape = Shape.of(dy.size(0), w.blocks().shape().size(1));
        if (dy.numel() == 0 || shape.numel() == 0) {
            return Handle.zeros(resultType(dy), shape);
        }
        Handle out = Handle.empty(resultType(dy), shape);
        Matmul.multiply(Handle.of(dy).operand(), w.matrix(), false, null, out.operand());
        return out;
    }

    private static void requireFit(Shape input, Shape weight, @Nullable Tensor bias) {
        if (weight.rank() != 2 || input.rank() == 0 || input.size(-1) != weight.size(1)) {
            throw new IllegalArgumentException(
                    "linear: an input of shape %s does not fit a weight of shape %s; they must be [.., in] and [out, in]"
                            .formatted(input, weight));
        }
        if (bias != null && !bias.shape().equals(Shape.of(weight.size(0)))) {
            throw new IllegalArgumentException("linear: the bias has shape %s; a weight of shape %s needs [%d]"
                    .formatted(bias.shape(), weight, weight.size(0)));
        }
    }
}
