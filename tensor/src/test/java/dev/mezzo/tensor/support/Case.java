package dev.mezzo.tensor.support;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.Arrangement;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** One row of the table of operations, whose format {@code scripts/fixtures/operations.py} describes. */
public final class Case {
    public final Call call;
    public final List<Values> inputs = new ArrayList<>();
    /** The inputs that get a gradient. */
    public final List<Values> variables = new ArrayList<>();

    public final List<Values> results = new ArrayList<>();
    public final List<Values> seeds = new ArrayList<>();
    public final List<Values> gradients = new ArrayList<>();
    public boolean refused;
    public boolean kinked;
    private final String text;

    private Case(String text) {
        this.text = text;
        this.call = new Call(text);
    }

    /** Returns the lines of a fixture, without its comments. */
    public static List<String> lines(String resource) {
        try (InputStream in = Case.class.getResourceAsStream("/dev/mezzo/tensor/" + resource)) {
            return new String(in.readAllBytes(), UTF_8)
                    .lines()
                    .filter(line -> !line.startsWith("#"))
                    .toList();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static List<Case> all() {
        List<Case> cases = new ArrayList<>();
        for (String line : lines("operations.txt")) {
            String[] parts = line.split(" ", 2);
            if (parts[0].equals("case")) {
                cases.add(new Case(parts[1]));
            } else {
                cases.getLast().add(parts);
            }
        }
        return cases;
    }

    private void add(String[] parts) {
        switch (parts[0]) {
            case "refused" -> refused = true;
            case "kinked" -> kinked = true;
            case "constant" -> inputs.add(new Values(parts[1]));
            case "input" -> {
                inputs.add(new Values(parts[1]));
                variables.add(inputs.getLast());
            }
            case "result" -> results.add(new Values(parts[1]));
            case "seed" -> seeds.add(new Values(parts[1]));
            case "gradient" -> gradients.add(new Values(parts[1]));
            default -> throw new AssertionError(parts[0]);
        }
    }

    public List<DType> dtypes() {
        return Stream.concat(inputs.stream(), results.stream()).anyMatch(Values::isGeneric)
                ? List.of(DType.F64, DType.F32, DType.BF16, DType.F16)
                : List.of(DType.F64);
    }

    public List<Tensor> tensors(DType dtype, Arrangement arrangement) {
        return inputs.stream()
                .map(input -> input.tensor(dtype, arrangement).requiresGrad(variables.contains(input)))
                .toList();
    }

    /** Runs backward from the seeds, and returns the gradients of the variables. */
    public List<Tensor> backward(List<Tensor> given, List<Tensor> computed, DType dtype, Arrangement arrangement) {
        Autograd.backward(
                computed.stream().filter(Tensor::requiresGrad).toList(),
                seeds.stream().map(seed -> seed.tensor(dtype, arrangement)).toList());
        return given.stream().filter(Tensor::requiresGrad).map(Tensor::grad).toList();
    }

    @Override
    public String toString() {
        return text + " on " + inputs;
    }
}
