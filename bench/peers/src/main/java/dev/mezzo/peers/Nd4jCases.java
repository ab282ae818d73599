package dev.mezzo.peers;

import java.util.List;
import java.util.Optional;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.ops.impl.transforms.custom.SoftMax;
import org.nd4j.linalg.api.ops.impl.transforms.strict.Exp;
import org.nd4j.linalg.api.ops.impl.transforms.strict.Tanh;
import org.nd4j.linalg.factory.Nd4j;

/** The f32 cases that ND4J has: square products, and the kernels at 1M, each into a preallocated output. */
final class Nd4jCases {
    private static final int COUNT = 1 << 20;

    private Nd4jCases() {}

    static Optional<Runnable> call(List<String> name) {
        if (name.getLast().equals("1M") && name.get(1).matches("f32(-b?f16)?")) {
            return kernel(name);
        }
        return Product.of(name).filter(_ -> !name.getLast().contains("x")).map(p -> {
            INDArray a = Nd4j.randn(DataType.FLOAT, p.m(), p.k());
            INDArray b = Nd4j.randn(DataType.FLOAT, p.k(), p.n());
            INDArray c = Nd4j.create(DataType.FLOAT, new long[] {p.m(), p.n()}, 'f');
            return () -> a.mmuli(b, c);
        });
    }

    private static Optional<Runnable> kernel(List<String> name) {
        INDArray x = Nd4j.randn(DataType.FLOAT, COUNT / 256, 256);
        INDArray y = x.dup();
        INDArray out = x.castTo(
                        switch (name.get(1)) {
                            case "f32-f16" -> DataType.FLOAT16;
                            case "f32-bf16" -> DataType.BFLOAT16;
                            default -> DataType.FLOAT;
                        })
                .dup();
        return switch (name.getFirst()) {
            case "cast" -> Optional.of(() -> out.assign(x));
            case "add" -> Optional.of(() -> x.add(y, out));
            case "exp" -> Optional.of(() -> Nd4j.exec(new Exp(x, out)));
            case "tanh" -> Optional.of(() -> Nd4j.exec(new Tanh(x, out)));
            case "sum" -> Optional.of(x::sumNumber);
            case "softmax" -> Optional.of(() -> Nd4j.exec(new SoftMax(x, out, 1)));
            default -> Optional.empty();
        };
    }
}
