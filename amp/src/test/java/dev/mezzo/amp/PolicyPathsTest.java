package dev.mezzo.amp;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Chars;
import net.jqwik.api.constraints.Size;
import net.jqwik.api.constraints.StringLength;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PolicyPathsTest {
    private static final Policy STANDARD = Policy.standard();

    private static Layer model() {
        Generator random = Generator.seeded(0);
        return new Sequential(
                new Sequential(new Linear(32, 32, random), new Linear(32, 32, random)),
                new Sequential(new Linear(32, 32, random), new Linear(32, 32, random)));
    }

    @Property(seed = "1", tries = 3000)
    void aPathCoversWhatItsRegularExpressionMatches(
            @ForAll @Size(min = 1, max = 3) List<@Chars({'a', 'b', '*'}) @StringLength(min = 1, max = 3) String> path,
            @ForAll @Size(max = 3) List<@Chars({'a', 'b'}) @StringLength(min = 1, max = 3) String> layer,
            @ForAll boolean alone) {
        String text = String.join(".", path);
        String expression = text.replace(".", "\\.").replace("*", "[^.]*") + (alone ? "" : "(\\..*)?");
        String name = String.join(".", layer);

        assertThat(STANDARD.with("exp", Rule.ALWAYS, text + (alone ? "." : "")).rule("exp", name))
                .isEqualTo(!name.isEmpty() && name.matches(expression) ? Rule.ALWAYS : Rule.NEVER);
    }

    @Test
    void theLastPathHoldsWhenTheModelRuns() {
        Layer model = model();
        Policy policy = STANDARD.with("linear", Rule.NEVER, "*.1")
                .with("linear", Rule.ALWAYS, "1")
                .withPrecision(BF16);
        try (var _ = MemoryScope.open();
                var _ = Autocast.to(policy);
                var trace = Trace.open()) {
            model.forward(Tensor.ones(1, 32));

            assertThat(trace.entries()).flatMap(Trace.Entry::results).containsExactly(BF16, F32, BF16, BF16);
        }
        model.free();
    }

    @Test
    void weightsGetTheirFormatsUnlessAPathMatchesNothing() {
        Layer model = model();
        Policy policy = STANDARD.withWeights(ScaledFormat.INT8, "*")
                .withWeights(ScaledFormat.MXFP4, "*.1")
                .withWeights(null, "1.1");

        assertThatIllegalArgumentException()
                .isThrownBy(() ->
                        policy.exceptLayer("2").with("add", Rule.NEVER, "*.qkv").applyTo(model))
                .withMessageContainingAll("'2'", "'*.qkv'");
        assertThat(model.parameters()).hasSize(8);
        policy.applyTo(model);

        assertThat(Layers.all(model).values().stream()
                        .filter(Linear.class::isInstance)
                        .map(layer -> String.valueOf(((Linear) layer).scaledWeight())))
                .containsExactly("int8 [32, 32]", "mxfp4 [32, 32]", "int8 [32, 32]", "null");
        model.free();
    }

    private static List<DType> productsUnder(Policy policy, Layer... models) {
        try (var _ = MemoryScope.open();
                var _ = Autocast.to(BF16, policy);
                var trace = Trace.open()) {
            for (Layer model : models) {
                model.forward(Tensor.ones(1, 32));
            }
            return trace.entries().stream()
                    .flatMap(entry -> entry.results().stream())
                    .toList();
        }
    }

    @Test
    void aPathThatNoModelInTheScopeHasIsRefused() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> productsUnder(STANDARD.exceptLayer("1.*").exceptLayer("misspelt"), model()))
                .withMessageContaining("names 'misspelt', which");
        Layer small = new Sequential(new Linear(32, 32, Generator.seeded(0)));
        assertThat(productsUnder(STANDARD.exceptLayer("1.0"), small, model()))
                .containsExactly(BF16, BF16, BF16, F32, BF16);
    }

    @Test
    void aPathFindsItsLayerInAPartThatRunsAloneAndInAModelThatHasBeenWrapped() {
        Layer model = model();
        assertThat(productsUnder(
                        STANDARD.exceptLayer("1.0").exceptLayer("0.1"),
                        Layers.children(model).get("1")))
                .containsExactly(F32, BF16);
        var _ = new Sequential(model);
        assertThat(productsUnder(STANDARD.exceptLayer("0"), model)).containsExactly(F32, F32, BF16, BF16);
    }

    @Test
    void aLayerWithTwoPathsAnswersToBoth() {
        Layer shared = new Linear(32, 32, Generator.seeded(0));
        assertThat(productsUnder(STANDARD.exceptLayer("1"), new Sequential(shared, shared)))
                .containsExactly(F32, F32);
    }

    @Test
    void versionOneOfTheTextIsWrittenAndRead() {
        Policy policy = Policy.pytorchCuda()
                .withPrecision(BF16)
                .with("exp", Rule.FOLLOW)
                .with(Operation.named("my cube"), Rule.ALWAYS, ".")
                .with("matmul", Rule.NEVER, "layers.*.attention")
                .exceptLayer("odd #name")
                .withWeights(ScaledFormat.MXFP4, "layers")
                .withWeights(ScaledFormat.E4M3.perBlock(128, Long.MAX_VALUE), "head")
                .withWeights(null, "layers.0");
        String text = """
                mezzo-policy 1
                preset pytorch-cuda
                precision bf16
                rule exp FOLLOW
                rule matmul NEVER in layers.*.attention
                rule own:my+cube ALWAYS in .
                except odd+%23name
                weights mxfp4 in layers
                weights e4m3/128xall in head
                weights wide in layers.0
                """;

        assertThat(policy.toText()).isEqualTo(text);
        assertThat(Policy.parse(text)).isEqualTo(policy);
        assertThat(Policy.parse("\uFEFF# mine\r\n" + text.replace("\n", "\t # why\r\n\r\n  ")))
                .isEqualTo(policy);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "# nothing | is empty",
                "{} | starts with",
                "mezzo-policy 2 | newer Mezzo",
                "mezzo-policy 1;;rule layer_norm NEVER | line 3 of the policy: Policy.with: there is no operation",
                "mezzo-policy 1;rule add SOMETIMES | no rule",
                "mezzo-policy 1;rule add NEVER on a | [in PATH]",
                "mezzo-policy 1;weights q4 in a | mxfp4",
                "mezzo-policy 1;weights int8 in a..b | blocks.0.qkv",
                "mezzo-policy 1;precision i32 | BF16",
                "mezzo-policy 1;except a;preset standard | right after the heading"
            })
    void aBadTextIsRefusedWithItsFix(String lines, String message) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Policy.parse(lines.replace(';', '\n')))
                .withMessageContaining(message);
    }
}
