package dev.mezzo.amp.search;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.ScaledFormat;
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

/** The knobs of a model: what a mix of them saves, and the policy that stands for it. */
final class Board {
    final List<Knob> knobs;
    final Survey survey;
    final long bytes;
    private final double multiplyAdds;

    Board(Survey survey, Aim aim) {
        this.survey = survey;
        this.knobs = survey.knobs(aim);
        this.bytes = survey.bytes();
        this.multiplyAdds = saving(lowest(DType.F32), Knob.Product.class);
    }

    Mix wide(DType precision) {
        return new Mix(precision, Collections.nCopies(knobs.size(), 0), Set.of());
    }

    private Mix lowest(DType precision) {
        return new Mix(precision, knobs.stream().map(Knob::lowest).toList(), Set.of());
    }

    private double saving(Mix mix, Class<? extends Knob> kind) {
        return IntStream.range(0, knobs.size())
                .filter(i -> kind.isInstance(knobs.get(i)))
                .mapToDouble(i -> knobs.get(i).saving(mix.levels().get(i)))
                .sum();
    }

    double lowShare(Mix mix) {
        return multiplyAdds == 0 ? 0 : saving(mix, Knob.Product.class) / multiplyAdds;
    }

    long bytes(Mix mix) {
        return bytes - Math.round(saving(mix, Knob.Weight.class));
    }

    /** Returns a share of the model's multiply-adds or of its bytes, which count alike. */
    double gain(int knob, int level) {
        return knobs.get(knob).saving(level)
                / (knobs.get(knob) instanceof Knob.Product ? multiplyAdds : (double) bytes);
    }

    double gain(Mix mix) {
        return IntStream.range(0, knobs.size())
                .mapToDouble(i -> gain(i, mix.levels().get(i)))
                .sum();
    }

    /** Without a low product, the precision and the pins make no difference. */
    Mix plain(Mix mix) {
        return lowShare(mix) == 0 ? new Mix(DType.F32, mix.levels(), Set.of()) : mix;
    }

    /** Returns the operations that need a rule to stay wide. */
    private Set<Site> wideSites(Mix mix) {
        Set<Site> wide = new LinkedHashSet<>(mix.pinned());
        for (int i = 0; i < knobs.size() && mix.precision() != DType.F32; i++) {
            if (knobs.get(i) instanceof Knob.Product product && mix.levels().get(i) == 0) {
                wide.add(product.site());
            }
        }
        return wide;
    }

    Policy policy(Mix mix) {
        Set<Site> wide = wideSites(mix);
        Map<String, Optional<ScaledFormat>> formats = new LinkedHashMap<>();
        survey.weights.forEach(weight -> weight.layers().keySet().forEach(path -> formats.put(path, Optional.empty())));
        for (int i = 0; i < knobs.size(); i++) {
            int level = mix.levels().get(i);
            if (knobs.get(i) instanceof Knob.Weight weight) {
                weight.wide().layers().keySet().forEach(path -> formats.put(path, weight.format(level)));
            }
        }
        Policy policy = Policy.standard().withPrecision(mix.precision());
        Map<String, Map<String, Optional<Site>>> byOperation = new LinkedHashMap<>();
        if (mix.precision() != DType.F32) {
            survey.multiplyAdds
                    .keySet()
                    .forEach(site -> byOperation
                            .computeIfAbsent(site.label(), _ -> new LinkedHashMap<>())
                            .put(
                                    site.layer(),
                                    Optional.of(new Site(site.label(), "")).filter(_ -> wide.contains(site))));
        }
        for (Map<String, Optional<Site>> layers : byOperation.values()) {
            for (Map.Entry<String, Site> line : shortened(layers).entrySet()) {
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
    <T> T under(Mix mix, Supplier<T> code) {
        List<Layers.Attachment> hooks = new ArrayList<>();
        Policy policy = Policy.standard();
        for (Site site : wideSites(mix)) {
            policy = site.keptWide(policy, site.layer() + ".");
        }
        try {
            for (int i = 0; i < knobs.size(); i++) {
                int level = mix.levels().get(i);
                if (knobs.get(i) instanceof Knob.Weight weight && level > 0) {
                    hooks.addAll(weight.wide().standIn(weight.forms().get(level - 1)));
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
