package dev.mezzo.amp;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;

import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.PoolOptions;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * A call of every operation. Arguments and results broadcast to [4, 4], so that any result can feed any case. Around its
 * one operation a case uses only views.
 */
final class Cases {
    private static final Map<String, Case> BY_NAME = new LinkedHashMap<>();

    /** The name is the operation's, and after a slash the variant's. */
    record Case(String name, int arity, Function<List<Tensor>, Tensor> call) {
        String operation() {
            return name.split("/", -1)[0];
        }

        boolean takesBounds() {
            return operation().equals("arange") || operation().equals("linspace");
        }

        boolean isInPlace() {
            return name.endsWith("InPlace");
        }

        boolean takesMask() {
            return name.equals("attention/mask");
        }

        /** Tells whether a policy has a say over an argument. */
        boolean recasts(int argument) {
            return !(isInPlace() && argument == 0) && !(takesMask() && argument == 1);
        }

        @Override
        public String toString() {
            return name;
        }
    }

    private interface Ternary {
        Tensor apply(Tensor a, Tensor b, Tensor c);
    }

    static {
        elementwise();
        reductions();
        networks();
        indexing();
        ungoverned();
    }

    private Cases() {}

    static List<Case> all() {
        return List.copyOf(BY_NAME.values());
    }

    static Case named(String name) {
        return Objects.requireNonNull(BY_NAME.get(name), name);
    }

    /** Returns a start, an end and a step of four steps in any dtype. Half precision cannot hold the end. */
    static double[] bounds() {
        return new double[] {0, 4097, 1025};
    }

    private static void elementwise() {
        unary("neg", Tensor::neg);
        unary("abs", Tensor::abs);
        unary("sign", Tensor::sign);
        unary("floor", Tensor::floor);
        unary("ceil", Tensor::ceil);
        unary("round", Tensor::round);
        unary("sqrt", Tensor::sqrt);
        unary("rsqrt", Tensor::rsqrt);
        unary("exp", Tensor::exp);
        unary("expm1", Tensor::expm1);
        unary("log", Tensor::log);
        unary("log1p", Tensor::log1p);
        unary("sin", Tensor::sin);
        unary("cos", Tensor::cos);
        unary("tan", Tensor::tan);
        unary("tanh", Tensor::tanh);
        unary("sigmoid", Tensor::sigmoid);
        unary("erf", Tensor::erf);
        unary("relu", Tensor::relu);
        unary("gelu", Tensor::gelu);
        unary("geluTanh", Tensor::geluTanh);
        unary("silu", Tensor::silu);
        unary("softplus", Tensor::softplus);
        unary("logicalNot", Tensor::logicalNot);
        unary("isNaN", Tensor::isNaN);
        unary("isFinite", Tensor::isFinite);
        binary("add", Tensor::add);
        binary("sub", Tensor::sub);
        binary("mul", Tensor::mul);
        binary("div", Tensor::div);
        binary("pow", Tensor::pow);
        binary("floorDiv", Tensor::floorDiv);
        binary("remainder", Tensor::remainder);
        binary("atan2", Tensor::atan2);
        binary("maximum", Tensor::maximum);
        binary("minimum", Tensor::minimum);
        binary("eq", Tensor::eq);
        binary("ne", Tensor::ne);
        binary("lt", Tensor::lt);
        binary("le", Tensor::le);
        binary("gt", Tensor::gt);
        binary("ge", Tensor::ge);
        binary("logicalAnd", Tensor::logicalAnd);
        binary("logicalOr", Tensor::logicalOr);
        binary("logicalXor", Tensor::logicalXor);
        binary("add/0-d", (a, b) -> a.add(row(b).select(0, 0)));
        unary("mul/number", a -> a.mul(0.3));
        unary("leakyRelu", a -> a.leakyRelu(0.1));
        unary("elu", a -> a.elu(1));
        binary("where", (a, b) -> Tensor.where(mask(), a, b));
        unary("maskedFill", a -> square(a).maskedFill(mask(), 0.3));
        unary("clamp", a -> a.clamp(-0.7, 0.7));
        unary("tril", a -> square(a).tril(0));
        unary("triu", a -> square(a).triu(0));
        unary("dropout", a -> square(a).dropout(0.25, Generator.seeded(1)));
    }

    private static void reductions() {
        unary("sum", a -> square(a).sum());
        unary("mean", a -> square(a).mean());
        unary("max", a -> square(a).max());
        unary("argmax", a -> square(a).argmax());
        unary("all", a -> square(a).all());
        unary("variance", a -> square(a).variance(1));
        unary("std", a -> square(a).std(1));
        unary("norm", a -> square(a).norm(2, 1));
        unary("min", a -> square(a).min(1));
        unary("argmin", a -> square(a).argmin(1));
        unary("any", a -> square(a).any(1));
        unary("logsumexp", a -> square(a).logsumexp(1));
        unary("cumsum", a -> square(a).cumsum(1));
        unary("prod", a -> square(a).prod(1));
        unary("cumprod", a -> square(a).cumprod(1));
        unary("softmax", a -> square(a).softmax(1));
        unary("logSoftmax", a -> square(a).logSoftmax(1));
        unary("sort", a -> square(a).sort(1).values());
        unary("argsort", a -> square(a).argsort(1));
        unary("normalize", a -> square(a).normalize(1));
        unary("topk", a -> square(a).topk(4, 1).values());
    }

    private static void networks() {
        binary("matmul", (a, b) -> square(a).matmul(square(b)));
        ternary("linear", (a, b, c) -> square(a).linear(square(b), row(c)));
        ternary("attention", (a, b, c) -> square(a).attention(square(b), square(c), AttentionOptions.CAUSAL));
        unary("rotary", a -> square(a).rotary(Tensor.scalar(0.6f), Tensor.scalar(0.8f)));
        binary(
                "attention/mask",
                (a, b) -> square(a).attention(square(a), square(a), AttentionOptions.FULL.withMask(b)));
        ternary(
                "conv2d",
                (a, b, c) -> image(a).conv2d(
                                image(b).slice(2, 0, 3).slice(3, 0, 3),
                                row(c).slice(0, 0, 1),
                                ConvOptions.DEFAULT.withPadding(1))
                        .reshape(4, 4));
        ternary(
                "conv1d",
                (a, b, c) -> square(a)
                        .conv1d(
                                square(b).slice(1, 0, 3).unsqueeze(0),
                                row(c).slice(0, 0, 1),
                                ConvOptions.DEFAULT.withPadding(1)));
        unary("maxPool2d", a -> image(a).maxPool2d(PoolOptions.window(2)).flatten());
        unary("avgPool2d", a -> image(a).avgPool2d(PoolOptions.window(2)).flatten());
        unary("adaptiveAvgPool2d", a -> image(a).adaptiveAvgPool2d(2, 2).flatten());
        ternary("layerNorm", (a, b, c) -> square(a).layerNorm(row(b), row(c), 1e-5));
        binary("rmsNorm", (a, b) -> square(a).rmsNorm(row(b), 1e-5));
        ternary("batchNorm", (a, b, c) -> square(a).batchNorm(null, null, row(b), row(c), true, 0.1, 1e-5));
        ternary("groupNorm", (a, b, c) -> square(a).groupNorm(2, row(b), row(c), 1e-5));
        ternary(
                "instanceNorm",
                (a, b, c) ->
                        a.expand(1, 4, 4).instanceNorm(row(b), row(c), 1e-5).squeeze(0));
        unary("resizeNearest", a -> image(a).resizeNearest(2, 8).reshape(4, 4));
        unary("resizeBilinear", a -> image(a).resizeBilinear(2, 8, false).reshape(4, 4));
        ternary(
                "convTranspose2d",
                (a, b, c) -> image(a).convTranspose2d(
                                image(b).slice(2, 0, 3).slice(3, 0, 3),
                                row(c).slice(0, 0, 1),
                                ConvOptions.DEFAULT.withPadding(1))
                        .reshape(4, 4));
        ternary(
                "convTranspose1d",
                (a, b, c) -> square(a)
                        .convTranspose1d(
                                square(b).slice(1, 0, 3).unsqueeze(1),
                                row(c).slice(0, 0, 1),
                                ConvOptions.DEFAULT.withPadding(1)));
        unary("maxPool1d", a -> square(a).maxPool1d(PoolOptions.window(4)));
        unary("avgPool1d", a -> square(a).avgPool1d(PoolOptions.window(4)));
        unary("adaptiveAvgPool1d", a -> square(a).adaptiveAvgPool1d(1));
        binary("einsum", (a, b) -> Tensor.einsum("ij,kj->ik", square(a), square(b)));
        binary("l1Loss", (a, b) -> square(a).l1Loss(square(b)));
        binary("klDiv", (a, b) -> square(a).klDiv(square(b), Reduction.SUM));
        unary("crossEntropy", a -> square(a).crossEntropy(order()));
        binary("binaryCrossEntropyWithLogits", (a, b) -> square(a).binaryCrossEntropyWithLogits(square(b)));
        binary("mseLoss", (a, b) -> square(a).mseLoss(square(b)));
        binary("huberLoss", (a, b) -> square(a).huberLoss(square(b)));
    }

    private static void indexing() {
        binary("cat", (a, b) -> Tensor.cat(List.of(square(a), square(b)), 0).slice(0, 2, 6));
        binary(
                "stack",
                (a, b) -> Tensor.stack(List.of(square(a), square(b)), 0)
                        .slice(1, 0, 2)
                        .reshape(4, 4));
        unary("pad", a -> square(a).pad(1, 1).slice(1, 0, 4));
        unary("indexSelect", a -> square(a).indexSelect(0, order()));
        unary("embedding", a -> order().embedding(square(a)));
        unary("gather", a -> square(a).gather(1, square(order())));
        binary("scatterAdd", (a, b) -> square(a).scatterAdd(1, square(order()), square(b)));
        unary("maskedSelect", a -> square(a).maskedSelect(mask()).slice(0, 2, 6));

        unary("nonzero", a -> lastOrZero(square(a).nonzero().flatten()));
        unary("padReflect", a -> square(a).padReflect(1, 1).slice(1, 0, 4));
        unary("padReplicate", a -> square(a).padReplicate(1, 1).slice(1, 0, 4));
        unary("index", a -> square(a).index(":, {}", order()));
        binary("indexPut", (a, b) -> square(a).indexPut(row(b), "1:3"));
        unary("roll", a -> square(a).roll(1, 1));
        unary("repeatInterleave", a -> square(a).slice(0, 0, 2).repeatInterleave(2, 0));
        unary("diag", a -> row(a).diag());
        add("oneHot", 0, _ -> order().oneHot(4));
        ternary("arange", (a, b, c) -> Tensor.arange(a, b, c, F32));
        add("arange/numbers", 0, _ -> Tensor.arange(70001.0, 70005.0, 1.0, F32));
        binary("linspace", (a, b) -> Tensor.linspace(a, b, 4, F32));
    }

    /** Those whose first argument no policy may recast. */
    private static void ungoverned() {
        binary("addInPlace", Tensor::addInPlace);
        binary("subInPlace", Tensor::subInPlace);
        binary("mulInPlace", Tensor::mulInPlace);
        binary("divInPlace", Tensor::divInPlace);
        binary("copyInPlace", Tensor::copyInPlace);
        unary("clampInPlace", a -> a.clampInPlace(-0.7, 0.7));
        unary("fillInPlace", a -> a.fillInPlace(0.3));
        unary("to/f32", a -> a.to(F32));
        unary("to/f16", a -> a.to(F16));
        unary("toCopy", a -> a.toCopy(BF16));
        unary("reshape", a -> square(a).reshape(16).reshape(4, 4));
        unary("permute", a -> square(a).permute(1, 0));
        unary("slice", a -> square(a).slice(0, 1, 2));
        unary("expand", Cases::square);
        unary("contiguous", a -> square(a).permute(1, 0).contiguous());
        unary("copy", Tensor::copy);
        unary("detach", Tensor::detach);
        unary("split", a -> square(a).split(1, 0).get(1));
        unary("unbind", a -> square(a).unbind(1).get(2));
        unary("repeat", a -> square(a).slice(0, 0, 1).repeat(4, 1));
        unary("flip", a -> square(a).flip(0));
    }

    private static Tensor lastOrZero(Tensor indices) {
        return indices.numel() > 0 ? indices.select(0, -1) : Tensor.scalar(0L);
    }

    private static Tensor square(Tensor x) {
        return x.expand(4, 4);
    }

    private static Tensor row(Tensor x) {
        return square(x).select(0, 0);
    }

    private static Tensor image(Tensor x) {
        return x.expand(1, 1, 4, 4);
    }

    private static Tensor order() {
        return Tensor.of(new long[] {2, 0, 3, 0});
    }

    private static Tensor mask() {
        return Tensor.of(new boolean[] {true, false, false, true});
    }

    private static void unary(String name, UnaryOperator<Tensor> call) {
        add(name, 1, x -> call.apply(x.getFirst()));
    }

    private static void binary(String name, BinaryOperator<Tensor> call) {
        add(name, 2, x -> call.apply(x.get(0), x.get(1)));
    }

    private static void ternary(String name, Ternary call) {
        add(name, 3, x -> call.apply(x.get(0), x.get(1), x.get(2)));
    }

    private static void add(String name, int arity, Function<List<Tensor>, Tensor> call) {
        BY_NAME.put(name, new Case(name, arity, call));
    }
}
