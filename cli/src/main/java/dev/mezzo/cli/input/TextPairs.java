package dev.mezzo.cli.input;

import java.util.List;

/**
 * Texts, each of which matches the positive at its index.
 *
 * @param negatives one that each does not match, or none at all
 */
public record TextPairs(List<String> anchors, List<String> positives, List<String> negatives) {
    public int size() {
        return anchors.size();
    }

    /** Returns nine tenths of them and then the rest, chosen alike in every run. */
    public List<TextPairs> split() {
        return List.of(
                new TextPairs(HeldOut.rest(anchors), HeldOut.rest(positives), HeldOut.rest(negatives)),
                new TextPairs(HeldOut.tenth(anchors), HeldOut.tenth(positives), HeldOut.tenth(negatives)));
    }
}
