package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Recipe;
import dev.mezzo.core.internal.Storage;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A pointwise result that has not been stored. It holds a count on each input, so its values can be worked out at any
 * time and on any thread. Nobody may write to an input before {@link #beforeWrite}.
 */
final class Deferred implements Recipe {
    /** Guards which storage has which recipe. No kernel runs under it. */
    static final Object LOCK = new Object();

    /** A chain is cut at this many steps, which bounds its scratch memory and the depth of the stack. */
    static final int MOST_STEPS = 128;

    /** It is also cut when it keeps this many large tensors from being freed. */
    static final int MOST_SOURCES = 10;

    final Computation computation;
    final Elements[] inputs;

    /** Where the result belongs. */
    Elements result;

    /** How often this has been worked out without being stored. */
    int runs;

    private final Reference<Recipe> link = new WeakReference<>(this);

    /** The last survey that counted this step. */
    private @Nullable Survey surveyed;

    /** Takes over a count on each input, and becomes the recipe of the result. The caller holds the lock. */
    private Deferred(Computation computation, Elements[] inputs, Elements result) {
        this.computation = computation;
        this.inputs = inputs;
        this.result = result;
        for (Elements input : inputs) {
            input.storage().addReader(link);
        }
        result.storage().setRecipe(this);
    }

    static @Nullable Deferred of(Storage storage) {
        return storage.recipe() instanceof Deferred step ? step : null;
    }

    /** Returns the step that gives exactly these elements, in this shape, if they are deferred. */
    static @Nullable Deferred giving(Elements elements, Shape shape) {
        Deferred step = of(elements.storage());
        Layout layout = elements.layout();
        return step != null && layout.shape().equals(shape) && layout.sameElementsAs(step.result.layout())
                ? step
                : null;
    }

    /** Gives unallocated elements their recipe. */
    static void define(Elements result, Computation computation, Elements[] inputs) {
        cutIfLong(inputs, result.layout().shape());
        synchronized (LOCK) {
            new Deferred(computation, retained(inputs), result);
        }
    }

    /**
     * Changes deferred elements in place, by giving them another recipe. The old one moves to a storage of its own, for
     * those who have read it. Returns false if the elements are stored, or are not the whole of a result.
     */
    static boolean redefine(Elements target, Computation computation, Elements[] inputs) {
        Shape shape = target.layout().shape();
        if (giving(target, shape) == null) {
            return false;
        }
        cutIfLong(inputs, shape);
        Storage before =
                Storage.unallocated(target.storage().bytes(), Context.current().custody());
        synchronized (LOCK) {
            Deferred old = giving(target, shape);
            if (old == null) {
                return false;
            }
            new Deferred(computation, retained(inputs), old.result);
            old.result = old.result.in(before);
            before.setRecipe(old);
            for (Recipe reader : target.storage().readers()) {
                ((Deferred) reader).replaceInput(target.storage(), before);
            }
            target.storage().forgetReaders();
        }
        before.release();
        return true;
    }

    private void replaceInput(Storage old, Storage replacement) {
        for (int i = 0; i < inputs.length; i++) {
            if (inputs[i].storage() == old) {
                inputs[i] = inputs[i].in(replacement).retained();
                replacement.addReader(link);
                old.release();
            }
        }
    }

    private static Elements[] retained(Elements[] inputs) {
        for (Elements input : inputs) {
            input.retained();
        }
        return inputs.clone();
    }

    private static void cutIfLong(Elements[] inputs, Shape shape) {
        Survey survey = new Survey(shape.numel());
        synchronized (LOCK) {
            survey.visit(inputs);
        }
        if (survey.steps >= MOST_STEPS || survey.sources.size() > MOST_SOURCES) {
            Sweep.store(Arrays.stream(inputs).map(Elements::storage).toList());
        }
    }

    /** Counts what lies behind some elements. */
    private static final class Survey {
        final long largeBytes;
        final List<Storage> sources = new ArrayList<>();
        int steps;

        Survey(long largeBytes) {
            this.largeBytes = largeBytes;
        }

        void visit(Elements[] inputs) {
            for (Elements input : inputs) {
                Deferred step = of(input.storage());
                if (step == null && input.storage().bytes() >= largeBytes && !sources.contains(input.storage())) {
                    sources.add(input.storage());
                } else if (step != null && step.surveyed != this) {
                    step.surveyed = this;
                    steps++;
                    visit(step.inputs);
                }
            }
        }
    }

    /** Stores every result that depends on the present values of a storage. */
    static void beforeWrite(Storage storage) {
        if (!storage.mayHaveReaders()) {
            return;
        }
        List<Storage> results = new ArrayList<>();
        synchronized (LOCK) {
            for (Recipe reader : storage.readers()) {
                Storage result = ((Deferred) reader).result.storage();
                if (result.tryRetain()) {
                    results.add(result);
                }
            }
        }
        try {
            Sweep.store(results);
        } finally {
            results.forEach(Storage::release);
        }
    }

    @Override
    public void fulfil() {
        Sweep.store(List.of(result.storage()));
    }

    /** Hands over the result's bytes, unless another thread was quicker. The caller has a count on {@code storage}. */
    void finish(Storage storage, Storage filled) {
        synchronized (LOCK) {
            if (of(storage) != this) {
                return;
            }
            storage.adopt(filled);
        }
        discard();
    }

    @Override
    public void discard() {
        synchronized (LOCK) {
            link.clear();
            surveyed = null;
        }
        for (Elements input : inputs) {
            input.storage().release();
        }
    }
}
