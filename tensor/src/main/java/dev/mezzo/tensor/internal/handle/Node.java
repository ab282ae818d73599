package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.internal.Clock;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.atomic.AtomicInteger;

/** A vertex of the autograd graph. Nodes are counted like storage, so a graph that nothing holds is freed at once. */
public abstract class Node {

    /** When this was made, which is later than every node that it depends on. */
    public final long time = Clock.tick();

    private final AtomicInteger holders = new AtomicInteger(1);

    public final boolean tryRetain() {
        return holders.getAndUpdate(count -> count > 0 ? count + 1 : 0) > 0;
    }

    public final void release() {
        if (holders.decrementAndGet() > 0) {
            return;
        }
        // A work list, since a graph can be far deeper than the stack.
        Deque<Node> released = new ArrayDeque<>();
        dispose(released);
        while (!released.isEmpty()) {
            Node node = released.pop();
            if (node.holders.decrementAndGet() == 0) {
                node.dispose(released);
            }
        }
    }

    /** Frees what this node holds, and lists the nodes that it held a count on. */
    protected abstract void dispose(Deque<Node> released);
}
