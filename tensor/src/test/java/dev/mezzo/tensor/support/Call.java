package dev.mezzo.tensor.support;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.PoolOptions;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A call of a method of {@link Tensor}, written as words: "sum a [0,2] true". The letters name its inputs. */
public final class Call {
    private final List<String> words;
    private final Method method;

    Call(String text) {
        List<String> all = List.of(text.split(" ", -1));
        words = all.subList(1, all.size());
        List<Method> fitting = Arrays.stream(Tensor.class.getMethods())
                .filter(each -> each.getName().equals(all.getFirst()) && fits(operandTypes(each)))
                .toList();
        if (fitting.size() != 1) {
            throw new AssertionError("'%s' fits %s".formatted(text, fitting));
        }
        method = fitting.getFirst();
    }

    /** Returns the types of a method's parameters, after that of its receiver, if any. */
    static List<Class<?>> operandTypes(Method method) {
        List<Class<?>> types = new ArrayList<>(List.of(method.getParameterTypes()));
        if (!Modifier.isStatic(method.getModifiers())) {
            types.addFirst(Tensor.class);
        }
        return types;
    }

    /** Calls a method on operands as {@link #operandTypes} lists them, and returns the tensors that come of it. */
    static List<Tensor> invoke(Method method, List<Object> operands) {
        int receivers = operands.size() - method.getParameterCount();
        try {
            Object receiver = receivers == 0 ? null : operands.getFirst();
            return switch (method.invoke(
                    receiver, operands.subList(receivers, operands.size()).toArray())) {
                case Tensor tensor -> List.of(tensor);
                case Tensor.Ranked ranked -> List.of(ranked.values(), ranked.indices());
                case List<?> list -> list.stream().map(Tensor.class::cast).toList();
                case null, default -> List.of();
            };
        } catch (InvocationTargetException e) {
            throw e.getCause() instanceof RuntimeException cause ? cause : new RuntimeException(e.getCause());
        } catch (IllegalAccessException e) {
            throw new LinkageError(method.toString(), e);
        }
    }

    static Stream<String> items(String list) {
        return Arrays.stream(list.split("[\\[\\],]")).filter(item -> !item.isEmpty());
    }

    public List<Tensor> on(List<Tensor> inputs, DType generic) {
        List<Class<?>> types = operandTypes(method);
        return invoke(
                method,
                IntStream.range(0, words.size())
                        .mapToObj(i -> operand(types.get(i), words.get(i), inputs, generic))
                        .toList());
    }

    private boolean fits(List<Class<?>> types) {
        return types.size() == words.size()
                && IntStream.range(0, words.size()).allMatch(i -> words.get(i).matches(spelling(types.get(i))));
    }

    private static String spelling(Class<?> type) {
        return switch (type.getSimpleName()) {
            case "Tensor" -> "[a-z]|null";
            case "List", "Tensor[]", "Object[]" -> "\\[[a-z,]*]";
            case "String" -> "'.*'";
            case "int", "long", "Generator" -> "-?\\d+";
            case "int[]", "long[]", "ConvOptions", "PoolOptions" -> "\\[[-\\d,]*]";
            case "double" -> "-?(\\d+[.e].*|Infinity)";
            case "boolean" -> "true|false";
            default -> "[A-Z].*";
        };
    }

    private static Object operand(Class<?> type, String word, List<Tensor> inputs, DType generic) {
        return switch (type.getSimpleName()) {
            case "Tensor" -> word.equals("null") ? null : input(word, inputs);
            case "List" -> items(word).map(name -> input(name, inputs)).toList();
            case "Tensor[]", "Object[]" ->
                items(word).map(name -> input(name, inputs)).toArray(Tensor[]::new);
            case "String" -> word.substring(1, word.length() - 1);
            case "int" -> Integer.valueOf(word);
            case "long" -> Long.valueOf(word);
            case "double" -> Double.valueOf(word);
            case "boolean" -> Boolean.valueOf(word);
            case "int[]" -> numbers(word);
            case "long[]" -> items(word).mapToLong(Long::parseLong).toArray();
            case "DType" -> word.equals("T") ? generic : DType.valueOf(word);
            case "Reduction" -> Reduction.valueOf(word);
            case "Generator" -> Generator.seeded(Long.parseLong(word));
            case "ConvOptions" -> convolution(numbers(word));
            case "PoolOptions" -> pooling(numbers(word));
            case "AttentionOptions" -> attention(word, inputs);
            default -> throw new AssertionError("no spelling for " + type);
        };
    }

    private static int[] numbers(String list) {
        return items(list).mapToInt(Integer::parseInt).toArray();
    }

    /** Takes pairs for stride, padding and dilation, then the groups, and perhaps a pair for output padding. */
    public static ConvOptions convolution(int[] n) {
        return ConvOptions.DEFAULT
                .withStride(n[0], n[1])
                .withPadding(n[2], n[3])
                .withDilation(n[4], n[5])
                .withGroups(n[6])
                .withOutputPadding(n.length > 7 ? n[7] : 0, n.length > 7 ? n[8] : 0);
    }

    /** Takes pairs for window, stride and padding, then 1 for ceil mode, and perhaps a pair for dilation. */
    static PoolOptions pooling(int[] n) {
        return PoolOptions.window(n[0], n[1])
                .withStride(n[2], n[3])
                .withPadding(n[4], n[5])
                .withCeilMode(n[6] == 1)
                .withDilation(n.length > 7 ? n[7] : 1, n.length > 7 ? n[8] : 1);
    }

    private static Tensor input(String name, List<Tensor> inputs) {
        return inputs.get(name.charAt(0) - 'a');
    }

    /** Reads "FULL" or "CAUSAL", perhaps with "+GROUPED", and at most one of ",mask=d", ",scale=0.5" and ",dropout=0.1". */
    private static AttentionOptions attention(String word, List<Tensor> inputs) {
        String[] parts = word.split("[,=]", -1);
        AttentionOptions options = parts[0].startsWith("CAUSAL") ? AttentionOptions.CAUSAL : AttentionOptions.FULL;
        options = parts[0].endsWith("+GROUPED") ? options.withGroupedHeads() : options;
        return switch (parts.length == 1 ? "" : parts[1]) {
            case "mask" -> options.withMask(input(parts[2], inputs));
            case "scale" -> options.withScale(Double.parseDouble(parts[2]));
            case "dropout" -> options.withDropout(Double.parseDouble(parts[2]), Generator.seeded(7));
            default -> options;
        };
    }
}
