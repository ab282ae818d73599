package dev.mezzo.kernels.internal.pointwise;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.cast.Codec;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.Traversal;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Simd;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Formulas and casts that run one after another on each tile, so that what passes between them stays in the cache. They
 * are the loops and conversions of {@link Elementwise} and {@link Copy}, and every value is rounded to its dtype before
 * it is used, so the results have the same bits as separate passes give.
 */
public final class Chain {
    /** The elements of a tile in one form. */
    static final class Slot {
        final int number;
        final DType form;

        /** Which input this holds, or -1 if an instruction writes it. */
        final int input;

        int lastRead = -1;

        private Slot(int number, DType form, int input) {
            this.number = number;
            this.form = form;
            this.input = input;
        }
    }

    /** Without a formula it converts {@code a} to the form of {@code out}, rounding to {@code dtype} on the way. */
    record Instruction(@Nullable Formula formula, Domain domain, DType dtype, Slot out, Slot a, Slot b, Slot c) {}

    record Load(Slot slot, Domain domain) {}

    /** An input or a step's result. */
    public static final class Value {
        private final DType dtype;
        private final int input;
        private final Map<Domain, Slot> inDomain = new EnumMap<>(Domain.class);

        /** What the step wrote, which has yet to be rounded. */
        private @Nullable Result unrounded;

        private Value(DType dtype, int input) {
            this.dtype = dtype;
            this.input = input;
        }
    }

    record Result(Slot slot, Domain domain) {}

    final List<Instruction> instructions = new ArrayList<>();
    final List<Load> loads = new ArrayList<>();
    int slots;
    private int inputs;
    private int cost;

    /** Adds an input, which stands for the next of the operands that the chain will be run on. */
    public Value input(DType dtype) {
        return new Value(dtype, inputs++);
    }

    /** Adds a step that computes in the domain of {@code arithmetic}. */
    public Value apply(Formula formula, DType arithmetic, DType result, Value... arguments) {
        Domain domain = formula.domainFor(arithmetic);
        Slot a = slot(arguments[0], domain);
        Slot b = arguments.length > 1 ? slot(arguments[1], domain) : a;
        Slot c = arguments.length > 2 ? slot(arguments[2], domain) : a;
        cost += formula.cost;
        Slot out = emit(formula, domain, result, domain.dtype, a, b, c);
        return computed(result, out, domain, formula.givesTruth());
    }

    /** Adds a cast to nearest. */
    public Value cast(Value value, DType dtype) {
        if (value.dtype == dtype) {
            return value;
        }
        Domain domain = Codec.between(value.dtype, dtype, Rounding.NEAREST_EVEN);
        return computed(dtype, slot(value, domain), domain, false);
    }

    private static Value computed(DType dtype, Slot slot, Domain domain, boolean exact) {
        Value value = new Value(dtype, -1);
        value.unrounded = new Result(slot, domain);
        if (exact || dtype == domain.dtype) {
            value.inDomain.put(domain, slot);
        }
        return value;
    }

    private Slot slot(Value value, Domain domain) {
        Slot known = value.inDomain.get(domain);
        if (known == null) {
            known = value.unrounded == null
                    ? load(value.input, domain)
                    : converted(value.unrounded, value.dtype, domain);
            value.inDomain.put(domain, known);
        }
        return known;
    }

    private Slot load(int input, Domain domain) {
        Slot slot = new Slot(slots++, domain.dtype, input);
        loads.add(new Load(slot, domain));
        return slot;
    }

    /** Goes by way of the stored form, as separate passes would, unless one loop can do the rounding. */
    private Slot converted(Result result, DType dtype, Domain domain) {
        Slot from = result.slot;
        if (result.domain == Domain.FLOAT && domain == Domain.FLOAT && Promotion.isHalf(dtype)) {
            return emit(null, domain, dtype, DType.F32, from, from, from);
        }
        Slot stored = from.form == dtype ? from : emit(null, result.domain, dtype, dtype, from, from, from);
        return dtype == domain.dtype ? stored : emit(null, domain, dtype, domain.dtype, stored, stored, stored);
    }

    private Slot emit(@Nullable Formula formula, Domain domain, DType dtype, DType form, Slot a, Slot b, Slot c) {
        Slot out = new Slot(slots++, form, -1);
        a.lastRead = instructions.size();
        b.lastRead = instructions.size();
        c.lastRead = instructions.size();
        instructions.add(new Instruction(formula, domain, dtype, out, a, b, c));
        return out;
    }

    /** Writes each value to its operand, which stores the value's dtype. All operands have one shape. */
    public void run(List<Operand> in, List<Value> values, List<Operand> out) {
        Result[] results = new Result[values.size()];
        Arrays.setAll(results, i -> {
            Value value = values.get(i);
            Domain own = Domain.of(value.dtype);
            return value.unrounded == null ? new Result(slot(value, own), own) : value.unrounded;
        });
        Operand[] all = new Operand[out.size() + in.size()];
        Arrays.setAll(all, i -> i < out.size() ? out.get(i) : in.get(i - out.size()));
        FusedLoops.@Nullable Fused[] fused = fused(all, results.length, results);
        Traversal.run(all, Math.max(cost, 1), (operands, from, to, tile, space) -> {
            Tiles tiles = new Tiles(this, results, fused, operands, results.length, tile, true, space);
            for (long index = from; index < to; index += tile) {
                tiles.write(index, (int) Math.min(tile, to - index));
            }
        });
    }

    /** Returns a way for each thread to read a value, in row-major order, without storing it. */
    public Function<Workspace, Reader> reader(List<Operand> in, Value value, Domain domain) {
        Result[] result = {new Result(slot(value, domain), domain)};
        Operand[] operands = in.toArray(Operand[]::new);
        FusedLoops.@Nullable Fused[] fused = fused(operands, 0, result);
        return space -> new Tiles(this, result, fused, operands, 0, Workspace.TILE, false, space)::read;
    }

    /** The operands are any outputs, and then the inputs. */
    private FusedLoops.@Nullable Fused[] fused(Operand[] operands, int firstInput, Result[] results) {
        long count = operands[0].count();
        // A traversal in another order numbers the elements otherwise, and whole vectors must fit.
        boolean mayBypass = count % Simd.LANES == 0
                && Stream.of(operands).allMatch(operand -> operand.layout().isInOrder());
        return FusedLoops.plan(
                instructions,
                slot -> {
                    int[] outputs = IntStream.range(0, results.length)
                            .filter(i -> results[i].slot == slot)
                            .toArray();
                    int place = slot.input >= 0 && outputs.length == 0
                            ? firstInput + slot.input
                            : slot.input < 0 && outputs.length == 1 && firstInput > 0 ? outputs[0] : -1;
                    boolean packed = mayBypass
                            && place >= 0
                            && operands[place].layout().isContiguous()
                            && operands[place].stored() == DType.BF16
                            && operands[place].dtype() == DType.BF16;
                    return new FusedLoops.Role(
                            slot.input >= 0
                                    && operands[firstInput + slot.input]
                                            .layout()
                                            .isConstant(),
                            outputs.length > 0,
                            packed ? place : -1);
                },
                count);
    }

    /** Reads runs of values, as {@link Operand#read} does. */
    public interface Reader {
        long read(long index, int n, long tile);
    }
}
