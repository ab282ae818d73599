package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Trace;
import dev.mezzo.core.DType;
import dev.mezzo.core.MemoryLimitException;
import dev.mezzo.nn.CustomOptimizer;
import dev.mezzo.nn.DataLoader;
import dev.mezzo.nn.GRU;
import dev.mezzo.nn.LSTM;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.MovingAverage;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Step;
import dev.mezzo.tests.PublicApi.Member;
import java.lang.reflect.AnnotatedType;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.lang.reflect.WildcardType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Calls a member with wild arguments. Objects among them come from the API itself, called in the same way. */
final class WildCall {
    /** What was wrong, and after a semicolon an instruction or a requirement. */
    private static final Pattern REFUSAL = Pattern.compile(
            "(?s).+; (.* )?(must|needs?|pass|use|make|cast|give|choose|call|keep|slice|set|open|load|check|allow|take"
                    + "|reshape|reduce|put|name|list|leave|detach|change|unsqueeze|train|swap|start|split|select|run"
                    + "|return|replace|pad|merge|mask|get|fix|find|draw|declare|copy|compare|ask|free|add|index|write"
                    + "|register|freeze|close|remove|expand|flatten|transpose|lower|raise)\\b.*");
    /** The calls made and the values that came of them. */
    final List<String> transcript = new ArrayList<>();

    boolean answered;

    /** A layer whose constructor throws leaves its first parameters to the garbage collector. */
    boolean abandonedALayer;

    private final WildValues wild;
    private final List<Object> made = new ArrayList<>();
    private int depth;

    WildCall(Member member, long seed) {
        wild = new WildValues(seed);
        try (var _ = MemoryScope.open()) {
            try {
                Stream.of(Autocast.class, Trace.class)
                        .filter(_ -> wild.oneIn(5))
                        .forEach(this::instance);
                Object receiver = member.needsReceiver() ? value(member.owner(), null) : null;
                stir(member.owner(), receiver);
                Optional<Object> result = attempt(member, receiver);
                answered = result.isPresent();
                if (member.owner() == Tensor.class) {
                    result.ifPresent(WildCall::runBackward);
                }
                stir(member.owner(), receiver);
            } finally {
                made.reversed().forEach(WildCall::dispose);
            }
        } catch (RuntimeException | AssertionError e) {
            throw new AssertionError(String.join("\n", transcript), e);
        }
    }

    /** Calls any method, since what one accepts must not break the next. */
    private void stir(Class<?> type, Object receiver) {
        if (receiver != null && type != Tensor.class) {
            attempt(wild.oneOf(PublicApi.instanceMethodsOf(type)), receiver);
        }
    }

    /** Returns nothing if the member refused. */
    private Optional<Object> attempt(Member member, Object receiver) {
        Object[] arguments = Arrays.stream(member.code().getAnnotatedParameterTypes())
                .map(type -> isNullable(type) && wild.oneIn(2) ? null : value(type.getType(), receiver))
                .toArray();
        transcript.add(member + " " + describe(receiver) + " " + describe(arguments));
        try {
            Object result = member.invoke(receiver, arguments);
            record(result);
            return Optional.of(result == null ? member : result);
        } catch (IllegalArgumentException
                | IllegalStateException
                | IndexOutOfBoundsException
                | MemoryLimitException refusal) {
            if (!REFUSAL.matcher(String.valueOf(refusal.getMessage())).matches()) {
                throw new AssertionError("the refusal names no fix", refusal);
            }
            abandonedALayer |= Layer.class.isAssignableFrom(member.result());
            return Optional.empty();
        }
    }

    private static boolean isNullable(AnnotatedType type) {
        return type.isAnnotationPresent(Nullable.class);
    }

    private void record(Object result) {
        made.add(result);
        for (Tensor tensor : tensorsIn(result)) {
            if (isSmall(tensor) && !tensor.toString().startsWith("freed")) {
                transcript.add(Arrays.toString(tensor.toDoubleArray()));
            }
        }
    }

    private static List<Tensor> tensorsIn(Object result) {
        return switch (result) {
            case Tensor tensor -> List.of(tensor);
            case Tensor.Ranked ranked -> List.of(ranked.values(), ranked.indices());
            case LSTM.Result last -> List.of(last.output(), last.hidden(), last.cell());
            case GRU.Result last -> List.of(last.output(), last.hidden());
            case List<?> list ->
                list.stream().flatMap(item -> tensorsIn(item).stream()).toList();
            case Map<?, ?> map -> tensorsIn(List.copyOf(map.values()));
            case null, default -> List.of();
        };
    }

    private static boolean isSmall(Tensor tensor) {
        return tensor.numel() < 1000 && Arrays.stream(tensor.shape().toArray()).allMatch(size -> size < 100);
    }

    private static void runBackward(Object result) {
        tensorsIn(result).stream()
                .filter(tensor -> tensor.requiresGrad() && isSmall(tensor))
                .findFirst()
                .ifPresent(tensor -> tensor.backward(tensor.onesLike()));
    }

    private static void dispose(Object object) {
        switch (object) {
            case Tensor tensor -> tensor.free();
            case ScaledTensor scaled -> scaled.free();
            case Layer layer -> layer.free();
            case Optimizer optimizer -> optimizer.free();
            case MovingAverage average -> average.free();
            case Autocast scope -> close(scope);
            case AutoCloseable scope -> assertThat(scope).satisfies(AutoCloseable::close);
            case null, default -> {}
        }
    }

    /** Only at its end can a scope refuse a policy whose paths no model had. */
    private static void close(Autocast scope) {
        try {
            scope.close();
        } catch (IllegalArgumentException refusal) {
            assertThat(refusal)
                    .hasMessageStartingWith("the policy names")
                    .message()
                    .matches(REFUSAL);
        }
    }

    private static String describe(Object value) {
        return switch (value) {
            case Tensor tensor -> tensor.dtype() + " " + tensor.shape();
            case List<?> list -> list.stream().map(WildCall::describe).toList().toString();
            case Object[] array -> describe(Arrays.asList(array));
            case Object array when array.getClass().isArray() -> Arrays.deepToString(new Object[] {array});
            case Number _, Boolean _, String _, Enum<?> _ -> value.toString();
            case null, default -> "_";
        };
    }

    private Object value(Type type, Object receiver) {
        return switch (type) {
            case WildcardType bounded -> value(bounded.getUpperBounds()[0], receiver);
            case TypeVariable<?> variable -> value(variable.getBounds()[0], receiver);
            case ParameterizedType generic -> generic(generic, receiver);
            case Class<?> array
            when array.isArray() -> {
                Object values = Array.newInstance(array.componentType(), wild.count());
                for (int i = 0; i < Array.getLength(values); i++) {
                    Array.set(values, i, value(array.componentType(), receiver));
                }
                yield values;
            }
            default -> plain((Class<?>) type);
        };
    }

    private Object generic(ParameterizedType type, Object receiver) {
        Type[] parameters = type.getActualTypeArguments();
        Supplier<Object> last = () -> value(parameters[parameters.length - 1], null);
        return switch (((Class<?>) type.getRawType()).getSimpleName()) {
            case "List" -> Stream.generate(last).limit(wild.count()).toList();
            case "Optional" -> wild.oneIn(2) ? Optional.empty() : Optional.of(last.get());
            case "Map" ->
                receiver instanceof Stateful stateful
                        ? state(stateful)
                        : Map.of(value(parameters[0], null), last.get());
            case "Supplier" -> last;
            // These run on other threads, where a wild draw would not repeat.
            case "Source" -> (DataLoader.Source<Object>) WildCall::example;
            case "Collator" -> (DataLoader.Collator<Object>) examples -> tensorsIn(examples);
            case "Predicate" -> (Predicate<Object>) _ -> wild.oneIn(2);
            case "UnaryOperator" -> (UnaryOperator<Object>) given -> wild.oneIn(2) ? given : last.get();
            case "Function" ->
                (Function<Object, Object>) given -> {
                    stir(Operation.Call.class, given instanceof Operation.Call ? given : null);
                    return last.get();
                };
            default -> throw new AssertionError("this test cannot yet make a " + type);
        };
    }

    private static List<Tensor> example(long index, Generator random) {
        if (index >= 50) {
            throw new IndexOutOfBoundsException("example: there is no example %d; use one below 50".formatted(index));
        }
        return List.of(random.rand(2));
    }

    private Object plain(Class<?> type) {
        return switch (type.getSimpleName()) {
            case "boolean" -> wild.oneIn(2);
            case "byte" -> (byte) wild.whole();
            case "short" -> (short) wild.whole();
            case "int" -> Math.clamp(wild.whole(), Integer.MIN_VALUE, Integer.MAX_VALUE);
            case "long" -> wild.whole();
            case "float" -> (float) wild.real();
            case "double" -> wild.real();
            case "String", "Object" -> wild.text();
            case "MemorySegment" -> wild.segment();
            case "DType" -> wild.dtype();
            case "Tensor" -> wild.tensor();
            case "ScaledTensor" -> scaled();
            case "Runnable" -> (Runnable) () -> {};
            case "CustomOptimizer" -> ownOptimizer();
            case "Hook" -> (Layers.Hook) (inputs, layer) -> layer.apply(wild.rarely() ? List.of() : inputs);
            default -> type.isEnum() ? wild.oneOf(Arrays.asList(type.getEnumConstants())) : instance(type);
        };
    }

    private ScaledTensor scaled() {
        ScaledFormat format = ScaledFormat.parse(wild.oneOf(List.of("int8", "int4", "e4m3", "mxfp8", "mxfp4")));
        Tensor values = wild.tensor();
        try {
            made.add(ScaledTensor.of(values.to(DType.F32), format));
        } catch (IllegalArgumentException | IllegalStateException | MemoryLimitException _) {
            // It was freed, or made with wild sizes.
            made.add(ScaledTensor.of(wild.filled(DType.F32, 2, 2), format));
        }
        return (ScaledTensor) made.getLast();
    }

    private CustomOptimizer ownOptimizer() {
        List<Tensor> parameters =
                List.of(wild.filled(DType.BF16, wild.count()).copy().requiresGrad(true));
        parameters
                .getFirst()
                .setGrad(wild.filled(DType.F32, parameters.getFirst().numel()));
        CustomOptimizer optimizer = new CustomOptimizer(parameters, 1, List.of("total")) {
            @Override
            protected void update(Step step) {
                step.weight().subInPlace(step.state("total").addInPlace(step.gradient()));
            }
        };
        made.add(optimizer);
        return optimizer;
    }

    /** Returns an object's own state with other values, and at times with other names and shapes. */
    private Map<String, Tensor> state(Stateful owner) {
        Map<String, Tensor> state = new LinkedHashMap<>();
        try {
            state.putAll(owner.state());
        } catch (IllegalStateException | MemoryLimitException _) {
            // It was freed, or made with wild sizes.
        }
        state.replaceAll(
                (_, own) -> isSmall(own) ? wild.filled(wild.dtype(), own.shape().toArray()) : own);
        if (wild.rarely()) {
            state.put(
                    wild.oneIn(2)
                            ? wild.text()
                            : state.keySet().stream().findFirst().orElse(""),
                    wild.tensor());
        }
        return state;
    }

    /** Tries constants, constructors, factories and an object's own "with" methods until one gives an instance. */
    private Object instance(Class<?> type) {
        List<Supplier<Optional<Object>>> sources = new ArrayList<>();
        for (Field field : type.getFields()) {
            if (field.getType() == type) {
                sources.add(() -> constant(field));
            }
        }
        for (Member member : PublicApi.MEMBERS) {
            if (type.isAssignableFrom(member.result())
                    && (depth < 3 || !member.needsReceiver() || !type.isAssignableFrom(member.owner()))) {
                sources.add(() -> attempt(member, member.needsReceiver() ? value(member.owner(), null) : null));
            }
        }
        depth++;
        try {
            return Stream.generate(() -> wild.oneOf(sources).get())
                    .limit(sources.isEmpty() ? 0 : 10_000)
                    .flatMap(Optional::stream)
                    .findFirst()
                    .orElseThrow(() -> new AssertionError("this test cannot yet make a " + type));
        } finally {
            depth--;
        }
    }

    private static Optional<Object> constant(Field field) {
        try {
            return Optional.of(field.get(null));
        } catch (IllegalAccessException e) {
            throw new LinkageError(field.toString(), e);
        }
    }
}
