package dev.mezzo.kernels.internal.pointwise;

import static java.lang.constant.ConstantDescs.CD_Object;
import static java.lang.constant.ConstantDescs.CD_int;
import static java.lang.constant.ConstantDescs.CD_long;
import static java.lang.constant.ConstantDescs.CD_void;
import static java.lang.constant.ConstantDescs.INIT_NAME;
import static java.lang.constant.ConstantDescs.MTD_void;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.HalfCodec;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.TypeKind;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/**
 * Writes the class of a {@link FusedLoops.Loop}. Each step is the calls of the Vector API that its own loop makes, so
 * the bits agree, and what passes between steps stays in registers.
 */
final class LoopWriter {
    private static final int SIGN = Integer.MIN_VALUE;

    /** A value on the operand stack, and the code that puts it there. */
    private record Value(Class<?> type, Runnable push) {}

    private final CodeBuilder code;

    private LoopWriter(CodeBuilder code) {
        this.code = code;
    }

    /** Returns about how many vector operations a formula takes, or 0 if it needs a loop of its own. */
    static int size(Formula formula) {
        return switch (formula) {
            case ADD, SUB, MUL, DIV, MUL_ADD, MAX, MIN, ABS, SQRT -> 1;
            case NEG, CLAMP -> 2;
            case RELU, RELU_GRADIENT, WHERE, EQUAL, NOT_EQUAL, GREATER, AT_LEAST -> 4;
            case BETWEEN -> 7;
            default -> 0;
        };
    }

    /** The same for rounding to a half dtype. */
    static int size(DType dtype) {
        return dtype == DType.BF16 ? 14 : 22;
    }

    static FusedLoops.Loop define(FusedLoops.Program program) {
        byte[] bytes = ClassFile.of()
                .build(
                        ClassDesc.of(LoopWriter.class.getPackageName(), "GeneratedLoop"),
                        type -> type.withInterfaceSymbols(describe(FusedLoops.Loop.class))
                                .withMethodBody(
                                        INIT_NAME,
                                        MTD_void,
                                        ClassFile.ACC_PUBLIC,
                                        code -> code.aload(0)
                                                .invokespecial(CD_Object, INIT_NAME, MTD_void)
                                                .return_())
                                .withMethodBody(
                                        "run",
                                        MethodTypeDesc.of(CD_void, CD_long.arrayType(), CD_int),
                                        ClassFile.ACC_PUBLIC,
                                        code -> new LoopWriter(code).write(program)));
        try {
            // A hidden class is unloaded once the cache has dropped it.
            return (FusedLoops.Loop) MethodHandles.lookup()
                    .defineHiddenClass(bytes, true)
                    .lookupClass()
                    .getConstructor()
                    .newInstance();
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("a generated loop did not load", e);
        }
    }

    private void write(FusedLoops.Program program) {
        int index = code.allocateLocal(TypeKind.INT);
        List<Value> addresses = IntStream.range(
                        0, program.inputs() + program.outputs().size())
                .mapToObj(stream -> address(stream, index, program.inBf16().get(stream) ? 2 : 4))
                .toList();
        Label start = code.newLabel();
        Label end = code.newLabel();
        Value memory = field(Raw.class, "ALL", MemorySegment.class);
        Value order = field(Simd.class, "ORDER", ByteOrder.class);
        List<Value> values = new ArrayList<>();
        IntConsumer load = stream -> values.add(kept(
                program.inBf16().get(stream)
                        ? widened(call(
                                ShortVector.class,
                                "fromMemorySegment",
                                species("SHORTS"),
                                memory,
                                addresses.get(stream),
                                order))
                        : call(
                                FloatVector.class,
                                "fromMemorySegment",
                                species("FLOATS"),
                                memory,
                                addresses.get(stream),
                                order)));
        code.iconst_0().istore(index);
        IntStream.range(0, program.numbers()).forEach(load);
        code.labelBinding(start).iload(index).iload(code.parameterSlot(1)).if_icmpge(end);
        IntStream.range(program.numbers(), program.inputs()).forEach(load);
        for (FusedLoops.Step step : program.steps()) {
            Value a = values.get(step.a());
            Formula formula = step.formula();
            values.add(kept(
                    formula != null
                            ? apply(formula, a, values.get(step.b()), values.get(step.c()))
                            : step.dtype() == DType.BF16 ? toBf16(a) : toF16(a)));
        }
        for (int i = 0; i < program.outputs().size(); i++) {
            Value result = values.get(program.outputs().get(i));
            call(
                            program.inBf16().get(program.inputs() + i) ? narrowed(result) : result,
                            "intoMemorySegment",
                            memory,
                            addresses.get(program.inputs() + i),
                            order)
                    .push
                    .run();
        }
        code.iinc(index, Simd.LANES).goto_(start).labelBinding(end).return_();
    }

    /** Reads a stream's start before the loop, and gives an element's address as {@link Raw#at} does. */
    private Value address(int stream, int index, long width) {
        Value base = kept(new Value(
                long.class,
                () -> code.aload(code.parameterSlot(0))
                        .loadConstant(stream)
                        .laload()
                        .loadConstant(Raw.ADDRESS_MASK)
                        .land()));
        return new Value(long.class, () -> {
            base.push.run();
            code.iload(index)
                    .loadConstant(Raw.MAX_INDEX - 1)
                    .iand()
                    .i2l()
                    .loadConstant(width)
                    .lmul()
                    .ladd();
        });
    }

    private Value apply(Formula formula, Value a, Value b, Value c) {
        return switch (formula) {
            case ADD, SUB, MUL, DIV, MAX, MIN -> call(a, formula.name().toLowerCase(Locale.ROOT), b);
            case MUL_ADD -> call(a, "fma", b, c);
            case NEG -> call(a, "mul", number(-1));
            case ABS -> call(a, "abs");
            case SQRT -> call(a, "sqrt");
            case CLAMP -> call(call(a, "max", b), "min", c);
            case RELU -> choose(compare(a, "LE", number(0)), number(0), a);
            case RELU_GRADIENT -> choose(compare(b, "LE", number(0)), number(0), a);
            case WHERE -> choose(compare(a, "NE", number(0)), b, c);
            case EQUAL -> truth(compare(a, "EQ", b));
            case NOT_EQUAL -> truth(compare(a, "NE", b));
            case GREATER -> truth(compare(a, "GT", b));
            case AT_LEAST -> truth(compare(a, "GE", b));
            case BETWEEN -> choose(compare(a, "LT", c), truth(compare(a, "GT", b)), number(0));
            default -> throw new AssertionError(formula);
        };
    }

    /** As {@link HalfCodec#roundedToBf16}. */
    private Value toBf16(Value x) {
        return floats(call(biased(x), "and", whole(0xFFFF0000)));
    }

    private Value biased(Value x) {
        Value bits = kept(bits(choose(compare(x, "NE", x), number(Float.NaN), x)));
        return call(call(bits, "add", whole(0x7FFF)), "add", call(shifted(bits, "LSHR"), "and", whole(1)));
    }

    private Value widened(Value shorts) {
        return floats(shifted(converted(shorts, "S2I", "INTS", IntVector.class), "LSHL"));
    }

    private Value narrowed(Value x) {
        return converted(shifted(biased(x), "LSHR"), "I2S", "SHORTS", ShortVector.class);
    }

    private Value shifted(Value bits, String direction) {
        return call(bits, "lanewise", field(VectorOperators.class, direction, VectorOperators.Binary.class), whole(16));
    }

    private Value converted(Value x, String conversion, String species, Class<?> type) {
        Value result = call(
                x,
                "convertShape",
                field(VectorOperators.class, conversion, VectorOperators.Conversion.class),
                species(species),
                whole(0));
        return new Value(type, () -> {
            result.push.run();
            code.checkcast(describe(type));
        });
    }

    /** As {@link HalfCodec#roundedToF16}. */
    private Value toF16(Value x) {
        Value bits = kept(bits(x));
        Value binade =
                call(call(call(bits, "and", whole(0x7F800000)), "max", whole(0x38800000)), "min", whole(0x47800000));
        Value pivot = kept(floats(call(binade, "add", whole(13 << 23))));
        Value rounded = call(call(floats(call(bits, "and", whole(~SIGN))), "add", pivot), "sub", pivot);
        Value overflowed = call(call(rounded, "mul", number(0x1p112f)), "mul", number(0x1p-112f));
        return floats(call(bits(overflowed), "or", call(bits, "and", whole(SIGN))));
    }

    private Value compare(Value a, String comparison, Value b) {
        return call(a, "compare", field(VectorOperators.class, comparison, VectorOperators.Comparison.class), b);
    }

    private Value choose(Value mask, Value whenTrue, Value whenFalse) {
        return call(whenFalse, "blend", whenTrue, mask);
    }

    private Value truth(Value mask) {
        return choose(mask, number(1), number(0));
    }

    private Value bits(Value floats) {
        return call(floats, "reinterpretAsInts");
    }

    private Value floats(Value bits) {
        return call(bits, "reinterpretAsFloats");
    }

    private Value species(String name) {
        return field(Simd.class, name, VectorSpecies.class);
    }

    private Value number(float value) {
        return call(
                FloatVector.class,
                "broadcast",
                species("FLOATS"),
                new Value(float.class, () -> code.loadConstant(value)));
    }

    private Value whole(int value) {
        return new Value(int.class, () -> code.loadConstant(value));
    }

    private Value field(Class<?> owner, String name, Class<?> type) {
        return new Value(type, () -> code.getstatic(describe(owner), name, describe(type)));
    }

    /** Works a value out now, into a local variable. */
    private Value kept(Value value) {
        TypeKind kind = TypeKind.from(value.type);
        int slot = code.allocateLocal(kind);
        value.push.run();
        code.storeLocal(kind, slot);
        return new Value(value.type, () -> code.loadLocal(kind, slot));
    }

    private Value call(Value receiver, String name, Value... arguments) {
        Value result = call(receiver.type, name, arguments);
        return new Value(result.type, () -> {
            receiver.push.run();
            result.push.run();
        });
    }

    private Value call(Class<?> owner, String name, Value... arguments) {
        Method method = Stream.of(owner.getMethods())
                .filter(each -> each.getName().equals(name)
                        && each.getParameterCount() == arguments.length
                        && IntStream.range(0, arguments.length)
                                .allMatch(i -> each.getParameterTypes()[i].isAssignableFrom(arguments[i].type)))
                .min(Comparator.comparing(Method::isBridge))
                .orElseThrow();
        MethodTypeDesc signature = MethodTypeDesc.of(
                describe(method.getReturnType()),
                Stream.of(method.getParameterTypes()).map(LoopWriter::describe).toList());
        return new Value(method.getReturnType(), () -> {
            Stream.of(arguments).forEach(argument -> argument.push.run());
            if (Modifier.isStatic(method.getModifiers())) {
                code.invokestatic(describe(owner), name, signature);
            } else {
                code.invokevirtual(describe(owner), name, signature);
            }
        });
    }

    private static ClassDesc describe(Class<?> type) {
        return ClassDesc.ofDescriptor(type.descriptorString());
    }
}
