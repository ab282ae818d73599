package dev.mezzo.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Weights that differ from the model in the ways that others' do. scripts/fixtures/saved_models.py writes the samples. */
class ForeignWeightsTest {
    private static final Tensor CODES = Tensor.full(64, DType.F8_E4M3, 1);
    private static final Tensor SCALE = Tensor.scalar(0x1p-7f);

    @TempDir
    Path folder;

    private final Tensor weight = Tensor.zeros(1);
    private final Stateful model = () -> Map.of("fc.weight", weight.detach());

    private Weights stored(Map<String, Tensor> tensors) throws IOException {
        Safetensors.save(folder.resolve("model.safetensors"), tensors, Map.of());
        return Weights.from(folder);
    }

    @ParameterizedTest
    @CsvSource({"mlp.c_fc, 8", "attn.c_proj, 2"})
    void transposesGpt2sMatrices(String layer, int width) throws IOException {
        String prefix = "transformer.h.0." + layer + ".";
        Map<String, Tensor> linear = Map.of("weight", Tensor.zeros(width, 2), "bias", Tensor.zeros(width));
        Weights.from(Samples.python("saved/gpt2"))
                .without(name -> !name.startsWith(prefix))
                .renamed(name -> name.substring(prefix.length()))
                .transformed("weight"::equals, matrix -> matrix.transpose(0, 1))
                .loadInto(() -> linear);
        Map<String, Tensor> pytorch = Safetensors.load(Samples.python("saved/gpt2-outputs.safetensors"));
        assertThat(pytorch.get("x")
                        .matmul(linear.get("weight").transpose(0, 1))
                        .add(linear.get("bias"))
                        .toFloatArray())
                .isEqualTo(pytorch.get(layer).toFloatArray());
    }

    @Test
    void transformsInOrderAndFreesWhatThatMakes() throws IOException {
        Weights weights = stored(Map.of("fc.weight", Tensor.full(3, DType.I8, 1)))
                .transformed(_ -> true, codes -> codes.to(DType.F32).add(1))
                .transformed(_ -> true, floats -> floats.mul(2));
        long before = Memory.liveBytes();
        weights.loadInto(model);
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(before);
        assertThat(weight.item()).isEqualTo(8);
    }

    @Test
    void aTransformationThatGoesWrongChangesNothing() throws IOException {
        Weights weights = stored(Map.of("fc.weight", Tensor.ones(1)));
        Map.of(
                        "fc.weight has shape [1, 1], not [1]", weights.transformed(_ -> true, w -> w.reshape(1, 1)),
                        "failed on fc.weight: transpose", weights.transformed(_ -> true, w -> w.transpose(0, 1)),
                        "use without", weights.transformed(_ -> true, _ -> null),
                        "names such as [fc.weight]", weights.transformed("weight"::equals, w -> w))
                .forEach((message, wrong) -> assertThatIllegalArgumentException()
                        .isThrownBy(() -> wrong.loadInto(model))
                        .withMessageContaining(message));
        assertThat(weight.item()).isZero();
    }

    @Test
    void aTensorThatIsRenamedToNullIsLeftOut() throws IOException {
        stored(Map.of("weight", Tensor.ones(1), "mask", SCALE, "ids", SCALE))
                .renamed(name -> name.equals("weight") ? name : null)
                .renamed("fc."::concat)
                .loadInto(model);
        assertThat(weight.item()).isEqualTo(1);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"weight_scale", "weight_scale_inv", "weight_zero_point", "weight._scale", "scale_weight", "scale"
            })
    void fp8CodesNeverLoadWithoutTheirScale(String scale) throws IOException {
        Weights weights = stored(Map.of("fc.weight", CODES, "fc." + scale, SCALE));
        assertThat(weights.loadMatchingInto(model))
                .hasToString("extra fc.%s; fc.weight is F8_E4M3 with a scale beside it that the model lacks", scale);
        for (Weights careless : List.of(
                weights.without(name -> !name.equals("fc.weight")),
                weights.transformed("fc.weight"::equals, codes -> codes.reshape(1)))) {
            assertThat(careless.loadMatchingInto(model).misshapen()).hasSize(1);
        }
        assertThat(weight.item()).isZero();
    }

    @Test
    void fp8LoadsAloneOrWithItsScaleOrOnceThatIsApplied() throws IOException {
        stored(Map.of("fc.weight", CODES, "fc.input_scale", SCALE)).loadMatchingInto(model);
        assertThat(weight.item()).isEqualTo(64);

        Weights weights = stored(Map.of("fc.weight", CODES, "fc.weight_scale", SCALE));
        weights.without("fc.weight_scale"::equals)
                .transformed("fc.weight"::equals, codes -> codes.to(DType.F32).mul(SCALE))
                .loadInto(model);
        assertThat(weight.item()).isEqualTo(0.5);

        weights.loadInto(() -> Map.of("fc.weight", weight.detach(), "fc.weight_scale", Tensor.scalar(0f)));
        assertThat(weight.item()).isEqualTo(64);
    }

    @Test
    void aWiderWeightBesideAScaleLoadsOnceTheScaleIsLeftOut() throws IOException {
        Weights weights = stored(Map.of("fc.weight", CODES.to(DType.BF16), "fc.weight_scale", SCALE));
        assertThat(weights.loadMatchingInto(model).misshapen()).hasSize(1);
        assertThat(weight.item()).isZero();
        weights.without("fc.weight_scale"::equals).loadInto(model);
        assertThat(weight.item()).isEqualTo(64);
    }

    @ParameterizedTest
    @CsvSource({"no-count, 1", "vector-count, 7"})
    void loadsTheBatchNormsThatPyTorchLoads(String sample, double count) throws IOException {
        Map<String, Tensor> state = new LinkedHashMap<>();
        List.of("weight", "bias", "running_mean", "running_var")
                .forEach(name -> state.put("0." + name, Tensor.zeros(1)));
        state.put("0.num_batches_tracked", Tensor.scalar(1L));
        Weights.from(Samples.python("saved/batch-norm-" + sample + ".safetensors"))
                .loadInto(() -> state);
        assertThat(state.values()).extracting(Tensor::item).containsExactly(2.0, 3.0, 4.0, 5.0, count);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            module.      | ""      | removing the prefix 'module.' from the given names would match 100
            ""           | bert.   | adding the prefix 'bert.' to the given names would match 100
            transformer. | blocks. | replacing the prefix 'transformer.' of the given names with 'blocks.' would match 100
            """)
    void aHundredNamesThatDifferMakeAShortLine(String given, String wanted, String advice) throws IOException {
        Map<String, Tensor> file = new LinkedHashMap<>();
        Map<String, Tensor> state = new LinkedHashMap<>();
        for (int i = 0; i < 100; i++) {
            file.put(given + i + ".fc.weight", weight);
            state.put(wanted + i + ".fc.weight", weight);
        }
        Weights weights = stored(file);
        Stateful deep = () -> state;
        String line =
                "100 missing, such as %1$s0.fc.weight, %1$s1.fc.weight, %1$s2.fc.weight; 100 extra, such as %2$s0.fc.weight, %2$s1.fc.weight, %2$s2.fc.weight; %3$s"
                        .formatted(wanted, given, advice);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> weights.loadInto(deep))
                .withMessageContaining("(" + line + ")");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> deep.loadState(file))
                .withMessageContaining("(" + line + ")");
        assertThat(weights.loadMatchingInto(deep).missing()).hasSize(100);
    }

    @Test
    void suggestsNoPrefixForUnrelatedNames() {
        List<String> missing =
                IntStream.range(0, 9).mapToObj("a%d.weight"::formatted).toList();
        List<String> extra =
                IntStream.range(0, 9).mapToObj("b%d.weight"::formatted).toList();
        assertThat(new Weights.Mismatch(missing, extra, List.of()).toString()).endsWith("b2.weight");
    }

    @Test
    void refusesTiedNamesThatDiffer() throws IOException {
        Map<String, Tensor> tied = new TreeMap<>(Map.of("embed", weight, "head", weight));
        Weights untied =
                stored(Map.of("embed", Tensor.ones(1), "head", Tensor.ones(1).mul(2)));

        assertThatIllegalArgumentException()
                .isThrownBy(() -> untied.loadMatchingInto(() -> tied))
                .withMessageContaining("different values for embed and head");
        assertThat(weight.item()).isZero();
        untied.without("embed"::equals).loadInto(() -> tied);
        assertThat(weight.item()).isEqualTo(2);
        stored(Map.of("embed", Tensor.ones(1), "head", Tensor.ones(DType.F16, 1)))
                .loadInto(() -> tied);
        assertThat(weight.item()).isEqualTo(1);
    }

    @ParameterizedTest
    @CsvSource({
        "F32, 70000, F16, 'holds 70000.0, which overflows F16'",
        "F64, 1e39, F32, overflows F32",
        "BF16, 512, F8_E4M3, overflows F8_E4M3",
        "F32, -Infinity, F8_E4M3, holds -Infinity",
        "F32, 1e-9, F16, would become zero in F16",
        "F32, 0.5, I64, 'holds 0.5, which I64 lacks'",
        "F32, NaN, I32, holds NaN",
        "I64, 300, I8, 'holds 300, which I8 lacks'",
        "I8, -1, U8, holds -1",
        "U8, 2, BOOL, holds 2"
    })
    void refusesACastThatDoesMoreThanRoundAndChangesNothing(DType from, double value, DType to, String message)
            throws IOException {
        Weights weights = stored(Map.of("a", Tensor.ones(1), "w", Tensor.full(value, from, 1)));
        Map<String, Tensor> state = new TreeMap<>(Map.of("a", weight, "w", Tensor.zeros(to, 1)));

        assertThatIllegalArgumentException()
                .isThrownBy(() -> weights.loadInto(() -> state))
                .withMessageContainingAll("tensor 'w'", message);
        assertThat(weight.item()).isZero();
    }

    @ParameterizedTest
    @CsvSource({
        "F32, 2049, F16, 2048",
        "F32, -Infinity, F16, -Infinity",
        "F32, NaN, F8_E4M3, NaN",
        "F16, 7, I64, 7",
        "F32, 0, F16, 0",
        "I64, 1, BOOL, 1"
    })
    void loadsWhatACastOnlyRounds(DType from, double value, DType to, float expected) throws IOException {
        Tensor target = Tensor.ones(to, 1);
        stored(Map.of("w", Tensor.full(value, from, 1))).loadInto(() -> Map.of("w", target));
        assertThat(target.to(DType.F32).toFloatArray()).containsExactly(expected);
    }
}
