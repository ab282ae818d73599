package dev.mezzo.spark.internal;

import dev.mezzo.kernels.Threads;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.SequencedMap;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/** The models that this executor has loaded. The most recently used stay, and the others are freed once no task uses them. */
public final class ModelCache {
    private static final int MAX_KEYS = 4;

    /** In the order of their last use. */
    private static final SequencedMap<Object, List<Entry>> BY_KEY = new LinkedHashMap<>(16, 0.75f, true);

    private ModelCache() {}

    private static final class Entry {
        int users;

        @Nullable
        Object model;

        Runnable free = () -> {};

        /** Tasks that start together wait for the first to load the model, and hold up no task with another model. */
        @SuppressWarnings("unchecked") // A key always has the same type of model.
        synchronized <M> M get(Callable<M> loader, Consumer<M> freeing) throws Exception {
            if (model == null) {
                M loaded = loader.call();
                model = loaded;
                free = () -> freeing.accept(loaded);
                return loaded;
            }
            return (M) model;
        }
    }

    /**
     * Returns a key's model for the length of the running task, and limits Mezzo's threads to that task's cores. Call it
     * outside any memory scope, which would free the tensors that a model has not registered.
     *
     * @param shared whether tasks may use one model at the same time; if not, each gets its own
     */
    public static <M> M borrow(Object key, boolean shared, Callable<M> loader, Consumer<M> free) {
        TaskContext task = TaskContext.get();
        @SuppressWarnings("deprecation") // Spark 4.2 lacks what replaces it.
        int cores = Math.max(task.cpus(), 1);
        if (Threads.count() != cores) {
            Threads.setCount(cores);
        }
        Entry entry = enter(key, shared);
        task.addTaskCompletionListener((TaskCompletionListener) _ -> leave(entry));
        try {
            return entry.get(loader, free);
        } catch (RuntimeException e) {
            throw e;
        } catch (Exception e) {
            throw new IllegalStateException("an executor cannot load the model: " + e, e);
        }
    }

    private static synchronized Entry enter(Object key, boolean shared) {
        List<Entry> entries = BY_KEY.computeIfAbsent(key, _ -> new ArrayList<>());
        Entry found = entries.stream()
                .filter(entry -> shared || entry.users == 0)
                .findFirst()
                .orElseGet(() -> {
                    entries.add(new Entry());
                    return entries.getLast();
                });
        found.users++;
        BY_KEY.keySet().stream()
                .limit(Math.max(BY_KEY.size() - MAX_KEYS, 0))
                .toList()
                .forEach(ModelCache::evict);
        return found;
    }

    private static synchronized void leave(Entry entry) {
        entry.users--;
    }

    /** Frees a key's models, unless a task is using one. */
    public static synchronized void evict(Object key) {
        List<Entry> entries = BY_KEY.getOrDefault(key, List.of());
        if (entries.stream().allMatch(entry -> entry.users == 0)) {
            BY_KEY.remove(key);
            entries.forEach(entry -> entry.free.run());
        }
    }
}
