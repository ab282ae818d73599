package dev.mezzo.nn;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class OptimizerTest {
    private static final int STEPS = 8;

    private static Optimizer optimizer(String name, List<Tensor> parameters) {
        return switch (name) {
            case "sgd" -> new Sgd(parameters, 0.1);
            case "momentum" -> {
                Sgd sgd = new Sgd(parameters, 0.1, 0.9);
                sgd.setWeightDecay(0.1);
                yield sgd;
            }
            case "nesterov" -> {
                Sgd sgd = new Sgd(parameters, 0.1, 0.9);
                sgd.setNesterov(true);
                yield sgd;
            }
            case "adam" -> new Adam(parameters, 0.05);
            case "tunedAdam" -> {
                Adam adam = new Adam(parameters, 0.05);
                adam.setBetas(0.8, 0.9);
                adam.setEpsilon(0.01);
                adam.setWeightDecay(0.1);
                yield adam;
            }
            case "adamW" -> new AdamW(parameters, 0.05);
            case "adagrad" -> new Adagrad(parameters, 0.05);
            case "groups" -> {
                Optimizer adam = new AdamW(parameters.subList(0, 1), 0.05);
                adam.setWeightDecay(0.3);
                ParameterGroup biases = adam.addGroup(parameters.subList(1, 2));
                biases.setLearningRate(0.2);
                biases.setWeightDecay(0);
                yield adam;
            }
            case "clipped" -> new Sgd(parameters, 0.5);
            case "cosine" -> scheduled(new Sgd(parameters, 0.2), Schedule.cosine(STEPS, 0.25));
            case "warmCosine" ->
                scheduled(optimizer("groups", parameters), Schedule.cosine(5).afterWarmUp(3));
            default -> throw new AssertionError(name);
        };
    }

    private static Optimizer scheduled(Optimizer optimizer, Schedule schedule) {
        optimizer.setSchedule(schedule);
        return optimizer;
    }

    private static Linear model(DType dtype) {
        return new Linear(
                PyTorch.tensor("start/weight").to(dtype),
                PyTorch.tensor("start/bias").to(dtype));
    }

    private static void train(Linear model, Optimizer optimizer, int steps, double limit) {
        DType dtype = model.weight().dtype();
        for (int step = 0; step < steps; step++) {
            try (var _ = MemoryScope.open()) {
                model.forward(PyTorch.tensor("start/x").to(dtype))
                        .mseLoss(PyTorch.tensor("start/target").to(dtype))
                        .backward();
                Gradients.clipNorm(model.parameters(), limit);
                optimizer.step();
                optimizer.zeroGrad();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "sgd",
                "momentum",
                "nesterov",
                "adam",
                "tunedAdam",
                "adamW",
                "adagrad",
                "groups",
                "clipped",
                "cosine",
                "warmCosine"
            })
    void endsWherePyTorchDoes(String name) {
        for (DType dtype : List.of(DType.F32, DType.F64)) {
            Linear model = model(dtype);
            train(
                    model,
                    optimizer(name, model.parameters()),
                    STEPS,
                    name.equals("clipped") ? 0.5 : Double.POSITIVE_INFINITY);
            PyTorch.assertMatches(model.weight(), name + "/weight");
            PyTorch.assertMatches(model.bias(), name + "/bias");
        }
    }

    @ParameterizedTest
    @CsvSource({
        "warmCosine,F32,false",
        "nesterov,F16,false",
        "warmCosine,BF16,false",
        "adam,BF16,true",
        "adagrad,BF16,false",
        "adagrad,F16,true"
    })
    void aResumedRunEndsWithTheSameBits(String name, DType dtype, boolean stochastic) {
        List<Linear> models = List.of(model(dtype), model(dtype));
        List<Optimizer> optimizers = models.stream()
                .map(model -> optimizer(name, model.parameters()))
                .toList();
        if (stochastic) {
            optimizers.forEach(optimizer -> optimizer.useStochasticRounding(7));
        }
        train(models.get(0), optimizers.get(0), 4, 1);
        models.get(1).loadState(models.get(0).state());
        optimizers.get(1).loadState(optimizers.get(0).state());
        train(models.get(0), optimizers.get(0), 4, 1);
        train(models.get(1), optimizers.get(1), 4, 1);
        assertThat(optimizers.get(1).steps()).isEqualTo(8);
        assertThat(models.get(1).weight().toFloatArray())
                .isEqualTo(models.get(0).weight().toFloatArray());
    }

    private static void step(Optimizer optimizer, Tensor gradient, int times) {
        for (int i = 0; i < times; i++) {
            try (var _ = MemoryScope.open()) {
                optimizer.parameters().getFirst().mul(gradient).sum().backward();
                optimizer.step();
                optimizer.zeroGrad();
            }
        }
    }

    @Test
    void adamsEpsilonSurvivesF16() {
        Tensor w = Tensor.ones(DType.F16, 2).requiresGrad(true);
        step(new Adam(List.of(w), 1e-3), Tensor.of(new float[] {0, 0x1p-13f}).to(DType.F16), 1);
        assertThat(w.toDoubleArray()).containsExactly(1, 0.9990234375);
    }

    @Test
    void compensationKeepsSmallSteps() {
        Tensor w = Tensor.ones(DType.BF16, 1).requiresGrad(true);
        step(new Sgd(List.of(w), 0x1p-10), w.onesLike(), 64);
        assertThat(w.item()).isEqualTo(0.9375);
    }

    @Test
    void stochasticRoundingKeepsSmallStepsOnAverage() {
        Tensor w = Tensor.ones(DType.BF16, 1000).requiresGrad(true);
        Optimizer optimizer = new Sgd(List.of(w), 0x1p-10);
        optimizer.useStochasticRounding(3);
        step(optimizer, w.onesLike(), 64);
        // Each weight falls by 2^-8 in a quarter of its 64 steps, independently: a binomial distribution.
        double deviation = 0x1p-8 * Math.sqrt(64 * 0.25 * 0.75);
        assertThat(w.to(DType.F64).mean().item()).isCloseTo(0.9375, within(4 * deviation / Math.sqrt(1000)));
        assertThat(w.to(DType.F64).std().item()).isCloseTo(deviation, within(0.1 * deviation));
        assertThat(optimizer.state()).containsOnlyKeys("steps", "0.step", "0.stream");
    }

    @Test
    void clippingReturnsTheNormEvenIfItsSquareOverflows() {
        Tensor w = Tensor.zeros(2).requiresGrad(true);
        w.mul(Tensor.of(new float[] {0x3p100f, 0x4p100f})).sum().backward();
        assertThat(Gradients.clipNorm(List.of(w, w), 1)).isEqualTo(0x5p100);
        assertThat(w.grad().toDoubleArray()).containsExactly(new double[] {0.6, 0.8}, within(1e-7));
    }

    @Test
    void aCosineStaysAtItsFloor() {
        assertThat(Schedule.cosine(4, 0.25).afterWarmUp(2).factor(100)).isEqualTo(0.25);
    }

    @Test
    void aBadFactorChangesNothing() {
        Tensor w = Tensor.ones(1).requiresGrad(true);
        Optimizer optimizer = scheduled(new Sgd(List.of(w), 1), _ -> Double.NaN);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> step(optimizer, w.onesLike(), 1))
                .withMessageContaining("schedule");
        assertThat(w.item()).isEqualTo(1);
        assertThat(optimizer.steps()).isZero();
    }

    @Test
    void switchingToStochasticRoundingDropsWhatCompensationKept() {
        Tensor w = Tensor.ones(DType.BF16, 4).requiresGrad(true);
        Optimizer optimizer = new Sgd(List.of(w), 0x1p-10);
        step(optimizer, w.onesLike(), 1);
        assertThat(optimizer.state()).containsKey("0.residue");
        optimizer.useStochasticRounding(3);
        assertThat(optimizer.state()).containsOnlyKeys("steps", "0.step", "0.stream");
    }

    @Test
    void aParameterThatCannotBeSteppedStopsTheStepBeforeAnyChanges() {
        Tensor sound = Tensor.ones(1).requiresGrad(true);
        Tensor expanded = Tensor.ones(1).expand(3).requiresGrad(true);
        sound.add(expanded).sum().backward();
        assertThatIllegalStateException()
                .isThrownBy(new Sgd(List.of(sound, expanded), 1)::step)
                .withMessageContaining("expanded view");
        assertThat(sound.item()).isEqualTo(1);
    }

    @Test
    void aStateWithANegativeCountIsRefusedWhole() {
        Optimizer optimizer = new Adam(List.of(Tensor.ones(1).requiresGrad(true)), 1);
        Map<String, Tensor> state = new HashMap<>(optimizer.state());
        state.put("0.exp_avg", Tensor.ones(1));
        state.put("0.step", Tensor.scalar(-1));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> optimizer.loadState(state))
                .withMessageContaining("0.step is -1");
        assertThat(optimizer.state().get("0.exp_avg").item()).isZero();
    }

    @Test
    void theResultOfAnOperationIsNoParameter() {
        Tensor scaled = Tensor.ones(2, 2).requiresGrad(true).mul(0.02);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new Sgd(List.of(scaled), 1))
                .withMessageContaining("detach()");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new Linear(scaled, null))
                .withMessageContaining("detach()");
    }
}
