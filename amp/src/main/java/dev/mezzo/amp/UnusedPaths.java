package dev.mezzo.amp;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Watches an autocast scope, and those in it that have its policy, for paths that match none of the layers that run. */
final class UnusedPaths {
    private static final int MOST_WARNINGS = 100;

    /** A loop opens a scope at each step, and is told once. */
    private static final Set<LayerPattern> REPORTED = ConcurrentHashMap.newKeySet();

    /** A recomputed block may run again on another thread. */
    private final Set<LayerPattern> waiting = ConcurrentHashMap.newKeySet();

    private volatile String latest = "";
    private volatile boolean sawLayer;

    UnusedPaths(Policy policy) {
        policy.content.autocastPaths().filter(path -> !path.text().equals(".")).forEach(waiting::add);
    }

    void noteRunning(String layer) {
        if (!waiting.isEmpty() && !layer.equals(latest)) {
            latest = layer;
            sawLayer = true;
            waiting.removeIf(path -> path.coversRunning(layer));
        }
    }

    void report() {
        for (LayerPattern path : waiting) {
            if (sawLayer && REPORTED.size() < MOST_WARNINGS && REPORTED.add(path)) {
                System.getLogger("dev.mezzo")
                        .log(
                                System.Logger.Level.WARNING,
                                "the policy names ''{0}'', which matches no layer that ran in its autocast scope; check it with policy.applyTo(model)",
                                path.text());
            }
        }
    }
}
