package dev.mezzo.cli.input;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import java.text.Normalizer;
import java.util.List;
import java.util.Locale;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * Texts, each with the label at its index.
 *
 * @param seconds the other text of each pair, or none at all
 */
public record LabelledTexts(List<String> texts, List<String> seconds, List<String> labels) {
    public LabelledTexts(List<String> texts, List<String> labels) {
        this(texts, List.of(), labels);
    }

    public int size() {
        return texts.size();
    }

    /** Returns how many texts have each label. */
    public SortedMap<String, Long> counts() {
        return labels.stream().collect(groupingBy(label -> label, TreeMap::new, counting()));
    }

    /** Returns the groups of labels that differ only in letter case or width, spacing, or a final period. */
    public List<List<String>> lookalikes() {
        return counts().keySet().stream()
                .collect(groupingBy(
                        label -> Normalizer.normalize(label, Normalizer.Form.NFKC)
                                .toLowerCase(Locale.ROOT)
                                .replaceAll("[\\s_]|(?<=.)-|\\.0*$", ""),
                        TreeMap::new,
                        Collectors.toList()))
                .values()
                .stream()
                .filter(group -> group.size() > 1)
                .toList();
    }

    /** Returns nine tenths of them and then the rest, chosen alike in every run. */
    public List<LabelledTexts> split() {
        return List.of(
                new LabelledTexts(HeldOut.rest(texts), HeldOut.rest(seconds), HeldOut.rest(labels)),
                new LabelledTexts(HeldOut.tenth(texts), HeldOut.tenth(seconds), HeldOut.tenth(labels)));
    }
}
