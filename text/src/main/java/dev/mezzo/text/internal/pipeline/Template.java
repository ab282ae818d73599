package dev.mezzo.text.internal.pipeline;

import java.util.Arrays;
import java.util.List;

/** Where the special tokens go around a text or a pair of texts. */
public final class Template {
    /** A stretch of a row, all of one type id. */
    sealed interface Slot {
        int typeId();
    }

    record Special(int id, int typeId) implements Slot {}

    /** The first text has index 0, and the second 1. */
    record Text(int index, int typeId) implements Slot {}

    private final List<Slot> slots;
    private final int specialCount;
    private final boolean truncatesLeft;
    private final boolean givesTypeIds;

    Template(List<Slot> slots, boolean truncatesLeft, boolean givesTypeIds) {
        this.truncatesLeft = truncatesLeft;
        this.givesTypeIds = givesTypeIds;
        this.slots = List.copyOf(slots);
        this.specialCount =
                (int) slots.stream().filter(Special.class::isInstance).count();
    }

    public int specialCount() {
        return specialCount;
    }

    /** Makes a row of at most {@code maxLength} ids, which is no less than {@link #specialCount}. */
    public Encoding fill(int maxLength, Tokens... texts) {
        int first = texts[0].size();
        int second = texts.length == 1 ? 0 : texts[1].size();
        int room = maxLength - specialCount;
        // The shorter text, or the first of two equal ones, keeps up to half of the room. The other gets the rest.
        int shorter = Math.min(Math.min(first, second), room / 2);
        int longer = Math.min(Math.max(first, second), room - shorter);
        int[] kept = first > second ? new int[] {longer, shorter} : new int[] {shorter, longer};

        long[] ids = new long[specialCount + shorter + longer];
        long[] typeIds = new long[ids.length];
        int[] starts = new int[ids.length];
        int[] ends = new int[ids.length];
        int[] sequenceIds = new int[ids.length];
        Arrays.fill(sequenceIds, -1);
        int length = 0;
        for (Slot slot : slots) {
            int start = length;
            switch (slot) {
                case Special special -> ids[length++] = special.id();
                case Text text -> {
                    Tokens source = texts[text.index()];
                    int from = truncatesLeft ? source.size() - kept[text.index()] : 0;
                    for (int i = 0; i < kept[text.index()]; i++) {
                        starts[length] = source.start(from + i);
                        ends[length] = source.end(from + i);
                        sequenceIds[length] = text.index();
                        ids[length++] = source.id(from + i);
                    }
                }
            }
            Arrays.fill(typeIds, start, length, givesTypeIds ? slot.typeId() : 0);
        }
        return new Encoding(ids, typeIds, starts, ends, sequenceIds, shorter + longer < first + second);
    }
}
