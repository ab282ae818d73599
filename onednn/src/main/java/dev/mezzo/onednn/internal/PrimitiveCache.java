package dev.mezzo.onednn.internal;

import dev.mezzo.kernels.internal.simd.Platform;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.SequencedMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The primitives that no thread is using. One in use is out of the cache, so it cannot be destroyed meanwhile. */
final class PrimitiveCache {
    static final PrimitiveCache SHARED = new PrimitiveCache();

    /** The most jobs that are remembered. The code for one takes about a megabyte. */
    private static final int LIMIT = 256;

    /** The least recently used come first. */
    private final SequencedMap<Record, Deque<Primitive>> idle = new LinkedHashMap<>();

    private PrimitiveCache() {
        // Through the library's own cache, all threads' primitives for one job share their code.
        Dnnl.call("dnnl_set_primitive_cache_capacity", LIMIT);
        Platform.alsoTrim(this::clear);
    }

    private synchronized void clear() {
        idle.values().forEach(same -> same.forEach(Primitive::close));
        idle.clear();
        Dnnl.call("dnnl_set_primitive_cache_capacity", 0);
        Dnnl.call("dnnl_set_primitive_cache_capacity", LIMIT);
    }

    Primitive take(Record job, Consumer<Primitive.Builder> steps) {
        Primitive cached = poll(job);
        return cached == null ? Primitive.of(steps) : cached;
    }

    private synchronized @Nullable Primitive poll(Record job) {
        Deque<Primitive> same = idle.get(job);
        return same == null ? null : same.pollLast();
    }

    synchronized void giveBack(Record job, Primitive primitive) {
        Deque<Primitive> same = idle.computeIfAbsent(job, _ -> new ArrayDeque<>());
        same.addLast(primitive);
        idle.putLast(job, same);
        if (idle.size() > LIMIT) {
            idle.pollFirstEntry().getValue().forEach(Primitive::close);
        }
    }
}
