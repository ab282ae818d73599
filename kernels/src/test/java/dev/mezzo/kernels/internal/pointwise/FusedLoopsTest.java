package dev.mezzo.kernels.internal.pointwise;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.Casts;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import java.lang.foreign.ValueLayout;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import net.jqwik.api.Tag;

/** Generated loops against Java's own arithmetic, one element at a time. */
class FusedLoopsTest {
    private static final int COUNT = 256;
    private static final int INPUTS = 3;
    private static final float[] SPECIAL = {
        0f,
        -0f,
        1f,
        -1f,
        65520f,
        0x1.01p0f,
        1e-40f,
        3e-8f,
        3.4e38f,
        Float.NaN,
        Float.POSITIVE_INFINITY,
        Float.NEGATIVE_INFINITY
    };
    private static final List<Formula> FORMULAS = Stream.of(Formula.values())
            .filter(formula -> LoopWriter.size(formula) > 0)
            .toList();

    private static float exact(FusedLoops.Step step, float a, float b, float c) {
        return switch (step.formula()) {
            case null -> Casts.decode(Casts.encode(a, step.dtype()), step.dtype());
            case ADD -> a + b;
            case SUB -> a - b;
            case MUL -> a * b;
            case DIV -> a / b;
            case MUL_ADD -> Math.fma(a, b, c);
            case MAX -> Math.max(a, b);
            case MIN -> Math.min(a, b);
            case NEG -> -a;
            case ABS -> Math.abs(a);
            case SQRT -> (float) Math.sqrt(a);
            case CLAMP -> Math.min(Math.max(a, b), c);
            case RELU -> a <= 0 ? 0 : a;
            case RELU_GRADIENT -> b <= 0 ? 0 : a;
            case WHERE -> a != 0 ? b : c;
            case EQUAL -> a == b ? 1 : 0;
            case NOT_EQUAL -> a != b ? 1 : 0;
            case GREATER -> a > b ? 1 : 0;
            case AT_LEAST -> a >= b ? 1 : 0;
            case BETWEEN -> a > b && a < c ? 1 : 0;
            default -> throw new AssertionError(step);
        };
    }

    @Property(seed = "1", tries = 60, shrinking = ShrinkingMode.OFF)
    void everyStepGivesJavasBits(@ForAll long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        List<FusedLoops.Step> steps = IntStream.range(INPUTS, INPUTS + 6)
                .mapToObj(known -> new FusedLoops.Step(
                        random.nextInt(4) == 0 ? null : FORMULAS.get(random.nextInt(FORMULAS.size())),
                        random.nextBoolean() ? DType.BF16 : DType.F16,
                        random.nextInt(known),
                        random.nextInt(known),
                        random.nextInt(known)))
                .toList();
        FusedLoops.Loop loop = LoopWriter.define(new FusedLoops.Program(
                INPUTS,
                0,
                steps,
                IntStream.range(INPUTS, INPUTS + steps.size()).boxed().toList(),
                Collections.nCopies(INPUTS + steps.size(), false)));
        try (Workspace space = Workspace.borrow()) {
            long[] streams = LongStream.generate(() -> space.floats(COUNT))
                    .limit(INPUTS + steps.size())
                    .toArray();
            for (int i = 0; i < INPUTS * COUNT; i++) {
                Raw.setFloat(
                        streams[i / COUNT],
                        i % COUNT,
                        random.nextBoolean() ? SPECIAL[random.nextInt(SPECIAL.length)] : (float) random.nextGaussian());
            }
            loop.run(streams, COUNT);
            for (int index = 0; index < steps.size(); index++) {
                FusedLoops.Step step = steps.get(index);
                float[] expected = new float[COUNT];
                for (int i = 0; i < COUNT; i++) {
                    expected[i] = exact(
                            step,
                            Raw.getFloat(streams[step.a()], i),
                            Raw.getFloat(streams[step.b()], i),
                            Raw.getFloat(streams[step.c()], i));
                }
                assertThat(Raw.ALL.asSlice(streams[INPUTS + index], 4 * COUNT).toArray(ValueLayout.JAVA_FLOAT))
                        .as("%s", step)
                        .isEqualTo(expected);
            }
        }
    }

    @Example
    @Tag("heavy")
    void aChainGetsOneLoopOnlyOnceItIsHot() throws InterruptedException {
        Chain chain = new Chain();
        Chain.Value x = chain.input(DType.F32);
        Chain.Value square = chain.apply(Formula.MUL, DType.F32, DType.F32, x, x);
        chain.apply(Formula.EXP, DType.F32, DType.F32, chain.apply(Formula.SUB, DType.F32, DType.F32, x, square));
        assertThat(FusedLoops.plan(chain.instructions, _ -> new FusedLoops.Role(false, false, -1), 1 << 20))
                .containsOnlyNulls();
        FusedLoops.Fused[] plan =
                FusedLoops.plan(chain.instructions, _ -> new FusedLoops.Role(false, false, -1), 1 << 26);
        for (int waited = 0; plan[0] == null && waited < 600; waited++) {
            Thread.sleep(50);
            plan = FusedLoops.plan(chain.instructions, _ -> new FusedLoops.Role(false, false, -1), 1 << 20);
        }
        assertThat(plan[0].instructions()).isEqualTo(2);
        assertThat(plan[0].streams()).as("the square stays in a register").hasSize(2);
        assertThat(plan[2]).isNull();
    }
}
