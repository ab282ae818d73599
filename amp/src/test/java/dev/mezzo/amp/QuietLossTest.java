package dev.mezzo.amp;

import static dev.mezzo.amp.Rows.parameter;
import static dev.mezzo.amp.Rows.row;
import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.LayerNorm;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

@MemoryScoped(mayLeak = true)
class QuietLossTest {
    private static Trace traced(DType dtype, Policy policy, Runnable code) {
        try (var trace = Trace.withChecks();
                var _ = Autocast.to(dtype, policy)) {
            code.run();
            return trace;
        }
    }

    private static Layer angles() {
        return Activation.of(positions -> {
            Tensor angles = positions.matmul(row(1, 0.31f, 0.1f, 0.031f));
            return Tensor.cat(List.of(angles, angles), 1)
                    .transpose(0, 1)
                    .div(1.5)
                    .sin();
        });
    }

    @Test
    void theErrorIsThatOfRoundingForwardAndBackward() {
        // In bf16, 257 is 256 and 1/3 is 171/512.
        Tensor weight = parameter(1);
        List<Trace.Entry> entries = traced(
                        BF16,
                        Policy.standard(),
                        () -> row(257).matmul(weight).div(3).backward())
                .entries();

        assertThat(entries.getFirst().checks().orElseThrow().relativeError()).isCloseTo(1 / 257.0, within(1e-9));
        assertThat(entries.stream()
                        .filter(entry -> entry.backward() && entry.operation().equals("div")))
                .singleElement()
                .satisfies(entry -> assertThat(entry.checks().orElseThrow().relativeError())
                        .isCloseTo(171 / 512.0 * 3 - 1, within(1e-7)));
    }

    @Test
    void anglesFromAProductAreNamedWithTheirCure() {
        Layer model = new Sequential(Activation.relu(), angles());
        Tensor positions = Tensor.arange(0, 500, 1, F32).unsqueeze(1);
        Tensor exact = model.forward(positions);

        List<Trace.Culprit> losses =
                traced(BF16, Policy.standard(), () -> model.forward(positions)).quietLosses();

        assertThat(losses)
                .singleElement()
                .asString()
                .matches(
                        "matmul in layer 1 is off by 0.\\d+% in bf16, which sin makes \\d\\d%; keep it in f32 with policy.with\\(\"matmul\", Rule.NEVER, \"1\"\\)");
        Policy cured = losses.getFirst().applyTo(Policy.standard());
        assertThat(cured).isEqualTo(Policy.standard().with("matmul", Rule.NEVER, "1"));
        assertThat(traced(
                                BF16,
                                cured,
                                () -> assertThat(model.forward(positions).toFloatArray())
                                        .isEqualTo(exact.toFloatArray()))
                        .quietLosses())
                .isEmpty();
    }

    @Test
    void underflowsAreNamedTheWorstFirst() {
        Trace trace = traced(F16, Policy.standard(), () -> {
            row(1e-4f).matmul(row(3e-3f));
            row(1).matmul(parameter(1)).sum().mul(0x1p-30).backward();
        });

        assertThat(trace.quietLosses())
                .map(Object::toString)
                .satisfiesExactly(
                        first -> assertThat(first)
                                .startsWith("the gradient of sum is off by 100% in f16")
                                .contains("GradScaler"),
                        second -> assertThat(second)
                                .startsWith("matmul is off by")
                                .contains("underflow", "Rule.NEVER, \".\""));
    }

    @Test
    void aHealthyModelOfThirtyBlocksHasNoLossAndFitsAScreen() {
        Generator random = Generator.seeded(1);
        Layer model = new Sequential(Stream.<Layer>generate(() -> new Sequential(
                        new Linear(16, 16, random), Activation.gelu(), new Dropout(0.1, random), new LayerNorm(16)))
                .limit(30)
                .toList());
        Trace trace = traced(
                BF16,
                Policy.standard(),
                () -> model.forward(random.randn(8, 16))
                        .crossEntropy(Tensor.arange(8))
                        .backward());

        assertThat(trace.quietLosses()).isEmpty();
        assertThat(trace.tableByLayer().lines())
                .hasSize(32)
                .element(30)
                .asString()
                .matches("29 +4 +bf16 f32 +\\d \\w+ .*e-0[23] .*");
        assertThat(trace.tableByLayer(2).lines()).hasSize(122);
        model.free();
    }
}
