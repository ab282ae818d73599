package dev.mezzo.testing;

import dev.mezzo.core.Memory;
import dev.mezzo.tensor.MemoryScope;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import net.jqwik.api.lifecycle.AroundTryHook;
import net.jqwik.api.lifecycle.TryExecutionResult;
import net.jqwik.api.lifecycle.TryExecutor;
import net.jqwik.api.lifecycle.TryLifecycleContext;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Does what {@link MemoryScoped} says, for JUnit and for jqwik. */
final class ScopeExtension implements BeforeEachCallback, AfterEachCallback, AroundTryHook {
    private static final ExtensionContext.Namespace NAMESPACE = ExtensionContext.Namespace.create(ScopeExtension.class);

    /** The live bytes when the last checked test began. More than that may be garbage. */
    private static final AtomicLong SETTLED = new AtomicLong();

    private record OpenScope(MemoryScope scope, long allowedBytes) {
        static OpenScope around(Method test, Class<?> container) {
            boolean mayLeak = Stream.concat(
                            Stream.ofNullable(test.getAnnotation(MemoryScoped.class)),
                            Stream.<Class<?>>iterate(container, Objects::nonNull, Class::getEnclosingClass)
                                    .flatMap(type -> Stream.ofNullable(type.getAnnotation(MemoryScoped.class))))
                    .findFirst()
                    .filter(MemoryScoped::mayLeak)
                    .isPresent();
            if (mayLeak) {
                return new OpenScope(MemoryScope.open(), Long.MAX_VALUE);
            }
            if (Memory.liveBytes() > SETTLED.get()) {
                // Garbage that was collected during the test would hide a leak.
                Memory.trim();
            }
            SETTLED.set(Memory.liveBytes());
            return new OpenScope(MemoryScope.open(), SETTLED.get());
        }

        Optional<AssertionError> close() {
            try {
                scope.close();
            } catch (IllegalStateException stillOpen) {
                return Optional.of(new AssertionError("@MemoryScoped: " + stillOpen.getMessage(), stillOpen));
            }
            long leaked = Memory.liveBytes() - allowedBytes;
            return leaked <= 0
                    ? Optional.empty()
                    : Optional.of(
                            new AssertionError(("@MemoryScoped: the test leaks %d bytes; call free() on its layers,"
                                            + " its optimizers and the tensors that it persists, or set mayLeak = true")
                                    .formatted(leaked)));
        }
    }

    @Override
    public void beforeEach(ExtensionContext context) {
        context.getStore(NAMESPACE)
                .put(
                        OpenScope.class,
                        OpenScope.around(context.getRequiredTestMethod(), context.getRequiredTestClass()));
    }

    @Override
    public void afterEach(ExtensionContext context) {
        // There is none if an earlier extension failed.
        Optional<AssertionError> leak = Optional.ofNullable(
                        context.getStore(NAMESPACE).remove(OpenScope.class, OpenScope.class))
                .flatMap(OpenScope::close);
        // A test that stopped early had no chance to free anything.
        if (leak.isPresent() && context.getExecutionException().isEmpty()) {
            throw leak.get();
        }
    }

    @Override
    public TryExecutionResult aroundTry(TryLifecycleContext context, TryExecutor attempt, List<Object> parameters) {
        OpenScope open = OpenScope.around(context.targetMethod(), context.containerClass());
        TryExecutionResult result;
        Optional<AssertionError> leak;
        try {
            result = attempt.execute(parameters);
        } finally {
            leak = open.close();
        }
        return result.isSatisfied() && leak.isPresent() ? TryExecutionResult.falsified(leak.get()) : result;
    }

    /** Outside the methods that run before and after a try, which are at -10. */
    @Override
    public int aroundTryProximity() {
        return -20;
    }
}
