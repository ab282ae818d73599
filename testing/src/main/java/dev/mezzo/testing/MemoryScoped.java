package dev.mezzo.testing;

import dev.mezzo.core.Memory;
import dev.mezzo.tensor.MemoryScope;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import net.jqwik.api.lifecycle.AddLifecycleHook;
import net.jqwik.api.lifecycle.PropagationMode;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.parallel.Isolated;

/**
 * Runs each JUnit test and each try of a jqwik property in a {@link MemoryScope}, and fails one that leaks: after which
 * {@link Memory#liveBytes} is higher than before. Layers, optimizers and persisted tensors belong to no scope, so the
 * test must free them.
 *
 * <p>The scope takes in the methods that run before and after each test or try, and not the initialisers of fields.
 * Since the count is of the whole JVM, JUnit runs nothing beside a class that has this annotation.
 */
@Documented
@Inherited
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.TYPE, ElementType.METHOD})
@Isolated
@ExtendWith(ScopeExtension.class)
@AddLifecycleHook(value = ScopeExtension.class, propagateTo = PropagationMode.ALL_DESCENDANTS)
public @interface MemoryScoped {
    /** Whether a test may leave memory to the garbage collector. A method's annotation overrides that of its class. */
    boolean mayLeak() default false;
}
