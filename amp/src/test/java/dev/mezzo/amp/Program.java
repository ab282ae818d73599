package dev.mezzo.amp;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.BOOL;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.core.DType.F64;
import static dev.mezzo.core.DType.I64;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.RandomDistribution;

/** Instructions over a list of tensors, which starts with the leaves and gains each result. */
record Program(long seed, DType boundsDtype, Autocast.Settings scope, List<Instruction> instructions) {
    static final List<DType> PARAMETERS = List.of(F32, F32, F32, F16, BF16, F64);
    private static final List<DType> CONSTANTS = List.of(I64, BOOL, F64);
    private static final int FIRST_BOUND = PARAMETERS.size() + CONSTANTS.size();
    private static final int LEAVES = FIRST_BOUND + 3;

    /** One case, run inside the given scopes, which are themselves inside the program's. */
    record Instruction(Cases.Case call, long choice, List<Autocast.Settings> scopes) {
        /** Picks arguments among the first {@code count} tensors, favouring recent results so that chains form. */
        List<Integer> arguments(int count) {
            Random random = new Random(choice);
            boolean wide = random.nextInt(6) == 0;
            List<Integer> picked = new ArrayList<>();
            for (int i = 0; i < call.arity(); i++) {
                if (call.takesBounds()) {
                    picked.add(FIRST_BOUND + i);
                } else if (call.isInPlace() && i == 0) {
                    picked.add(random.nextInt(PARAMETERS.size()));
                } else if (wide) {
                    picked.add(random.nextInt(PARAMETERS.indexOf(F64), FIRST_BOUND));
                } else if (count > LEAVES && random.nextInt(3) > 0) {
                    picked.add(random.nextInt(Math.max(LEAVES, count - 3), count));
                } else {
                    picked.add(random.nextInt(PARAMETERS.size()));
                }
            }
            return picked;
        }
    }

    static Arbitrary<Program> arbitrary() {
        Arbitrary<Cases.Case> products =
                Arbitraries.of("matmul", "linear", "attention", "conv2d").map(Cases::named);
        Arbitrary<Cases.Case> any = Arbitraries.of(Cases.all());
        Arbitrary<Instruction> instructions = Combinators.combine(
                        Arbitraries.oneOf(List.of(products, any, any, any)),
                        Arbitraries.randomValue(Random::nextLong),
                        Arbitraries.oneOf(List.of(
                                Arbitraries.just(List.<Autocast.Settings>of()),
                                settings(F16, BF16, F32).list().ofMaxSize(2))))
                .as(Instruction::new);
        return Combinators.combine(
                        Arbitraries.randomValue(Random::nextLong),
                        Arbitraries.of(F32, F64, I64, F16),
                        settings(F16, BF16),
                        instructions
                                .list()
                                .ofMinSize(1)
                                .ofMaxSize(30)
                                .withSizeDistribution(RandomDistribution.uniform()))
                .as(Program::new)
                .withoutEdgeCases();
    }

    private static Arbitrary<Autocast.Settings> settings(DType... dtypes) {
        Arbitrary<Policy> presets =
                Arbitraries.of(Policy.standard(), Policy.pytorchCpu(), Policy.pytorchCuda(), Policy.tvmRelax());
        Arbitrary<Policy> policies = Arbitraries.oneOf(
                List.of(Arbitraries.just(Policy.standard()), presets, Arbitraries.randomValue(Program::scrambled)));
        return Combinators.combine(Arbitraries.of(dtypes), policies).as(AutocastSettings::new);
    }

    private static Policy scrambled(Random random) {
        List<String> governed = OperationInfo.builtIns().keySet().stream()
                .filter(name -> OperationInfo.builtIns().get(name).hasRule())
                .toList();
        List<Rule> rules = List.of(Rule.values());
        Policy policy = Policy.standard();
        for (int i = 0; i < 40; i++) {
            policy =
                    policy.with(governed.get(random.nextInt(governed.size())), rules.get(random.nextInt(rules.size())));
        }
        return policy;
    }

    /** Returns new parameters, constants and bounds, with the same values every time. */
    List<Tensor> leaves() {
        Generator random = Generator.seeded(seed);
        List<Tensor> leaves = new ArrayList<>();
        PARAMETERS.forEach(
                dtype -> leaves.add(random.uniform(-1, 3, 4, 4).to(dtype).requiresGrad(true)));
        CONSTANTS.forEach(dtype -> leaves.add(random.uniform(0, 3, 4, 4).to(I64).to(dtype)));
        Arrays.stream(Cases.bounds()).forEach(bound -> leaves.add(Tensor.scalar(bound, boundsDtype)));
        return leaves;
    }

    Program only(boolean inPlace) {
        return new Program(
                seed,
                boundsDtype,
                scope,
                instructions.stream()
                        .filter(step -> step.call().isInPlace() == inPlace)
                        .toList());
    }
}
