package dev.mezzo.cli.pretrained;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** Texts, each with the label at its index. */
record LabelledTexts(List<String> texts, List<String> labels) {
    int size() {
        return texts.size();
    }

    /** Returns nine tenths of them and then the rest, chosen alike in every run. */
    List<LabelledTexts> split() {
        List<Integer> order = new ArrayList<>(IntStream.range(0, size()).boxed().toList());
        Collections.shuffle(order, new Random(0));
        int held = Math.ceilDiv(size(), 10);
        return List.of(chosen(order.subList(held, size())), chosen(order.subList(0, held)));
    }

    private LabelledTexts chosen(List<Integer> rows) {
        return new LabelledTexts(
                rows.stream().map(texts::get).toList(),
                rows.stream().map(labels::get).toList());
    }
}
