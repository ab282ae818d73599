package dev.mezzo.amp;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Runs a {@link Program}, with autocast or as it was written, and notes what each instruction did. */
final class Machine {
    private final Program program;
    private final boolean autocast;
    final List<Tensor> tensors;

    /**
     * One executed instruction.
     *
     * @param rule empty for views and casts
     * @param before copies of the arguments, taken before it ran
     * @param readAs the dtypes that the operation saw
     * @param result empty if the operation refused these dtypes
     */
    record Outcome(
            Cases.Case call,
            DType low,
            Optional<Rule> rule,
            List<Integer> arguments,
            List<Tensor> before,
            List<Value> after,
            List<DType> given,
            List<DType> readAs,
            Optional<Value> result,
            DType nominal) {}

    Machine(Program program, List<Tensor> leaves, boolean autocast) {
        this.program = program;
        this.autocast = autocast;
        this.tensors = new ArrayList<>(leaves);
    }

    static List<Outcome> withAutocast(Program program) {
        List<Tensor> leaves = program.leaves();
        try (var _ = program.scope().open()) {
            return new Machine(program, leaves, true).run();
        }
    }

    static List<Outcome> asWritten(Program program) {
        return new Machine(program, program.leaves(), false).run();
    }

    static boolean isRecastable(DType dtype) {
        return dtype == F32 || dtype == F16 || dtype == BF16;
    }

    /** Casts the arguments that autocast may touch, each to the dtype for its position. */
    static List<Tensor> cast(Cases.Case call, List<Tensor> arguments, Function<Integer, DType> dtypeAt) {
        return IntStream.range(0, arguments.size())
                .mapToObj(i -> isRecastable(arguments.get(i).dtype()) && call.recasts(i)
                        ? arguments.get(i).to(dtypeAt.apply(i))
                        : arguments.get(i))
                .toList();
    }

    /** Runs inside the program's own scope, which the caller opens. */
    List<Outcome> run() {
        return program.instructions().stream().map(this::execute).toList();
    }

    private Outcome execute(Program.Instruction instruction) {
        Cases.Case call = instruction.call();
        Autocast.Settings scope = instruction.scopes().isEmpty()
                ? program.scope()
                : instruction.scopes().getLast();
        Optional<Rule> rule = !OperationInfo.builtIns().get(call.operation()).hasRule()
                ? Optional.empty()
                : Optional.of(scope.dtype() == F32 ? Rule.NEVER : scope.policy().rule(call.operation()));
        List<Integer> indices = instruction.arguments(tensors.size());
        List<Tensor> held = indices.stream().map(tensors::get).toList();
        List<Tensor> before = held.stream().map(x -> x.detach().copy()).toList();
        // An FP32 rule counts as a cast in the program.
        List<Tensor> arguments = !autocast && rule.equals(Optional.of(Rule.FP32)) ? cast(call, held, _ -> F32) : held;
        Trace trace = Trace.open();
        Optional<Tensor> result;
        try (trace;
                var _ = call.isInPlace() ? Autograd.off() : Autograd.on()) {
            result = inside(autocast ? instruction.scopes() : List.of(), () -> attempt(call, arguments));
        }
        tensors.add(result.orElse(tensors.getFirst()));
        List<Trace.Entry> entries = trace.entries().stream()
                .filter(entry -> entry.operation().equals(call.operation()))
                .toList();
        return new Outcome(
                call,
                scope.dtype(),
                rule,
                indices,
                before,
                Value.of(held),
                entries.stream().flatMap(entry -> entry.inputs().stream()).toList(),
                entries.stream().flatMap(entry -> entry.readAs().stream()).toList(),
                result.map(Value::of),
                tensors.getLast().nominalDtype());
    }

    static Optional<Tensor> attempt(Cases.Case call, List<Tensor> arguments) {
        try {
            return Optional.of(call.call().apply(arguments));
        } catch (IllegalArgumentException refusal) {
            if (arguments.stream().allMatch(argument -> argument.dtype().isFloating())) {
                throw refusal;
            }
            return Optional.empty();
        }
    }

    private static <T> T inside(List<Autocast.Settings> scopes, Supplier<T> code) {
        if (scopes.isEmpty()) {
            return code.get();
        }
        try (var _ = scopes.getFirst().open()) {
            return inside(scopes.subList(1, scopes.size()), code);
        }
    }

    /** Runs backward from every tensor that has a graph, and returns the parameters' gradients. */
    List<Tensor> gradients() {
        List<Tensor> outputs = tensors.stream().filter(Tensor::requiresGrad).toList();
        Autograd.backward(outputs, outputs.stream().map(Tensor::onesLike).toList());
        return tensors.stream()
                .limit(Program.PARAMETERS.size())
                .map(Tensor::grad)
                .toList();
    }
}
