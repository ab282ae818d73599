package dev.mezzo.amp.search;

import static dev.mezzo.core.DType.F32;

import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.stream.IntStream;

/** A stack of residual blocks, in one of which is a fault that is harmless in f32. */
final class Faulty extends Layer {
    static final int BLOCKS = 8;
    static final int WIDTH = 64;
    static final int TOKENS = 24;

    enum Fault {
        NONE,
        PRODUCT_OVERFLOWS,
        SQUARE_OVERFLOWS,
        UNDERFLOWS,
        ROTARY_ANGLES,
        NEEDS_MORE_THAN_FOUR_BITS
    }

    private final Layer blocks;

    Faulty(Fault fault, int place, Generator random) {
        blocks = child(
                "blocks",
                new Sequential(IntStream.range(0, BLOCKS)
                        .<Layer>mapToObj(i -> new Block(i == place ? fault : Fault.NONE, random))
                        .toList()));
    }

    @Override
    protected Tensor compute(Tensor input) {
        return blocks.forward(input);
    }

    private static final class Block extends Layer {
        private final Fault fault;
        private final Layer up;
        private final Layer down;

        Block(Fault fault, Generator random) {
            this.fault = fault;
            Tensor weight = random.normal(0, 1 / Math.sqrt(WIDTH), WIDTH, WIDTH);
            up = child(
                    "up",
                    new Linear(
                            switch (fault) {
                                case PRODUCT_OVERFLOWS -> weight.mul(1e5);
                                case UNDERFLOWS -> weight.mul(1e-7);
                                // Centred inputs cancel the offset, but it takes up all the codes.
                                case NEEDS_MORE_THAN_FOUR_BITS -> weight.add(0.5);
                                default -> weight;
                            },
                            null));
            down = child(
                    "down",
                    new Linear(
                            random.normal(0, (fault == Fault.NONE ? 0.1 : 0.3) / Math.sqrt(WIDTH), WIDTH, WIDTH),
                            null));
        }

        @Override
        protected Tensor compute(Tensor x) {
            Tensor hidden = up.forward(x.sub(x.mean(-1).unsqueeze(-1)));
            return x.add(down.forward(
                    switch (fault) {
                        case PRODUCT_OVERFLOWS -> hidden.div(1e5);
                        case SQUARE_OVERFLOWS ->
                            hidden.mul(200).mul(hidden.mul(200)).div(4e4);
                        case UNDERFLOWS -> hidden.div(1e-7);
                        case ROTARY_ANGLES ->
                            hidden.mul(Tensor.linspace(0, 4000, TOKENS, F32)
                                    .unsqueeze(1)
                                    .matmul(Tensor.linspace(0.1, 1, WIDTH, F32).unsqueeze(0))
                                    .cos());
                        default -> hidden.tanh();
                    }));
        }
    }
}
