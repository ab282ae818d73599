package dev.mezzo.tensor.accuracy;

import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.PoolOptions;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.BinaryOperator;
import java.util.function.DoubleUnaryOperator;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Each operation that computes, on two vectors of four, beside its textbook definition in f64. */
final class Definitions {
    static final int LENGTH = 4;
    private static final double EPSILON = 1e-5;
    private static final double ROOT_OF_2PI = Math.sqrt(2 * Math.PI);

    /** The name is the operation's, and after a slash the variant's. */
    record Definition(String name, BinaryOperator<Tensor> call, BinaryOperator<List<Dual>> oracle) {
        @Override
        public String toString() {
            return name;
        }
    }

    private final List<Definition> all = new ArrayList<>();

    private Definitions() {}

    static List<Definition> all() {
        Definitions definitions = new Definitions();
        definitions.arithmetic();
        definitions.functions();
        definitions.activations();
        definitions.reductions();
        definitions.normalisations();
        definitions.losses();
        definitions.products();
        definitions.compositions();
        return definitions.all;
    }

    private void arithmetic() {
        binary("add", Tensor::add, Dual::plus);
        binary("sub", Tensor::sub, Dual::minus);
        binary("mul", Tensor::mul, Dual::times);
        binary("div", Tensor::div, Dual::over);
        binary("pow", Tensor::pow, (x, y) -> x.log().times(y).exp());
        binary("maximum", Tensor::maximum, (x, y) -> largest(List.of(x, y)));
        binary(
                "minimum",
                Tensor::minimum,
                (x, y) -> largest(List.of(x.negated(), y.negated())).negated());
        binary("floorDiv", Tensor::floorDiv, (x, y) -> Dual.of(floorOfQuotient(x, y)));
        binary("remainder", Tensor::remainder, (x, y) -> x.minus(y.times(floorOfQuotient(x, y))));
        for (double exponent : new double[] {2, 3, -1, 0.5, -1.5}) {
            unary(
                    "pow/" + exponent,
                    x -> x.pow(exponent),
                    x -> x.get() == 0 || x.get() == Double.NEGATIVE_INFINITY ? Dual.of(Double.NaN) : x.power(exponent));
        }
    }

    private static Dual atan2(Dual y, Dual x) {
        double angle = StrictMath.atan2(y.get(), x.get());
        double square = x.get() * x.get() + y.get() * y.get();
        return new Dual(
                new Bounded(angle, Math.abs(angle)),
                y.times(x.get() / square).minus(x.times(y.get() / square)).slope());
    }

    private static double floorOfQuotient(Dual x, Dual y) {
        return Double.isFinite(x.get()) && Double.isFinite(y.get()) && y.get() != 0
                ? new BigDecimal(x.get())
                        .divide(new BigDecimal(y.get()), 0, RoundingMode.FLOOR)
                        .doubleValue()
                : Double.NaN;
    }

    private void functions() {
        unary("neg", Tensor::neg, Dual::negated);
        unary("abs", Tensor::abs, Dual::abs);
        unary("sign", Tensor::sign, x -> Dual.of(Math.signum(x.get())));
        unary("floor", Tensor::floor, x -> Dual.of(Math.floor(x.get())));
        unary("ceil", Tensor::ceil, x -> Dual.of(Math.ceil(x.get())));
        unary("round", Tensor::round, x -> Dual.of(Math.rint(x.get())));
        unary("sqrt", Tensor::sqrt, x -> x.get() < 0 ? Dual.of(Double.NaN) : x.power(0.5));
        unary("rsqrt", Tensor::rsqrt, x -> x.get() < 0 ? Dual.of(Double.NaN) : x.power(-0.5));
        unary("exp", Tensor::exp, Dual::exp);
        unary("expm1", Tensor::expm1, Definitions::expm1);
        unary("log", Tensor::log, Dual::log);
        unary("log1p", Tensor::log1p, Definitions::log1p);
        unary("sin", Tensor::sin, x -> x.through(StrictMath::sin, StrictMath::cos, v -> -StrictMath.sin(v)));
        unary("cos", Tensor::cos, x -> x.through(StrictMath::cos, v -> -StrictMath.sin(v), v -> -StrictMath.cos(v)));
        unary("tanh", Tensor::tanh, x -> x.through(StrictMath::tanh, v -> Math.pow(StrictMath.cosh(v), -2), _ -> 0));
        unary("sigmoid", Tensor::sigmoid, Definitions::sigmoid);
        unary(
                "erf",
                Tensor::erf,
                x -> new Dual(
                        x.value().through(ReferenceErf::erf, _ -> 0),
                        x.slope().times(x.value().power(2).times(-1).exp().times(2 / Math.sqrt(Math.PI)))));
    }

    private static Dual expm1(Dual x) {
        return x.through(StrictMath::expm1, StrictMath::exp, StrictMath::exp);
    }

    private static Dual log1p(Dual x) {
        return x.through(StrictMath::log1p, v -> 1 / (1 + v), v -> Math.pow(1 + v, -2));
    }

    private static Dual sigmoid(Dual x) {
        DoubleUnaryOperator sigmoid = v -> 1 / (1 + StrictMath.exp(-v));
        DoubleUnaryOperator slope = v -> sigmoid.applyAsDouble(v) * sigmoid.applyAsDouble(-v);
        return x.through(sigmoid, slope, slope);
    }

    private static Dual softplus(Dual x) {
        return x.through(
                v -> Math.max(v, 0) + StrictMath.log1p(StrictMath.exp(-Math.abs(v))),
                v -> sigmoid(Dual.of(v)).get(),
                _ -> 0);
    }

    private void activations() {
        unary("relu", Tensor::relu, x -> x.get() > 0 ? x : Dual.of(0));
        unary("leakyRelu", x -> x.leakyRelu(0.25), x -> x.get() > 0 ? x : x.times(0.25));
        unary("elu", x -> x.elu(1.5), x -> x.get() > 0 ? x : expm1(x).times(1.5));
        unary("softplus", Tensor::softplus, Definitions::softplus);
        unary(
                "clamp",
                x -> x.clamp(-1e30, 0.5),
                x -> x.get() < -1e30 ? Dual.of(-1e30) : x.get() > 0.5 ? Dual.of(0.5) : x);
        DoubleUnaryOperator density = v -> StrictMath.exp(-v * v / 2) / ROOT_OF_2PI;
        unary(
                "gelu",
                Tensor::gelu,
                x -> gated(x, v -> v.through(z -> ReferenceErf.erfc(-z / Math.sqrt(2)) / 2, density, _ -> 0)));
        unary(
                "geluTanh",
                Tensor::geluTanh,
                x -> gated(x, v -> sigmoid(v.plus(v.power(3).times(0.044715)).times(4 / ROOT_OF_2PI))));
        unary("silu", Tensor::silu, x -> gated(x, Definitions::sigmoid));
    }

    /** At infinity it takes the limit. */
    private static Dual gated(Dual x, UnaryOperator<Dual> gate) {
        return Double.isInfinite(x.get()) ? (x.get() > 0 ? x : Dual.of(0)) : x.times(gate.apply(x));
    }

    private void reductions() {
        fold("sum", x -> x.sum(), Dual::sum);
        fold("mean", x -> x.mean(), Definitions::mean);
        fold("max", x -> x.max(), Definitions::largest);
        fold("min", x -> x.min(), x -> largest(each(x, Dual::negated)).negated());
        fold("variance", x -> x.variance(), x -> squares(deviations(x)).times(1.0 / (LENGTH - 1)));
        fold("std", x -> x.std(), x -> root(squares(deviations(x)).times(1.0 / (LENGTH - 1))));
        fold(
                "logsumexp",
                x -> x.logsumexp(),
                x -> Dual.sum(each(shifted(x), Dual::exp)).log().plus(largest(x).get()));
        for (double order : new double[] {0.5, 1, 2, 3, 32, 100}) {
            fold("norm/" + order, x -> x.norm(order, 0), x -> norm(x, order));
        }
        row(
                "cumsum",
                x -> x.cumsum(0),
                x -> IntStream.rangeClosed(1, LENGTH)
                        .mapToObj(n -> Dual.sum(x.subList(0, n)))
                        .toList());
        fold("avgPool2d", x -> x.reshape(1, 2, 2).avgPool2d(PoolOptions.window(2)), Definitions::mean);
        fold("adaptiveAvgPool2d", x -> x.reshape(1, 2, 2).adaptiveAvgPool2d(1, 1), Definitions::mean);
    }

    private static Dual product(List<Dual> x) {
        return x.stream().reduce(Dual::times).orElseThrow();
    }

    private static Dual mean(List<Dual> x) {
        return Dual.sum(each(x, v -> v.times(1.0 / x.size())));
    }

    /** Ties share the slope. */
    private static Dual largest(List<Dual> x) {
        double most = x.stream().mapToDouble(Dual::get).max().orElseThrow();
        List<Dual> winners = x.stream().filter(v -> v.get() == most).toList();
        return winners.isEmpty()
                ? Dual.of(most)
                : new Dual(winners.getFirst().value(), mean(winners).slope());
    }

    /** Each is the mean of its differences from all values, so that equal values forgive nothing. */
    private static List<Dual> deviations(List<Dual> x) {
        return each(x, v -> mean(each(x, v::minus)));
    }

    private static Dual squares(List<Dual> x) {
        return Dual.sum(each(x, v -> v.power(2)));
    }

    private static Dual root(Dual x) {
        return x.get() == 0 ? Dual.of(0) : x.power(0.5);
    }

    /** Even f64 cannot hold the hundredth powers, so it measures in the largest value. */
    private static Dual norm(List<Dual> x, double order) {
        double unit = largest(each(x, Dual::abs)).get();
        return unit == 0
                ? Dual.of(0)
                : Dual.sum(each(
                                x,
                                v -> v.get() == 0
                                        ? Dual.of(0)
                                        : v.abs().times(1 / unit).power(order)))
                        .power(1 / order)
                        .times(unit);
    }

    private static List<Dual> shifted(List<Dual> x) {
        Dual most = new Dual(largest(x).value(), Bounded.ZERO);
        return each(x, v -> v.minus(most));
    }

    private static List<Dual> softmax(List<Dual> x) {
        List<Dual> powers = each(shifted(x), Dual::exp);
        return each(powers, power -> power.over(Dual.sum(powers)));
    }

    private static List<Dual> logSoftmax(List<Dual> x) {
        return each(
                shifted(x), v -> v.minus(Dual.sum(each(shifted(x), Dual::exp)).log()));
    }

    private static List<Dual> byRootMeanSquare(List<Dual> x) {
        return each(x, v -> v.times(squares(x).times(1.0 / LENGTH).plus(EPSILON).power(-0.5)));
    }

    private void normalisations() {
        row("softmax", x -> x.softmax(0), Definitions::softmax);
        row("logSoftmax", x -> x.logSoftmax(0), Definitions::logSoftmax);
        row(
                "normalize",
                x -> x.normalize(0),
                x -> each(x, v -> v.over(norm(x, 2).get() < 1e-12 ? Dual.of(1e-12) : norm(x, 2))));
        row("rmsNorm", x -> x.rmsNorm(null, EPSILON), Definitions::byRootMeanSquare);
        row("layerNorm", x -> x.layerNorm(null, null, EPSILON), x -> byRootMeanSquare(deviations(x)));
        row(
                "batchNorm",
                x -> x.unsqueeze(1).batchNorm(null, null, null, null, true, 0.1, EPSILON),
                x -> byRootMeanSquare(deviations(x)));
    }

    private void losses() {
        fold(
                "crossEntropy",
                x -> x.crossEntropy(Tensor.scalar(1L)),
                x -> logSoftmax(x).get(1).negated());
        fold(
                "crossEntropy/smoothed",
                x -> x.crossEntropy(Tensor.scalar(1L), -100, 0.25, Reduction.MEAN),
                x -> logSoftmax(x).get(1).times(-0.75).plus(mean(logSoftmax(x)).times(-0.25)));
        unary(
                "binaryCrossEntropyWithLogits/true",
                x -> x.binaryCrossEntropyWithLogits(x.onesLike(), Reduction.NONE),
                x -> softplus(x.negated()));
        unary(
                "binaryCrossEntropyWithLogits/false",
                x -> x.binaryCrossEntropyWithLogits(x.zerosLike(), Reduction.NONE),
                Definitions::softplus);
        pair(
                "mseLoss",
                Tensor::mseLoss,
                (x, t) -> mean(zip(x, t, (a, b) -> a.minus(b).power(2))));
        pair(
                "huberLoss",
                Tensor::huberLoss,
                (x, t) -> mean(each(
                        zip(x, t, Dual::minus),
                        d -> d.abs().get() < 1 ? d.power(2).times(0.5) : d.abs().plus(-0.5))));
    }

    private void products() {
        pair("matmul", Tensor::matmul, Definitions::dot);
        pair("linear", (x, w) -> x.linear(w.unsqueeze(0), null), Definitions::dot);
        pair(
                "conv1d",
                (x, w) -> x.reshape(1, 4).conv1d(w.reshape(1, 1, 4), null, ConvOptions.DEFAULT),
                Definitions::dot);
        pair(
                "conv2d",
                (x, w) -> x.reshape(1, 2, 2).conv2d(w.reshape(1, 1, 2, 2), null, ConvOptions.DEFAULT),
                Definitions::dot);
        all.add(new Definition(
                "rotary", (x, turn) -> x.rotary(turn.slice(0, 0, 2), turn.slice(0, 2, 4)), Definitions::rotary));
        row(
                "rotary/fixed",
                x -> x.rotary(Tensor.scalar(0.5f), Tensor.scalar(0.75f)),
                x -> IntStream.range(0, LENGTH)
                        .mapToObj(i -> x.get(i).times(0.5).plus(x.get(i ^ 2).times(i < 2 ? -0.75 : 0.75)))
                        .toList());
        pair(
                "attention",
                (k, v) -> Tensor.ones(k.dtype(), 1, 1).attention(k.unsqueeze(1), v.unsqueeze(1), AttentionOptions.FULL),
                (k, v) -> dot(softmax(k), v));
    }

    /** The operations that are made of others. */
    private void compositions() {
        binary("atan2", Tensor::atan2, Definitions::atan2);
        unary("tan", Tensor::tan, x -> x.through(StrictMath::tan, v -> Math.pow(StrictMath.cos(v), -2), _ -> 0));
        fold("prod", x -> x.prod(), Definitions::product);
        row(
                "cumprod",
                x -> x.cumprod(0),
                x -> IntStream.rangeClosed(1, LENGTH)
                        .mapToObj(n -> product(x.subList(0, n)))
                        .toList());
        fold("avgPool1d", x -> x.reshape(1, 4).avgPool1d(PoolOptions.window(4)), Definitions::mean);
        fold("adaptiveAvgPool1d", x -> x.reshape(1, 4).adaptiveAvgPool1d(1), Definitions::mean);
        fold("resizeBilinear", x -> x.reshape(2, 2).resizeBilinear(1, 1, false), Definitions::mean);
        row(
                "groupNorm",
                x -> x.reshape(1, 2, 2).groupNorm(1, null, null, EPSILON),
                x -> byRootMeanSquare(deviations(x)));
        row(
                "instanceNorm",
                x -> x.reshape(1, 1, 4).instanceNorm(null, null, EPSILON),
                x -> byRootMeanSquare(deviations(x)));
        pair(
                "l1Loss",
                Tensor::l1Loss,
                (x, t) -> mean(zip(x, t, (a, b) -> a.minus(b).abs())));
        binary(
                "klDiv",
                (x, t) -> x.klDiv(t, Reduction.NONE),
                (x, t) -> t.times(t.log().minus(x)));
        fold(
                "crossEntropy/soft",
                x -> x.crossEntropy(Tensor.of(new float[] {0.25f, 0.25f, 0.25f, 0.25f})),
                x -> mean(logSoftmax(x)).negated());
        pair("einsum", (x, y) -> Tensor.einsum("i,i", x, y), Definitions::dot);
        pair(
                "convTranspose1d",
                (x, w) -> x.reshape(4, 1).convTranspose1d(w.reshape(4, 1, 1), null, ConvOptions.DEFAULT),
                Definitions::dot);
        pair(
                "convTranspose2d",
                (x, w) -> x.reshape(4, 1, 1).convTranspose2d(w.reshape(4, 1, 1, 1), null, ConvOptions.DEFAULT),
                Definitions::dot);
    }

    /** Products add up in f32, so as the manual says, their terms have to fit it too. */
    private static Dual dot(List<Dual> x, List<Dual> y) {
        List<Dual> terms = zip(x, y, Dual::times);
        return Dual.sum(each(terms, Dual::abs)).get() > Float.MAX_VALUE ? Dual.of(Double.NaN) : Dual.sum(terms);
    }

    private static List<Dual> each(List<Dual> x, UnaryOperator<Dual> function) {
        return x.stream().map(function).toList();
    }

    private static List<Dual> zip(List<Dual> x, List<Dual> y, BinaryOperator<Dual> function) {
        return IntStream.range(0, x.size())
                .mapToObj(i -> function.apply(x.get(i), y.get(i)))
                .toList();
    }

    private void unary(String name, UnaryOperator<Tensor> call, UnaryOperator<Dual> oracle) {
        row(name, call, x -> each(x, oracle));
    }

    private void binary(String name, BinaryOperator<Tensor> call, BinaryOperator<Dual> oracle) {
        all.add(new Definition(name, call, (x, y) -> zip(x, y, oracle)));
    }

    private void fold(String name, UnaryOperator<Tensor> call, Function<List<Dual>, Dual> oracle) {
        row(name, call, x -> List.of(oracle.apply(x)));
    }

    private void row(String name, UnaryOperator<Tensor> call, UnaryOperator<List<Dual>> oracle) {
        all.add(new Definition(name, (x, _) -> call.apply(x), (x, _) -> oracle.apply(x)));
    }

    private void pair(String name, BinaryOperator<Tensor> call, BiFunction<List<Dual>, List<Dual>, Dual> oracle) {
        all.add(new Definition(name, call, (x, y) -> List.of(oracle.apply(x, y))));
    }

    /** The first half of {@code turn} holds the cosines and the second the sines. */
    private static List<Dual> rotary(List<Dual> x, List<Dual> turn) {
        return IntStream.range(0, LENGTH)
                .mapToObj(i -> {
                    Dual partner = i < 2 ? x.get(i + 2).negated() : x.get(i - 2);
                    return dot(List.of(x.get(i), partner), List.of(turn.get(i % 2), turn.get(2 + i % 2)));
                })
                .toList();
    }
}
