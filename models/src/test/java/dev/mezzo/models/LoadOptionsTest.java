package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class LoadOptionsTest {
    private static final String LOWERED = "model.layers.0.mlp.up_proj";
    private static final String EXCEPTED = "model.layers.1.mlp.up_proj";
    private static final Policy POLICY =
            Policy.standard().withPrecision(DType.BF16).exceptLayer("model.layers.1");

    private static Decoder load(LoadOptions options) throws IOException {
        return Decoder.load(Fixtures.folder("qwen3"), options);
    }

    /** Returns the dtypes in which the two layers gave their results. */
    private static List<DType> dtypes(Decoder model, Runnable use) {
        Map<String, DType> seen = new HashMap<>();
        List<Layers.Attachment> hooks = List.of(LOWERED, EXCEPTED).stream()
                .map(path -> Layers.hook(Layers.all(model).get(path), (inputs, layer) -> {
                    List<Tensor> results = layer.apply(inputs);
                    seen.put(path, results.getFirst().dtype());
                    return results;
                }))
                .toList();
        use.run();
        hooks.forEach(Layers.Attachment::close);
        return List.of(seen.get(LOWERED), seen.get(EXCEPTED));
    }

    private static List<DType> dtypes(Decoder model) {
        return dtypes(model, () -> model.forward(Tensor.zeros(DType.I64, 1, 2)));
    }

    @Test
    void aModelRunsUnderItsPolicyWithNoScopeOpen() throws IOException {
        Decoder model = load(LoadOptions.DEFAULT.withPolicy(POLICY));
        Tensor ids = Tensor.ones(DType.I64, 1, 2);
        for (Runnable use : List.<Runnable>of(
                () -> model.forward(ids),
                () -> model.forward(ids, ids),
                () -> model.forward(ids, model.newCaches()),
                () -> model.generate("a", 1, Sampling.GREEDY),
                () -> model.loss("a tensor", 4))) {
            assertThat(dtypes(model, use)).containsExactly(DType.BF16, DType.F32);
        }
    }

    @Test
    void anEmbedderGivesWhatItsPolicyGivesInAScope() throws IOException {
        Policy policy = Policy.standard().withPrecision(DType.BF16).withWeights(ScaledFormat.INT8, "*");
        Embedder plain = Embedder.load(Fixtures.folder("sentences"));
        policy.applyTo(plain);
        float[][] found = Embedder.load(Fixtures.folder("sentences"), policy).embed(Fixtures.TEXTS);
        assertThat(found).isNotEqualTo(plain.embed(Fixtures.TEXTS));
        try (var _ = Autocast.to(policy)) {
            assertThat(found).isEqualTo(plain.embed(Fixtures.TEXTS));
        }
    }

    @Test
    void aScopeOrARunOverridesThePrecisionAndKeepsTheExceptions() throws IOException {
        Decoder model = load(LoadOptions.DEFAULT.withPolicy(POLICY));
        try (var _ = Autocast.to(DType.F16)) {
            assertThat(dtypes(model)).containsExactly(DType.F16, DType.F32);
        }
        try (var _ = Autocast.to(DType.F16, Policy.standard().exceptLayer("model.layers.0"))) {
            assertThat(dtypes(model)).containsExactly(DType.F32, DType.F16);
        }
        for (DType precision : List.of(DType.F32, DType.F16)) {
            try (FineTuning run =
                    FineTuning.onText(model, "a tensor", FineTuningOptions.DEFAULT.withPrecision(precision))) {
                assertThat(dtypes(model, run::step)).containsExactly(precision, DType.F32);
            }
        }
    }

    @Test
    void aPrecisionCastsTheWeightsUnlessThereIsAPolicy() throws IOException {
        Decoder cast = load(LoadOptions.DEFAULT.withPrecision(DType.F16));
        assertThat(cast.parameters()).allMatch(parameter -> parameter.dtype() == DType.F16);
        assertThat(dtypes(cast)).containsExactly(DType.F16, DType.F16);
        Decoder stored = load(LoadOptions.DEFAULT.withPrecision(DType.F16).withPolicy(POLICY));
        assertThat(stored.parameters()).allMatch(parameter -> parameter.dtype() == DType.F32);
        assertThat(dtypes(stored)).containsExactly(DType.F16, DType.F32);
    }

    @Test
    void theDtypeTheFormatAndThePolicyCombine() throws IOException {
        Decoder model = load(LoadOptions.DEFAULT
                .withDType(DType.BF16)
                .withWeights(ScaledFormat.INT8)
                .withPolicy(POLICY.withWeights(null, EXCEPTED).withWeights(ScaledFormat.MXFP4, "lm_head")));
        Map<String, ScaledTensor> scaled = Adapter.scaledLayers(model);
        assertThat(model.parameters()).allMatch(parameter -> parameter.dtype() == DType.BF16);
        assertThat(scaled).doesNotContainKey(EXCEPTED).hasSize(15);
        assertThat(scaled.get("model.embed_tokens")).isSameAs(scaled.get("lm_head"));
        assertThat(scaled.get("lm_head").format()).isEqualTo(ScaledFormat.MXFP4);
        Tensor stored = load(LoadOptions.DEFAULT).namedParameters().get(LOWERED + ".weight");
        assertThat(scaled.get(LOWERED).toTensor().toFloatArray())
                .isEqualTo(ScaledTensor.of(stored.detach(), ScaledFormat.INT8)
                        .toTensor()
                        .toFloatArray());
    }

    @Test
    void anF64ModelComputesInF32OnceItIsNarrowed() throws IOException {
        Embedder model = Embedder.load(Fixtures.folder("distilbert"), ScaledFormat.INT8);
        Fixtures.assertClose(
                "vectors",
                Fixtures.matrix(model.embed(Fixtures.TEXTS)),
                Fixtures.expected("distilbert").get("vectors"),
                0.02);
        assertThatIllegalArgumentException()
                .isThrownBy(() ->
                        load(LoadOptions.DEFAULT.withWeights(ScaledFormat.INT8).withDType(DType.F64)))
                .withMessageContaining("cannot be F64");
    }

    @Test
    void aPathThatMatchesNoLayerIsRefused() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> load(LoadOptions.DEFAULT.withPolicy(POLICY.exceptLayer("encoder"))))
                .withMessageContaining("'encoder'");
    }
}
