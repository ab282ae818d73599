package dev.mezzo.cli.input;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;

/** Sets a tenth of some examples aside. They are at the same places in every run, and in every list of one size. */
public final class HeldOut {
    private HeldOut() {}

    public static <T> List<T> tenth(List<T> examples) {
        return shuffled(examples).subList(0, Math.ceilDiv(examples.size(), 10));
    }

    public static <T> List<T> rest(List<T> examples) {
        return shuffled(examples).subList(Math.ceilDiv(examples.size(), 10), examples.size());
    }

    private static <T> List<T> shuffled(List<T> examples) {
        List<T> copy = new ArrayList<>(examples);
        Collections.shuffle(copy, new Random(0));
        return copy;
    }
}
