package dev.mezzo.nn;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Holds layers, named "0", "1" and so on, for its parent to call as it likes. It is PyTorch's {@code ModuleList}.
 *
 * @param <L> the type of the layers
 */
public final class LayerList<L extends Layer> extends MultiInputLayer implements Iterable<L> {
    private final List<L> added = new ArrayList<>();

    /** Starts empty. */
    public LayerList() {}

    /** Starts with the given layers. */
    public LayerList(List<? extends L> layers) {
        layers.forEach(this::add);
    }

    /** Adds a layer at the end, and returns it. */
    public L add(L layer) {
        added.add(child(Integer.toString(added.size()), layer));
        return layer;
    }

    /** Returns the number of layers. */
    public int size() {
        return added.size();
    }

    /** Returns a layer. If one of another class has replaced it, that is the old layer, whose {@code forward} leads to the new. */
    @SuppressWarnings("unchecked") // It has the class of an L.
    public L get(int index) {
        if (index < 0 || index >= added.size()) {
            throw new IndexOutOfBoundsException("LayerList: there is no layer %d among %d; use an index below size()"
                    .formatted(index, added.size()));
        }
        L original = added.get(index);
        Layer current = children.get(Integer.toString(index));
        return current != null && original.getClass().isInstance(current) ? (L) current : original;
    }

    @Override
    public Iterator<L> iterator() {
        return IntStream.range(0, size()).mapToObj(this::get).iterator();
    }
}
