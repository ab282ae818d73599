package dev.mezzo.spark.internal;

import dev.mezzo.kernels.Threads;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.SequencedMap;
import java.util.concurrent.Callable;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/**
 * The models that this executor has loaded, which outlive the task that loaded them. Those of the last few keys stay, and the
 * others are freed once no task uses them.
 */
public final class Residents {
    private static final int MOST_KEYS = 4;

    /** In the order of their last use. */
    private static final SequencedMap<Object, List<Resident>> BY_KEY = new LinkedHashMap<>(16, 0.75f, true);

    private Residents() {}

    /** Something that holds tensors. */
    public interface Loaded {
        void free();
    }

    private static final class Resident {
        int users;

        @Nullable
        Loaded value;

        /** Tasks that start together wait for the first to load it, and hold up no other model. */
        synchronized Loaded get(Callable<? extends Loaded> loader) throws Exception {
            if (value == null) {
                value = loader.call();
            }
            return value;
        }

        synchronized void free() {
            if (value != null) {
                value.free();
            }
        }
    }

    /**
     * Returns a key's value for the length of the running task, and keeps Mezzo to that task's cores. All tasks share the helper
     * threads, so together they too stay within the executor's.
     * Call it outside any memory scope, which would free the tensors that a model has not registered.
     *
     * @param shared whether tasks may use one value at the same time; if not, each gets its own
     */
    public static <V extends Loaded> V borrow(Object key, boolean shared, Class<V> type, Callable<V> loader)
            throws Exception {
        TaskContext task = TaskContext.get();
        int cores = Math.max(task.cpuAmount().intValue(), 1);
        if (Threads.count() != cores) {
            Threads.setCount(cores);
        }
        Resident resident = enter(key, shared);
        task.addTaskCompletionListener((TaskCompletionListener) _ -> leave(resident));
        return type.cast(resident.get(loader));
    }

    private static synchronized Resident enter(Object key, boolean shared) {
        List<Resident> alike = BY_KEY.computeIfAbsent(key, _ -> new ArrayList<>());
        Resident found = alike.stream()
                .filter(each -> shared || each.users == 0)
                .findFirst()
                .orElseGet(() -> {
                    alike.add(new Resident());
                    return alike.getLast();
                });
        found.users++;
        BY_KEY.keySet().stream()
                .limit(Math.max(BY_KEY.size() - MOST_KEYS, 0))
                .toList()
                .forEach(Residents::evict);
        return found;
    }

    private static synchronized void leave(Resident resident) {
        resident.users--;
    }

    /** Frees a key's values, unless a task is using one. */
    public static synchronized void evict(Object key) {
        List<Resident> alike = BY_KEY.getOrDefault(key, List.of());
        if (alike.stream().allMatch(resident -> resident.users == 0)) {
            BY_KEY.remove(key);
            alike.forEach(Resident::free);
        }
    }
}
