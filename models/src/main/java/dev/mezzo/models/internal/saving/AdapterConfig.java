package dev.mezzo.models.internal.saving;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.FolderFields;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/** PEFT's adapter_config.json. The stored tensors tell which layers have adapters, and this tells how much each weighs. */
final class AdapterConfig {
    private static final int MAX_KEYS = 2048;
    private static final int MAX_EXPRESSIONS = 32;

    /** With few repetitions, and none of a group, a match takes little time. */
    private static final Pattern SIMPLE = Pattern.compile("(?!.*\\)[*+])(?!(.*[*+(]){4})[\\w.\\\\^$*+()|\\[\\]-]*");

    private final Config config;
    private final List<Rule> ranks;
    private final List<Rule> alphas;
    private final Size rank;
    private final double alpha;
    private final boolean stabilised;
    private final double dropout;

    /** The value for the layers whose paths end in a match. */
    private record Rule(Pattern ending, Config parent, String key) {}

    AdapterConfig(Path file) throws IOException {
        config = ModelFolder.read(file);
        config.choice("peft_type", "", Map.of("LORA", true));
        FolderFields.check(ModelFolder.ADAPTER_CONFIG, config);
        Field start = config.get("init_lora_weights");
        if (start.isText() && !start.text().matches("gaussian|eva|orthogonal")) {
            throw start.refusal(
                    "%s is not supported, since it changes the model's own weights; in PEFT, save the adapter with path_initial_model_for_weight_conversion, or merge it"
                            .formatted(Field.quote(start.text())));
        }
        rank = config.size("r", 8);
        alpha = config.positive("lora_alpha", 8);
        stabilised = config.flag("use_rslora", false);
        dropout = config.fraction("lora_dropout", 0);
        ranks = rules(config.get("rank_pattern"));
        alphas = rules(config.get("alpha_pattern"));
    }

    private static List<Rule> rules(Field patterns) throws IOException {
        List<String> keys = patterns.namesOrNone();
        if (keys.size() > MAX_KEYS
                || keys.stream().filter(key -> !key.matches("\\^?[\\w.]*")).count() > MAX_EXPRESSIONS) {
            throw patterns.refusal(
                    "is over the limit of %d paths, of which %d may be regular expressions; merge the adapter in PEFT"
                            .formatted(MAX_KEYS, MAX_EXPRESSIONS));
        }
        List<Rule> rules = new ArrayList<>();
        for (String key : keys) {
            try {
                if (key.length() <= 200 && SIMPLE.matcher(key).matches()) {
                    rules.add(new Rule(Pattern.compile("(.*\\.)?(" + key + ")"), new Config(patterns), key));
                    continue;
                }
            } catch (PatternSyntaxException _) {
                // It is refused below, like any other that is not supported.
            }
            throw patterns.refusal(
                    "%s is not supported; use the end of a layer's path, or an expression with at most three of *, + and ()"
                            .formatted(Field.quote(key)));
        }
        return rules;
    }

    Field root() {
        return config.root();
    }

    double dropout() {
        return dropout;
    }

    /** Takes the path of a layer as PEFT has it. */
    Size rank(String path) throws IOException {
        for (Rule rule : ranks) {
            if (rule.ending.matcher(path).matches()) {
                return new Size(rule.parent.size(rule.key).value(), "rank_pattern");
            }
        }
        return rank;
    }

    double scale(String path) throws IOException {
        double size = (double) rank(path).value();
        return alpha(path) / (stabilised ? Math.sqrt(size) : size);
    }

    private double alpha(String path) throws IOException {
        for (Rule rule : alphas) {
            if (rule.ending.matcher(path).matches()) {
                return rule.parent.positive(rule.key);
            }
        }
        return alpha;
    }
}
