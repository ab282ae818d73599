package dev.mezzo.models.internal.unet;

import com.fasterxml.jackson.databind.JsonNode;
import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.StreamSupport;

/** Every field of a UNet's config. It is applied, changes nothing, or is refused by name. */
final class UNetFields {
    private static final Set<String> APPLIED = words("""
            in_channels out_channels center_input_sample time_embedding_dim freq_shift flip_sin_to_cos
            down_block_types mid_block_type up_block_types block_out_channels layers_per_block mid_block_scale_factor
            downsample_padding dropout attention_head_dim norm_num_groups norm_eps resnet_time_scale_shift
            add_attention attn_norm_num_groups cross_attention_dim transformer_layers_per_block use_linear_projection
            """);

    /**
     * Attention's scores are always f32, so there is nothing to upcast. The rest are for pipelines, or reach only blocks
     * and embeddings that are refused.
     */
    private static final Set<String> HARMLESS = words("""
            upcast_attention sample_size num_train_timesteps addition_time_embed_dim addition_embed_type_num_heads
            projection_class_embeddings_input_dim resnet_skip_time_act resnet_out_scale_factor
            mid_block_only_cross_attention cross_attention_norm
            """);

    /** The values that Mezzo has, of which the first is diffusers' default. Any field not named here must be off. */
    private static final Map<String, List<String>> FIXED = Map.of(
            "act_fn", List.of("silu", "swish"),
            "time_embedding_type", List.of("positional"),
            "downsample_type", List.of("conv"),
            "upsample_type", List.of("conv"),
            "attention_type", List.of("default"),
            "conv_in_kernel", List.of("3"),
            "conv_out_kernel", List.of("3"));

    private UNetFields() {}

    private static Set<String> words(String text) {
        return Set.of(text.strip().split("\\s+", -1));
    }

    static void check(Config config) throws IOException {
        for (String name : config.root().names()) {
            Field field = config.get(name);
            List<String> allowed = FIXED.get(name);
            if (allowed != null) {
                if (!allowed.contains(field.copy().asText())) {
                    throw unsupported(field, String.join(" and ", allowed));
                }
            } else if (!name.startsWith("_")
                    && !APPLIED.contains(name)
                    && !HARMLESS.contains(name)
                    && !isOff(field.copy())) {
                throw unsupported(field, "only UNets in which this is null or false");
            }
        }
    }

    private static boolean isOff(JsonNode value) {
        return value.isArray()
                ? StreamSupport.stream(value.spliterator(), false).allMatch(UNetFields::isOff)
                : value.isNull() || (value.isBoolean() && !value.booleanValue());
    }

    private static IOException unsupported(Field field, String supported) {
        JsonNode value = field.copy();
        return field.refusal("%s is not supported; Mezzo has %s"
                .formatted(Field.quote(value.isTextual() ? value.asText() : value.toString()), supported));
    }
}
