package dev.mezzo.kernels.internal.pointwise;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.parallel.Primer;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Simd;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One generated loop for each run of cheap steps in a hot {@link Chain}. A new loop is a thousand times too slow until
 * C2 has compiled it, so a thread of its own waits for that, and the steps' own loops serve meanwhile.
 */
final class FusedLoops {
    /** The most programs that are remembered. A compiled loop takes a few kilobytes. */
    private static final int LIMIT = 256;

    /** A program is worth compiling after so many elements. The property lets tests do that at once. */
    private static final long HOT = Long.getLong("mezzo.internal.hotElements", 1 << 25);

    /** A pass over fewer elements would spend too much of its time on looking for loops. */
    private static final long LEAST_ELEMENTS = Math.min(1 << 15, HOT);

    /** C1 gives up on a method of many more vector operations, which then never reaches C2. */
    private static final int MOST_OPERATIONS = 80;

    static final int MOST_STREAMS = 24;

    /** While C2 is busy with other code, the wait for a loop may run out. */
    private static final int MOST_ATTEMPTS = 4;

    /** The least recently used come first. */
    private static final SequencedMap<Program, Usage> USAGES = new LinkedHashMap<>();

    private static final AtomicBoolean COMPILING = new AtomicBoolean();

    /** Works out whole vectors. The addresses are those of the inputs, and then of the outputs. */
    interface Loop {
        void run(long[] addresses, int n);
    }

    /** A formula, or without one, rounding to a dtype. Its arguments count the inputs, and then the steps. */
    record Step(@Nullable Formula formula, DType dtype, int a, int b, int c) {}

    /** The first so many inputs are numbers, which are read once, before the loop. Some streams are in bf16. */
    record Program(int inputs, int numbers, List<Step> steps, List<Integer> outputs, List<Boolean> inBf16) {}

    /** What a slot is to the chain, and which operand of contiguous bf16 it stands for, or -1. */
    record Role(boolean isNumber, boolean isResult, int operand) {}

    /** The memory of an operand in bf16, or if that is -1, of a slot. */
    record Stream(Chain.Slot slot, int operand) {}

    /** A loop that does the work of so many instructions, on some streams. */
    record Fused(Loop loop, int instructions, List<Stream> streams) {}

    private static final class Usage {
        long elements;
        int attempts;
        volatile @Nullable Loop loop;
    }

    private FusedLoops() {}

    /** Returns the loop, if one is ready, that starts at each instruction of a pass over so many elements. */
    static @Nullable Fused[] plan(
            List<Chain.Instruction> instructions, Function<Chain.Slot, Role> roles, long elements) {
        @Nullable Fused[] plan = new Fused[instructions.size()];
        for (int start = 0; start < plan.length && elements >= LEAST_ELEMENTS; ) {
            int end = start;
            for (int size = 0; end < plan.length && size(instructions.get(end)) > 0; end++) {
                size += size(instructions.get(end));
                if (size + 2 * inputs(instructions.subList(start, end + 1)).size() > MOST_OPERATIONS) {
                    break;
                }
            }
            plan[start] = end - start > 1 ? fused(instructions.subList(start, end), end, roles, elements) : null;
            start = Math.max(end, start + 1);
        }
        return plan;
    }

    /** Returns for each slot whether the loops of a plan take the place of its load or its store. */
    static boolean[] bypassed(Chain chain, @Nullable Fused[] plan) {
        boolean[] bypassed = new boolean[chain.slots];
        boolean[] read = new boolean[chain.slots];
        for (int i = 0; i < plan.length; ) {
            Fused several = plan[i];
            Chain.Instruction instruction = chain.instructions.get(i);
            if (several == null) {
                read[instruction.a().number] = read[instruction.b().number] = read[instruction.c().number] = true;
            } else {
                several.streams.forEach(stream -> bypassed[stream.slot.number] |= stream.operand >= 0);
            }
            i += several == null ? 1 : several.instructions;
        }
        for (int slot = 0; slot < read.length; slot++) {
            bypassed[slot] &= !read[slot];
        }
        return bypassed;
    }

    private static int size(Chain.Instruction instruction) {
        Formula formula = instruction.formula();
        if (instruction.domain() != Domain.FLOAT
                || instruction.a().form != DType.F32
                || instruction.out().form != DType.F32) {
            return 0;
        }
        return formula != null
                ? LoopWriter.size(formula)
                : Promotion.isHalf(instruction.dtype()) ? LoopWriter.size(instruction.dtype()) : 0;
    }

    /** Returns the slots that some instructions read, and none of them writes. */
    private static List<Chain.Slot> inputs(List<Chain.Instruction> run) {
        Set<Chain.Slot> inputs = new LinkedHashSet<>();
        run.forEach(instruction -> Collections.addAll(inputs, instruction.a(), instruction.b(), instruction.c()));
        run.forEach(instruction -> inputs.remove(instruction.out()));
        return List.copyOf(inputs);
    }

    private static @Nullable Fused fused(
            List<Chain.Instruction> run, int end, Function<Chain.Slot, Role> roles, long elements) {
        List<Chain.Slot> values = new ArrayList<>(inputs(run));
        values.sort(Comparator.comparing(slot -> !roles.apply(slot).isNumber));
        int numbers =
                (int) values.stream().filter(slot -> roles.apply(slot).isNumber).count();
        List<Stream> streams = new ArrayList<>();
        values.forEach(slot -> streams.add(new Stream(slot, slot.input < 0 ? -1 : roles.apply(slot).operand)));
        List<Step> steps = new ArrayList<>();
        List<Integer> outputs = new ArrayList<>();
        for (Chain.Instruction instruction : run) {
            steps.add(new Step(
                    instruction.formula(),
                    instruction.dtype(),
                    values.indexOf(instruction.a()),
                    values.indexOf(instruction.b()),
                    values.indexOf(instruction.c())));
            Role role = roles.apply(instruction.out());
            boolean readLater = instruction.out().lastRead >= end;
            if (readLater || role.isResult) {
                outputs.add(values.size());
                streams.add(new Stream(instruction.out(), readLater ? -1 : role.operand));
            }
            values.add(instruction.out());
        }
        Loop loop = streams.size() > MOST_STREAMS
                ? null
                : ready(
                        new Program(
                                streams.size() - outputs.size(),
                                numbers,
                                steps,
                                outputs,
                                streams.stream()
                                        .map(stream -> stream.operand >= 0)
                                        .toList()),
                        elements);
        return loop == null ? null : new Fused(loop, run.size(), streams);
    }

    private static synchronized @Nullable Loop ready(Program program, long elements) {
        Usage usage = Objects.requireNonNullElseGet(USAGES.get(program), Usage::new);
        USAGES.putLast(program, usage);
        if (USAGES.size() > LIMIT) {
            USAGES.pollFirstEntry();
        }
        usage.elements += elements;
        if (HOT == 0 && usage.loop == null) {
            usage.loop = LoopWriter.define(program);
        } else if (usage.loop == null
                && usage.attempts < MOST_ATTEMPTS
                && usage.elements >= HOT
                && COMPILING.compareAndSet(false, true)) {
            usage.attempts++;
            Thread.ofPlatform()
                    .daemon()
                    .name("mezzo-compiler")
                    .inheritInheritableThreadLocals(false)
                    .start(() -> compile(program, usage));
        }
        return usage.loop;
    }

    private static void compile(Program program, Usage usage) {
        try {
            Loop loop = LoopWriter.define(program);
            long[] addresses = new long[MOST_STREAMS];
            Primer primer = new Primer(zeros -> {
                Arrays.fill(addresses, zeros);
                loop.run(addresses, 16 * Simd.LANES);
            });
            usage.loop = primer.primeAndCheck() ? loop : null;
        } finally {
            COMPILING.set(false);
        }
    }
}
