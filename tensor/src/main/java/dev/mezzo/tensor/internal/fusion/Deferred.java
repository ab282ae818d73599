package dev.mezzo.tensor.internal.fusion;

import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Recipe;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Elements;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A pointwise result that has not been stored. It holds a count on each input, so its values can be worked out at any time and on any thread. It is stored before anyone writes to an input.
 */
final class Deferred implements Recipe, Storage.Reader {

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

    private final Reference<Storage.Reader> link = new WeakReference<>(this);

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
        synchronized (Storage.LOCK) {
            new Deferred(computation, retained(inputs), result);
        }
    }

    /**
     * Changes deferred elements in place, by giving them another recipe. The old one moves to a storage of its own, for
     * those who have read it. Returns false if the elements are stored, are not the whole of a result, or have a
     * reader that is no recipe.
     */
    static boolean redefine(Elements target, Computation computation, Elements[] inputs) {
        Shape shape = target.layout().shape();
        if (giving(target, shape) == null) {
            return false;
        }
        cutIfLong(inputs, shape);
        Storage before =
                Storage.unallocated(target.storage().bytes(), Context.current().owner());
        synchronized (Storage.LOCK) {
            Deferred old = giving(target, shape);
            List<Storage.Reader> readers = target.storage().readers();
            if (old == null || !readers.stream().allMatch(Deferred.class::isInstance)) {
                return false;
            }
            new Deferred(computation, retained(inputs), old.result);
            old.result = old.result.in(before);
            before.setRecipe(old);
            for (Storage.Reader reader : target.storage().readers()) {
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
        synchronized (Storage.LOCK) {
            survey.visit(inputs);
        }
        if (survey.steps >= MOST_STEPS || survey.sources.size() > MOST_SOURCES) {
            FusedPass.store(Arrays.stream(inputs).map(Elements::storage).toList());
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

    @Override
    public void beforeWrite() {
        Storage storage;
        synchronized (Storage.LOCK) {
            storage = result.storage();
        }
        if (storage.tryRetain()) {
            try {
                FusedPass.store(List.of(storage));
            } finally {
                storage.release();
            }
        }
    }

    @Override
    public void fulfil() {
        FusedPass.store(List.of(result.storage()));
    }

    /** Hands over the result's bytes, unless another thread was quicker. The caller has a count on {@code storage}. */
    void finish(Storage storage, Storage filled) {
        synchronized (Storage.LOCK) {
            if (of(storage) != this) {
                return;
            }
            storage.adopt(filled);
        }
        discard();
    }

    @Override
    public void discard() {
        synchronized (Storage.LOCK) {
            link.clear();
            surveyed = null;
        }
        for (Elements input : inputs) {
            input.storage().release();
        }
    }
}
