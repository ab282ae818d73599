package dev.mezzo.amp;

import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Sgd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.Stream;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.Tag;
import org.junit.jupiter.api.Test;

/** The guarantees of autocast, over programs of every operation, with views, casts, updates and nested scopes. */
@Tag("heavy")
class RandomProgramsTest {
    private static final int TRIES = 150;

    @Provide
    Arbitrary<Program> programs() {
        return Program.arbitrary();
    }

    @Test
    void theProgramsCanCallEveryOperation() {
        Set<String> called = new TreeSet<>();
        for (Cases.Case call : Cases.all()) {
            try (var _ = MemoryScope.open();
                    var trace = Trace.open()) {
                var _ = call.call().apply(PyTorchDtypesTest.arguments(call, List.of(F32, F32, F32)));
                assertThat(trace.entries()).extracting(Trace.Entry::operation).contains(call.operation());
                called.add(call.operation());
            }
        }
        assertThat(called).containsExactlyElementsOf(OperationInfo.builtIns().keySet());
    }

    @Property(tries = 2 * TRIES, seed = "1")
    void neverOperationsSeeTheSameDtypesAsWithoutAutocast(@ForAll("programs") Program program) {
        compare(program, (mixed, plain) -> {
            assertThat(mixed.result().isPresent())
                    .as("%s is accepted", mixed.call())
                    .isEqualTo(plain.result().isPresent());
            plain.result()
                    .ifPresent(result -> assertThat(mixed.nominal())
                            .as("nominal dtype of %s", mixed.call())
                            .isEqualTo(result.dtype()));
            if (follows(mixed, Rule.NEVER)) {
                assertThat(mixed.readAs()).as("%s reads", mixed.call()).isEqualTo(plain.readAs());
                assertThat(mixed.result().map(Value::dtype))
                        .isEqualTo(plain.result().map(Value::dtype));
            }
        });
    }

    @Property(tries = TRIES, seed = "2")
    void neverOperationsKeepTheirInputsDtypesAndBits(@ForAll("programs") Program program) {
        compare(program, (mixed, plain) -> {
            if (follows(mixed, Rule.NEVER)) {
                assertEqualsCastByHand(mixed, i -> plain.before().get(i).dtype());
            }
        });
    }

    @Property(tries = TRIES, seed = "3")
    void noOtherInputChanges(@ForAll("programs") Program program) {
        compare(program, (mixed, _) -> {
            for (int i = 0; i < mixed.given().size(); i++) {
                DType given = mixed.given().get(i);
                boolean destination = mixed.call().isInPlace() && i == 0;
                if (mixed.call().takesMask() && i == 3) {
                    assertThat(mixed.readAs().get(i))
                            .isEqualTo(mixed.before().get(1).nominalDtype());
                } else if (!Machine.isRecastable(given)
                        || destination
                        || mixed.rule().isEmpty()
                        || follows(mixed, Rule.FOLLOW)) {
                    assertThat(mixed.readAs().get(i))
                            .as("%s reads", mixed.call())
                            .isEqualTo(given);
                }
            }
            if (!mixed.call().isInPlace()) {
                assertThat(mixed.after()).as("arguments of %s", mixed.call()).isEqualTo(Value.of(mixed.before()));
            }
        });
    }

    @Property(tries = TRIES, seed = "4")
    void resultsThatDependOnNoRecastableValueAreIdentical(@ForAll("programs") Program program) {
        try (var _ = MemoryScope.open()) {
            List<Machine.Outcome> mixed = Machine.withAutocast(program);
            List<Machine.Outcome> plain = Machine.asWritten(program);
            List<Boolean> depends = new ArrayList<>(program.leaves().stream()
                    .map(leaf -> Machine.isRecastable(leaf.dtype()))
                    .toList());
            int leaves = depends.size();
            for (int i = 0; i < mixed.size(); i++) {
                Machine.Outcome outcome = plain.get(i);
                boolean dependent = outcome.arguments().stream().anyMatch(depends::get);
                if (!dependent) {
                    assertThat(mixed.get(i).result()).as("%s", outcome.call()).isEqualTo(outcome.result());
                } else if (outcome.call().isInPlace()
                        && !depends.get(outcome.arguments().getFirst())) {
                    // Any earlier result may be a view of the destination.
                    depends.set(outcome.arguments().getFirst(), true);
                    depends.subList(leaves, depends.size()).replaceAll(_ -> true);
                }
                depends.add(dependent || Machine.isRecastable(outcome.nominal()));
            }
        }
    }

    @Property(tries = TRIES, seed = "5")
    void alwaysResultsEqualThoseOfCastingByHand(@ForAll("programs") Program program) {
        compare(program, (mixed, _) -> {
            if (follows(mixed, Rule.ALWAYS)) {
                assertEqualsCastByHand(mixed, _ -> mixed.low());
            } else if (follows(mixed, Rule.FP32)) {
                assertEqualsCastByHand(mixed, _ -> F32);
            }
        });
    }

    @Property(tries = TRIES, seed = "6")
    void afterUpdatesResultsAndGradientsEqualThoseOfAFreshRun(@ForAll("programs") Program program) {
        try (var _ = MemoryScope.open()) {
            Program model = program.only(false);
            List<Tensor> leaves = program.leaves();
            Sgd optimizer = new Sgd(leaves.subList(0, Program.PARAMETERS.size()), 0.25);
            List<Value> reused;
            try (var _ = program.scope().open()) {
                resultsAndGradients(model, leaves);
                optimizer.zeroGrad();
                new Machine(program.only(true), leaves, true).run();
                new Machine(model, leaves, true).run();
                optimizer.parameters().forEach(parameter -> parameter.backward(parameter.onesLike()));
                optimizer.step();
                optimizer.zeroGrad();
                reused = resultsAndGradients(model, leaves);
            }
            optimizer.free();
            List<Tensor> copies = leaves.stream()
                    .map(leaf -> leaf.detach().copy().requiresGrad(leaf.requiresGrad()))
                    .toList();
            try (var _ = program.scope().open()) {
                assertThat(reused).isEqualTo(resultsAndGradients(model, copies));
            }
        }
    }

    @Property(tries = TRIES, seed = "7")
    void eachGradientHasItsTensorsDtype(@ForAll("programs") Program program) {
        try (var _ = MemoryScope.open()) {
            Machine machine = new Machine(program.only(false), program.leaves(), true);
            try (var _ = program.scope().open()) {
                machine.run();
            }
            assertThat(machine.gradients()).extracting(Tensor::dtype).isEqualTo(Program.PARAMETERS);
        }
    }

    @Property(tries = TRIES / 3, seed = "8")
    void aTraceWithChecksChangesNoResultAndNoGradient(@ForAll("programs") Program program) {
        try (var _ = MemoryScope.open();
                var _ = program.scope().open()) {
            List<Value> untraced = resultsAndGradients(program.only(false), program.leaves());
            try (var _ = Trace.withChecks()) {
                assertThat(resultsAndGradients(program.only(false), program.leaves()))
                        .isEqualTo(untraced);
            }
        }
    }

    private static List<Value> resultsAndGradients(Program program, List<Tensor> leaves) {
        Machine machine = new Machine(program, leaves, true);
        machine.run();
        return Value.of(Stream.concat(machine.tensors.stream(), machine.gradients().stream())
                .toList());
    }

    private static boolean follows(Machine.Outcome outcome, Rule rule) {
        return outcome.rule().equals(Optional.of(rule));
    }

    private static void assertEqualsCastByHand(Machine.Outcome outcome, Function<Integer, DType> dtypeAt) {
        Optional<Tensor> byHand =
                Machine.attempt(outcome.call(), Machine.cast(outcome.call(), outcome.before(), dtypeAt));
        assertThat(outcome.result())
                .as("%s of %s", outcome.call(), outcome.given())
                .isEqualTo(byHand.map(Value::of));
    }

    private static void compare(Program program, BiConsumer<Machine.Outcome, Machine.Outcome> check) {
        try (var _ = MemoryScope.open()) {
            List<Machine.Outcome> mixed = Machine.withAutocast(program);
            List<Machine.Outcome> plain = Machine.asWritten(program);
            for (int i = 0; i < mixed.size(); i++) {
                check.accept(mixed.get(i), plain.get(i));
            }
        }
    }
}
