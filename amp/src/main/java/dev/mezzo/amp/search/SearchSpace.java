package dev.mezzo.amp.search;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The choices of a model: what a mix of them saves, and the policy that stands for it. */
final class SearchSpace {
    final List<PrecisionChoice> choices;
    final CostSurvey survey;
    final long bytes;
    private final double multiplyAdds;

    SearchSpace(CostSurvey survey, SearchOptions options) {
        this.survey = survey;
        this.choices = survey.choices(options);
        this.bytes = survey.bytes();
        this.multiplyAdds = saving(lowest(DType.F32), PrecisionChoice.Product.class);
    }

    Assignment wide(DType precision) {
        return new Assignment(precision, Collections.nCopies(choices.size(), 0), Set.of());
    }

    private Assignment lowest(DType precision) {
        return new Assignment(
                precision, choices.stream().map(PrecisionChoice::lowest).toList(), Set.of());
    }

    private double saving(Assignment mix, Class<? extends PrecisionChoice> kind) {
        return IntStream.range(0, choices.size())
                .filter(i -> kind.isInstance(choices.get(i)))
                .mapToDouble(i -> choices.get(i).saving(mix.levels().get(i)))
                .sum();
    }

    double lowShare(Assignment mix) {
        return multiplyAdds == 0 ? 0 : saving(mix, PrecisionChoice.Product.class) / multiplyAdds;
    }

    long bytes(Assignment mix) {
        return bytes - Math.round(saving(mix, PrecisionChoice.Weight.class));
    }

    /** Returns a share of the model's multiply-adds or of its bytes, which count alike. */
    double gain(int choice, int level) {
        return choices.get(choice).saving(level)
                / (choices.get(choice) instanceof PrecisionChoice.Product ? multiplyAdds : (double) bytes);
    }

    double gain(Assignment mix) {
        return IntStream.range(0, choices.size())
                .mapToDouble(i -> gain(i, mix.levels().get(i)))
                .sum();
    }

    /** Without a low product, the precision and the pins make no difference. */
    Assignment plain(Assignment mix) {
        return lowShare(mix) == 0 ? new Assignment(DType.F32, mix.levels(), Set.of()) : mix;
    }

    /** Returns the operations that need a rule to stay wide. */
    private Set<OperationSite> wideSites(Assignment mix) {
        Set<OperationSite> wide = new LinkedHashSet<>(mix.pinned());
        for (int i = 0; i < choices.size() && mix.precision() != DType.F32; i++) {
            if (choices.get(i) instanceof PrecisionChoice.Product product
                    && mix.levels().get(i) == 0) {
                wide.add(product.site());
            }
        }
        return wide;
    }

    Policy policy(Assignment mix) {
        Set<OperationSite> wide = wideSites(mix);
        Map<String, Optional<ScaledFormat>> formats = new LinkedHashMap<>();
        survey.weights.forEach(weight -> weight.layers().keySet().forEach(path -> formats.put(path, Optional.empty())));
        for (int i = 0; i < choices.size(); i++) {
            int level = mix.levels().get(i);
            if (choices.get(i) instanceof PrecisionChoice.Weight weight) {
                weight.wide().layers().keySet().forEach(path -> formats.put(path, weight.format(level)));
            }
        }
        Policy policy = Policy.standard().withPrecision(mix.precision());
        Map<OperationInfo, Map<String, Optional<OperationSite>>> byOperation = new LinkedHashMap<>();
        if (mix.precision() != DType.F32) {
            survey.multiplyAdds
                    .keySet()
                    .forEach(site -> byOperation
                            .computeIfAbsent(site.operation(), _ -> new LinkedHashMap<>())
                            .put(
                                    site.layer(),
                                    Optional.of(new OperationSite(site.operation(), ""))
                                            .filter(_ -> wide.contains(site))));
        }
        for (Map<String, Optional<OperationSite>> layers : byOperation.values()) {
            for (Map.Entry<String, OperationSite> line : shortened(layers).entrySet()) {
                policy = line.getValue().keptWide(policy, line.getKey());
            }
        }
        for (Map.Entry<String, ScaledFormat> line : shortened(formats).entrySet()) {
            policy = policy.withWeights(line.getValue(), line.getKey());
        }
        return policy;
    }

    /** Returns paths for the layers that have a value, which take in no other. Numbered layers that all agree share one. */
    private static <T> Map<String, T> shortened(Map<String, Optional<T>> values) {
        UnaryOperator<String> starred = layer -> layer.replaceAll("(?<![^.])\\d+(?![^.])", "*");
        Map<String, List<String>> alike = values.keySet().stream().collect(Collectors.groupingBy(starred));
        Set<String> families = alike.keySet();
        Map<String, T> paths = new LinkedHashMap<>();
        values.forEach((layer, value) -> value.ifPresent(present -> {
            String family = starred.apply(layer);
            List<String> members = alike.getOrDefault(family, List.of());
            // A star would also match a name that is no number.
            Pattern matched = Pattern.compile(Pattern.quote(family).replace("*", "\\E[^.]*\\Q"));
            boolean shared = members.size() > 1
                    && members.stream().allMatch(member -> value.equals(values.get(member)))
                    && families.stream().filter(matched.asMatchPredicate()).count() == 1;
            boolean hasChildren = layer.isEmpty()
                    || families.stream().anyMatch(other -> {
                        Matcher start = matched.matcher(other);
                        return start.lookingAt() && other.startsWith(".", start.end());
                    });
            paths.put((shared ? family : layer) + (hasChildren ? "." : ""), present);
        }));
        return paths;
    }

    /** Runs code with the model as a mix has it. */
    <T> T under(Assignment mix, Supplier<T> code) {
        List<Layers.Attachment> hooks = new ArrayList<>();
        Policy policy = Policy.standard();
        for (OperationSite site : wideSites(mix)) {
            policy = site.keptWide(policy, site.layer() + ".");
        }
        try {
            for (int i = 0; i < choices.size(); i++) {
                int level = mix.levels().get(i);
                if (choices.get(i) instanceof PrecisionChoice.Weight weight && level > 0) {
                    hooks.addAll(weight.wide().substitute(weight.forms().get(level - 1)));
                }
            }
            try (var _ = Autocast.to(mix.precision(), policy)) {
                return code.get();
            }
        } finally {
            hooks.forEach(Layers.Attachment::close);
        }
    }
}
