package dev.mezzo.nn;

/** The settings of an {@link LSTM} or a {@link GRU}. Immutable. */
public final class RecurrentOptions {
    /** One layer with biases, in one direction, without dropout. */
    public static final RecurrentOptions DEFAULT = new RecurrentOptions(1, false, 0, true);

    private static final int MAX_LAYERS = 1024;

    final int layers;
    final boolean bidirectional;
    final double dropout;
    final boolean hasBias;

    private RecurrentOptions(int layers, boolean bidirectional, double dropout, boolean hasBias) {
        this.layers = layers;
        this.bidirectional = bidirectional;
        this.dropout = dropout;
        this.hasBias = hasBias;
    }

    /** Stacks layers, each of which reads the outputs of the one before: PyTorch's {@code num_layers}. */
    public RecurrentOptions withLayers(int layers) {
        if (layers < 1 || layers > MAX_LAYERS) {
            throw new IllegalArgumentException(
                    "withLayers: cannot stack %d layers; pass from 1 to %d".formatted(layers, MAX_LAYERS));
        }
        return new RecurrentOptions(layers, bidirectional, dropout, hasBias);
    }

    /** Also reads each sequence from its end, with parameters of its own, which doubles the width of the outputs. */
    public RecurrentOptions withBidirectional(boolean bidirectional) {
        return new RecurrentOptions(layers, bidirectional, dropout, hasBias);
    }

    /** In training mode, drops out the outputs of each layer but the last. */
    public RecurrentOptions withDropout(double probability) {
        return new RecurrentOptions(
                layers, bidirectional, Dropout.requireProbability("withDropout", probability), hasBias);
    }

    /** Sets whether the gates have biases. */
    public RecurrentOptions withBias(boolean hasBias) {
        return new RecurrentOptions(layers, bidirectional, dropout, hasBias);
    }
}
