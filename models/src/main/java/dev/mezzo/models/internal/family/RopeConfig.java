package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.FolderFields;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Rotary;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.Map;
import java.util.function.IntToDoubleFunction;

/** The settings of rotary position embedding: "rope_parameters", or the older "rope_theta" and "rope_scaling". */
final class RopeConfig {
    private static final int MAX_HEAD_WIDTH = 8192;

    private enum RopeType {
        DEFAULT,
        LINEAR,
        DYNAMIC,
        LLAMA3,
        YARN
    }

    private final Config config;
    private final Config parameters;
    private final Size positions;
    private final int pairs;
    private final double base;

    /** The field in which an older config has the base of the frequencies, and the value if it has none. */
    record Base(String field, double usual) {}

    /** Reads the settings of a family whose blocks all have the same. */
    static Rotary of(Config config, Size headWidth, Size positions) throws IOException {
        return new RopeConfig(
                        config,
                        config.get("rope_parameters"),
                        new Base("rope_theta", 10_000),
                        true,
                        headWidth,
                        positions)
                .rotary();
    }

    /**
     * Reads the settings for one of the {@link LayerTypes}.
     *
     * @param scaled whether "rope_scaling" applies to it
     */
    static Rotary ofLayers(Config config, String type, Base base, boolean scaled, Size headWidth, Size positions)
            throws IOException {
        Field byType = config.get("rope_parameters");
        for (String name : byType.namesOrNone()) {
            Config.choose(byType, name, Map.of(LayerTypes.FULL, true, LayerTypes.SLIDING, true));
        }
        return new RopeConfig(config, byType.get(type), base, scaled, headWidth, positions).rotary();
    }

    private RopeConfig(Config config, Field newer, Base olderBase, boolean scaled, Size headWidth, Size positions)
            throws IOException {
        if (headWidth.value() % 2 != 0 || headWidth.value() > MAX_HEAD_WIDTH) {
            throw config.root()
                    .refusal("%s is %d, but rotary embedding needs an even width up to %d"
                            .formatted(headWidth.source(), headWidth.value(), MAX_HEAD_WIDTH));
        }
        Field older = config.get("rope_scaling");
        this.config = config;
        this.parameters = FolderFields.check(
                "rope_parameters", new Config(scaled && !older.namesOrNone().isEmpty() ? older : newer));
        this.positions = positions;
        this.pairs = (int) headWidth.value() / 2;
        this.base = parameters.get("rope_theta").isPresent()
                ? atLeastOne(parameters, "rope_theta", 0)
                : atLeastOne(config, olderBase.field, olderBase.usual);
    }

    private Rotary rotary() throws IOException {
        Map<String, RopeType> types = Map.of(
                "default", RopeType.DEFAULT,
                "linear", RopeType.LINEAR,
                "dynamic", RopeType.DYNAMIC,
                "llama3", RopeType.LLAMA3,
                "yarn", RopeType.YARN);
        return switch (parameters.choice(
                parameters.get("rope_type").isPresent() ? "rope_type" : "type", "default", types)) {
            case DEFAULT -> new Rotary(frequencies(1, _ -> 0), 1, Long.MAX_VALUE);
            case LINEAR -> new Rotary(frequencies(factor(), _ -> 1), 1, Long.MAX_VALUE);
            // Dynamic scaling changes nothing until a text outgrows the model's positions.
            case DYNAMIC -> new Rotary(frequencies(1, _ -> 0), 1, positions.value());
            case LLAMA3 -> llama3();
            case YARN -> yarn();
        };
    }

    /** Rounded where transformers rounds, since a late position multiplies the difference. */
    private float unscaled(int pair) {
        return 1 / (float) StrictMath.pow(base, (float) pair / (float) pairs);
    }

    /** Slows each pair by a factor, fully where {@code share} gives it 1, and not at all where 0. */
    private float[] frequencies(double factor, IntToDoubleFunction share) {
        float[] frequencies = new float[pairs];
        for (int pair = 0; pair < pairs; pair++) {
            double slowed = Math.clamp(share.applyAsDouble(pair), 0, 1);
            frequencies[pair] = (float) (unscaled(pair) * (1 - slowed) + unscaled(pair) * slowed / factor);
        }
        return frequencies;
    }

    /** Slows the pairs that turn little within the original context, keeps those that turn often, and blends the rest. */
    private Rotary llama3() throws IOException {
        double few = parameters.positive("low_freq_factor");
        double many = parameters.positive("high_freq_factor");
        double context = originalContext();
        if (many < few) {
            throw parameters.get("high_freq_factor").mismatch("at least low_freq_factor");
        }
        IntToDoubleFunction share = pair -> {
            double turns = unscaled(pair) * context / (2 * Math.PI);
            return turns >= many ? 0 : (many - turns) / (many - few);
        };
        return new Rotary(frequencies(factor(), share), 1, Long.MAX_VALUE);
    }

    /** As {@link #llama3}, but it blends by the pair's index, and it lengthens the queries and keys. */
    private Rotary yarn() throws IOException {
        double factor = atLeastOne(parameters, "factor", (double) positions.value() / originalContext());
        boolean whole = parameters.flag("truncate", true);
        double fast = pairThatTurns(parameters.positive("beta_fast", 32));
        double slow = pairThatTurns(parameters.positive("beta_slow", 1));
        double first = Math.max(whole ? Math.floor(fast) : fast, 0);
        double last = Math.min(whole ? Math.ceil(slow) : slow, 2 * pairs - 1);
        double growth = 0.1 * StrictMath.log(factor);
        double own = parameters.positive("mscale", 1);
        double overall = parameters.positive("mscale_all_dim", 1);
        double length = parameters.get("mscale").isPresent()
                        && parameters.get("mscale_all_dim").isPresent()
                ? (1 + own * growth) / (1 + overall * growth)
                : 1 + growth;
        return new Rotary(
                frequencies(factor, pair -> (pair - first) / (last == first ? 0.001 : last - first)),
                parameters.positive("attention_factor", length),
                Long.MAX_VALUE);
    }

    /** Returns the index of the pair that turns so often within the original context. */
    private double pairThatTurns(double turns) throws IOException {
        return pairs
                * StrictMath.log(originalContext() / (2 * Math.PI * turns))
                / StrictMath.log(Math.max(base, Math.nextUp(1.0)));
    }

    private double originalContext() throws IOException {
        String name = "original_max_position_embeddings";
        return (double) config.size(name, parameters.size(name, positions)).value();
    }

    private double factor() throws IOException {
        return atLeastOne(parameters, "factor", 0);
    }

    private static double atLeastOne(Config config, String name, double absent) throws IOException {
        if (config.positive(name, absent) < 1) {
            throw config.get(name).mismatch("at least 1");
        }
        return config.positive(name, absent);
    }
}
