package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Rotary;
import dev.mezzo.text.internal.json.Field;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleUnaryOperator;

/** Reads how fast each pair of a head turns: from "rope_parameters", or from the older "rope_theta" and "rope_scaling". */
final class RotaryFrequencies {
    private static final int MAX_HEAD_WIDTH = 8192;

    private interface Scaling {
        DoubleUnaryOperator read(Config parameters) throws IOException;
    }

    private static final Map<String, Scaling> SCALINGS = Map.of(
            "default",
            _ -> DoubleUnaryOperator.identity(),
            "linear",
            RotaryFrequencies::linear,
            "llama3",
            RotaryFrequencies::llama3);

    private RotaryFrequencies() {}

    static Rotary read(Config config, Size headWidth) throws IOException {
        if (headWidth.value() % 2 != 0 || headWidth.value() > MAX_HEAD_WIDTH) {
            throw config.root()
                    .refusal("%s is %d, but rotary embedding needs an even width up to %d"
                            .formatted(headWidth.source(), headWidth.value(), MAX_HEAD_WIDTH));
        }
        Field field = config.get(config.get("rope_scaling").isPresent() ? "rope_scaling" : "rope_parameters");
        Config parameters = new Config(field.isPresent() ? field.object() : field);
        for (Config place : List.of(config, parameters)) {
            if (place.positive("partial_rotary_factor", 1) != 1) {
                throw place.get("partial_rotary_factor")
                        .refusal("only 1 is supported; use a model that turns its whole heads");
            }
        }
        Config baseHolder = parameters.get("rope_theta").isPresent() ? parameters : config;
        double base = baseHolder.positive("rope_theta", 10_000);
        if (base < 1) {
            throw baseHolder.get("rope_theta").mismatch("at least 1");
        }
        String typeField = parameters.get("rope_type").isPresent() ? "rope_type" : "type";
        DoubleUnaryOperator scaling =
                parameters.choice(typeField, "default", SCALINGS).read(parameters);
        float[] frequencies = new float[(int) headWidth.value() / 2];
        for (int i = 0; i < frequencies.length; i++) {
            // Rounded where transformers rounds, since a late position multiplies the difference.
            float exponent = (float) i / (float) frequencies.length;
            frequencies[i] = (float) scaling.applyAsDouble(1 / (float) StrictMath.pow(base, exponent));
        }
        return new Rotary(frequencies);
    }

    private static DoubleUnaryOperator linear(Config parameters) throws IOException {
        double factor = factor(parameters);
        return frequency -> frequency / factor;
    }

    /** Slows the pairs that turn little within the original context, keeps those that turn often, and blends the rest. */
    private static DoubleUnaryOperator llama3(Config parameters) throws IOException {
        double factor = factor(parameters);
        double few = parameters.positive("low_freq_factor");
        double many = parameters.positive("high_freq_factor");
        long context = parameters.size("original_max_position_embeddings").value();
        if (many < few) {
            throw parameters.get("high_freq_factor").mismatch("at least low_freq_factor");
        }
        return frequency -> {
            double turns = frequency * (double) context / (2 * Math.PI);
            double kept = turns >= many ? 1 : turns <= few ? 0 : (turns - few) / (many - few);
            return frequency * (kept + (1 - kept) / factor);
        };
    }

    private static double factor(Config parameters) throws IOException {
        if (parameters.positive("factor") < 1) {
            throw parameters.get("factor").mismatch("at least 1");
        }
        return parameters.positive("factor");
    }
}
