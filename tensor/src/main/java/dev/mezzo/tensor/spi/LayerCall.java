package dev.mezzo.tensor.spi;

import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A call of a layer that is under way. A pattern is a test of layer paths, and is worked out once for each model. It
 * is tried on the paths inside {@code origin}, the call in which the pattern came into force, and then on the model's.
 */
public interface LayerCall {
    /** This thread's innermost call, if any. */
    Mode<@Nullable LayerCall> CURRENT = new Mode<>(null);

    /** Returns the layer's path in its model, such as "blocks.0.qkv". */
    String path();

    /** Returns an object that is the same for all calls in one model, or null if the model is a single layer. */
    @Nullable
    Object model();

    /** Tells whether the pattern accepts some layer of the model. */
    boolean modelHas(Predicate<String> pattern, @Nullable LayerCall origin);

    /** Tells whether the pattern accepts this layer. */
    boolean matches(Predicate<String> pattern, @Nullable LayerCall origin);

    /** Returns the path of a call, which is empty if there is none. */
    static String pathOf(@Nullable LayerCall call) {
        return call == null ? "" : call.path();
    }
}
