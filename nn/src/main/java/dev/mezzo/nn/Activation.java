package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import java.util.function.UnaryOperator;

/** A function without parameters, as a layer. */
public final class Activation extends Layer {
    private final UnaryOperator<Tensor> function;

    private Activation(UnaryOperator<Tensor> function) {
        this.function = function;
    }

    /** Applies any function. */
    public static Activation of(UnaryOperator<Tensor> function) {
        return new Activation(function);
    }

    /** Applies {@link Tensor#relu}. */
    public static Activation relu() {
        return of(Tensor::relu);
    }

    /** Applies {@link Tensor#gelu}. */
    public static Activation gelu() {
        return of(Tensor::gelu);
    }

    /** Applies {@link Tensor#geluTanh}. */
    public static Activation geluTanh() {
        return of(Tensor::geluTanh);
    }

    /** Applies {@link Tensor#silu}. */
    public static Activation silu() {
        return of(Tensor::silu);
    }

    /** Applies {@link Tensor#tanh}. */
    public static Activation tanh() {
        return of(Tensor::tanh);
    }

    /** Applies {@link Tensor#sigmoid}. */
    public static Activation sigmoid() {
        return of(Tensor::sigmoid);
    }

    /** Applies {@link Tensor#softplus}. */
    public static Activation softplus() {
        return of(Tensor::softplus);
    }

    /** Applies {@link Tensor#leakyRelu}. */
    public static Activation leakyRelu(double slope) {
        return of(x -> x.leakyRelu(slope));
    }

    /** Applies {@link Tensor#elu}. */
    public static Activation elu(double alpha) {
        return of(x -> x.elu(alpha));
    }

    /** Applies {@link Tensor#softmax}. */
    public static Activation softmax(int dim) {
        return of(x -> x.softmax(dim));
    }

    /** Applies {@link Tensor#logSoftmax}. */
    public static Activation logSoftmax(int dim) {
        return of(x -> x.logSoftmax(dim));
    }

    @Override
    protected Tensor compute(Tensor input) {
        return function.apply(input);
    }
}
