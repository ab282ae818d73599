package dev.mezzo.models.internal.unet;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What a config of {@code UNet2DModel} or {@code UNet2DConditionModel} says, with diffusers' defaults.
 *
 * @param json the config as it is saved
 * @param down the blocks from the largest images to the smallest
 * @param up the blocks from the smallest images to the largest
 * @param context the width of what a conditional model attends to
 */
public record UNetConfig(
        ObjectNode json,
        Size in,
        Size out,
        boolean centersInput,
        Time time,
        List<Level> down,
        @Nullable Level middle,
        List<Level> up,
        Resnets resnets,
        int downsamplePadding,
        @Nullable Size context,
        boolean linearProjection) {
    /** The groups of a {@linkplain #small small} model's norms. */
    public static final int SMALL_GROUPS = 8;

    public static final int MAX_LEVELS = 16;

    private static final int MAX_LAYERS = 64;
    private static final String PLAIN = "UNet2DModel";
    private static final String CONDITIONAL = "UNet2DConditionModel";
    private static final String WIDTHS = "block_out_channels";
    private static final String HEADS = "attention_head_dim";
    private static final String GROUPS = "norm_num_groups";

    /** The embedding of timesteps. */
    record Time(Size width, boolean cosineFirst, double frequencyShift) {}

    /** What all residual blocks share. */
    record Resnets(int groups, double epsilon, double dropout, boolean scaleShift) {}

    /**
     * A down, middle or up block.
     *
     * @param layers its number of residual blocks
     * @param heads those of its attention, or 0 if it has none
     * @param depth the number of blocks in each transformer of a conditional model
     * @param attentionGroups those of the norm before its attention, or 0 if there is none
     * @param divisor what its residual sums are divided by
     */
    record Level(Size width, int layers, int heads, int depth, int attentionGroups, double divisor) {}

    /** Returns a {@code UNet2DModel} with one layer in each block, and one head of attention in the middle. */
    public static UNetConfig small(int in, int out, List<Integer> widths) {
        ObjectNode json = JsonNodeFactory.instance
                .objectNode()
                .put("_class_name", PLAIN)
                .put("in_channels", in)
                .put("out_channels", out)
                .put("layers_per_block", 1)
                .put(GROUPS, SMALL_GROUPS)
                .putNull(HEADS);
        List<Level> down = new ArrayList<>();
        List<Level> up = new ArrayList<>();
        for (int width : widths) {
            json.withArray(WIDTHS).add(width);
            json.withArray("down_block_types").add("DownBlock2D");
            json.withArray("up_block_types").add("UpBlock2D");
            down.add(new Level(new Size(width, WIDTHS), 1, 0, 0, 0, 1));
            up.addFirst(new Level(new Size(width, WIDTHS), 2, 0, 0, 0, 1));
        }
        return new UNetConfig(
                json,
                new Size(in, "in_channels"),
                new Size(out, "out_channels"),
                false,
                new Time(down.getFirst().width().times(4), true, 0),
                down,
                new Level(down.getLast().width(), 2, 1, 0, SMALL_GROUPS, 1),
                up,
                new Resnets(SMALL_GROUPS, 1e-5, 0, false),
                1,
                null,
                false);
    }

    public static UNetConfig of(Config config) throws IOException {
        Field kind = config.get("_class_name");
        boolean conditional = Config.choose(kind, kind.text(), Map.of(PLAIN, false, CONDITIONAL, true));
        UNetFields.check(config);
        if (isNull(config, GROUPS)) {
            throw config.get(GROUPS).mismatch("at least 1");
        }
        Resnets resnets = new Resnets(
                (int) config.size(GROUPS, 32).value(),
                config.positive("norm_eps", 1e-5),
                config.fraction("dropout", 0),
                config.choice("resnet_time_scale_shift", "default", Map.of("default", false, "scale_shift", true)));
        Levels levels = new Levels(config, conditional, resnets);
        Field padding = config.get("downsample_padding");
        return new UNetConfig(
                (ObjectNode) config.root().copy(),
                config.size("in_channels", conditional ? 4 : 3),
                config.size("out_channels", conditional ? 4 : 3),
                config.flag("center_input_sample", false),
                time(config, levels.widths.getFirst()),
                levels.down(),
                levels.middle(),
                levels.up(),
                resnets,
                padding.isPresent() ? padding.integer(1) : 1,
                conditional ? config.size("cross_attention_dim", 1280) : null,
                config.flag("use_linear_projection", false));
    }

    private static Time time(Config config, Size firstWidth) throws IOException {
        Field field = config.get("freq_shift");
        double shift = field.isPresent() ? field.number() : 0;
        long frequencies = firstWidth.value() / 2;
        if (!(shift >= 0 && shift < frequencies)) {
            throw field.mismatch("at least 0, and below half of the first of " + WIDTHS);
        }
        return new Time(
                config.size("time_embedding_dim", firstWidth.times(4)), config.flag("flip_sin_to_cos", true), shift);
    }

    /** For a few fields, diffusers tells null from the default. */
    private static boolean isNull(Config config, String name) {
        return config.get(name).copy().isNull();
    }

    /** Reads the fields that have a value for each size of image. */
    private static final class Levels {
        private final Config config;
        private final boolean conditional;
        private final Resnets resnets;
        private final List<Size> widths = new ArrayList<>();

        Levels(Config config, boolean conditional, Resnets resnets) throws IOException {
            this.config = config;
            this.conditional = conditional;
            this.resnets = resnets;
            for (Field field : config.get(WIDTHS).list(1, MAX_LEVELS)) {
                Size width = new Size(count(field, Config.MAX_SIZE), "%s[%d]".formatted(WIDTHS, widths.size()));
                var _ = config.quotient(width, new Size(resnets.groups(), GROUPS));
                widths.add(width);
            }
        }

        List<Level> down() throws IOException {
            return blocks(config.get("down_block_types").list(widths.size(), widths.size()), "DownBlock2D", 0);
        }

        List<Level> up() throws IOException {
            List<Field> types = config.get("up_block_types").list(widths.size(), widths.size());
            return blocks(types.reversed(), "UpBlock2D", 1).reversed();
        }

        private List<Level> blocks(List<Field> types, String plainType, int moreLayers) throws IOException {
            Map<String, Boolean> attends =
                    Map.of(plainType, false, (conditional ? "CrossAttn" : "Attn") + plainType, true);
            List<Level> blocks = new ArrayList<>();
            for (int i = 0; i < types.size(); i++) {
                blocks.add(new Level(
                        widths.get(i),
                        at(i, "layers_per_block", 2, MAX_LAYERS) + moreLayers,
                        Config.choose(types.get(i), types.get(i).text(), attends) ? heads(i) : 0,
                        at(i, "transformer_layers_per_block", 1, MAX_LAYERS),
                        resnets.groups(),
                        1));
            }
            return Collections.unmodifiableList(blocks);
        }

        @Nullable
        Level middle() throws IOException {
            if (isNull(config, "mid_block_type")) {
                return null;
            }
            String type = conditional ? "UNetMidBlock2DCrossAttn" : "UNetMidBlock2D";
            var _ = config.choice("mid_block_type", type, Map.of(type, true));
            int last = widths.size() - 1;
            long groups = conditional || !resnets.scaleShift() ? resnets.groups() : 0;
            if (!conditional && config.get("attn_norm_num_groups").isPresent()) {
                Size own = config.size("attn_norm_num_groups");
                var _ = config.quotient(widths.getLast(), own);
                groups = own.value();
            }
            return new Level(
                    widths.getLast(),
                    2,
                    conditional || config.flag("add_attention", true) ? heads(last) : 0,
                    at(last, "transformer_layers_per_block", 1, MAX_LAYERS),
                    (int) groups,
                    config.positive("mid_block_scale_factor", 1));
        }

        /** Despite its name, a conditional model's field counts the heads. */
        private int heads(int level) throws IOException {
            if (!conditional && isNull(config, HEADS)) {
                return 1;
            }
            Size stated = new Size(at(level, HEADS, 8, Config.MAX_SIZE), HEADS);
            Size quotient = config.quotient(widths.get(level), stated);
            return (int) (conditional ? stated : quotient).value();
        }

        /** Reads a field that is one number, or a list with one for each level. */
        private int at(int level, String name, int absent, int most) throws IOException {
            Field field = config.get(name);
            if (!field.isPresent()) {
                return absent;
            }
            return count(
                    field.isList() ? field.list(widths.size(), widths.size()).get(level) : field, most);
        }

        private static int count(Field field, int most) throws IOException {
            if (field.integer(most) == 0) {
                throw field.mismatch("at least 1");
            }
            return field.integer(most);
        }
    }
}
