package dev.mezzo.bench;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;

/** What the {@code op/*} cases work on. Each large operand has {@value #SIDE} times {@value #SIDE} elements. */
final class Operands {
    static final int SIDE = 512;
    static final int CHANNELS = 32;

    /** How an operation is timed: on contiguous operands, on transposed ones, or with its backward pass. */
    enum Form {
        CONTIGUOUS,
        TRANSPOSED,
        BACKWARD
    }

    final Generator random = Generator.seeded(0);
    final DType dtype;
    final Tensor x;
    final Tensor y;
    final Tensor positive;
    final Tensor row;
    final Tensor column;
    final Tensor narrow;
    final Tensor images;
    final Tensor filters;
    final Tensor channels;
    final Tensor heads;
    final Tensor angles;
    final Tensor mask;
    final Tensor indices = random.randint(0, SIDE, SIDE, SIDE);
    final Tensor labels = indices.select(0, 0);
    final Tensor bool = indices.gt(100);
    final Tensor u8 = indices.to(DType.U8);
    final Tensor i32 = indices.to(DType.I32);
    final Tensor i64 = indices;
    final Tensor f64 = random.randn(SIDE, SIDE).to(DType.F64);

    private final Form form;
    private final List<Tensor> learned = new ArrayList<>();

    Operands(DType dtype, Form form) {
        this.dtype = dtype;
        this.form = form;
        x = floats(random.randn(SIDE, SIDE));
        y = floats(random.randn(SIDE, SIDE));
        positive = floats(random.randn(SIDE, SIDE).abs().add(0.01));
        row = floats(random.randn(SIDE));
        column = floats(random.randn(SIDE, 1));
        narrow = floats(random.randn(SIDE * SIDE / 4, 4));
        images = floats(random.randn(8, CHANNELS, 32, 32));
        filters = floats(random.randn(CHANNELS, CHANNELS, 3, 3));
        channels = floats(random.randn(CHANNELS).abs());
        heads = floats(random.randn(4, 8, 128, 64));
        angles = random.randn(128, 32).to(dtype);
        mask = arranged(random.bernoulli(0.5, SIDE, SIDE));
    }

    /** Returns the operands that require a gradient. */
    List<Tensor> learned() {
        return learned;
    }

    private Tensor floats(Tensor values) {
        Tensor operand = arranged(values.to(dtype));
        if (form == Form.BACKWARD) {
            learned.add(operand.requiresGrad(true));
        }
        return operand;
    }

    private Tensor arranged(Tensor values) {
        return form == Form.TRANSPOSED && values.rank() > 1
                ? values.transpose(-2, -1).contiguous().transpose(-2, -1)
                : values;
    }
}
