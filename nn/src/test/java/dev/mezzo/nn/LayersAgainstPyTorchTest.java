package dev.mezzo.nn;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.PoolOptions;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class LayersAgainstPyTorchTest {
    record Case(String name, Layer layer, UnaryOperator<Tensor> call) {
        Case(String name, Layer layer) {
            this(name, layer, layer::forward);
        }

        @Override
        public String toString() {
            return name;
        }
    }

    static Stream<Case> cases() {
        Generator random = Generator.seeded(0);
        ConvOptions grouped = ConvOptions.DEFAULT
                .withStride(2, 1)
                .withPadding(1, 2)
                .withDilation(1, 2)
                .withGroups(2);
        Linear shared = new Linear(3, 3, false, random);
        MultiheadAttention widths = new MultiheadAttention(4, 2, 3, 2, 0, true, random);
        return Stream.of(
                new Case("linear", new Linear(4, 3, random)),
                new Case("conv", new Conv2d(2, 3, 3, ConvOptions.DEFAULT.withPadding(1), random)),
                new Case("groupedConv", new Conv2d(4, 2, 2, 3, grouped, false, random)),
                new Case(
                        "maxPool",
                        new MaxPool2d(PoolOptions.window(3)
                                .withStride(2)
                                .withPadding(1)
                                .withCeilMode(true))),
                new Case(
                        "avgPool",
                        new AvgPool2d(PoolOptions.window(3, 2)
                                .withStride(2)
                                .withPadding(1)
                                .withCeilMode(true))),
                new Case(
                        "conv1d",
                        new Conv1d(
                                4,
                                2,
                                3,
                                ConvOptions.DEFAULT
                                        .withStride(2)
                                        .withPadding(2)
                                        .withDilation(2)
                                        .withGroups(2),
                                random)),
                new Case(
                        "dilatedPool",
                        new MaxPool2d(PoolOptions.window(2).withStride(1).withDilation(2))),
                new Case("bareBatchNorm", new BatchNorm(3, 1e-5, 0.1, false)),
                new Case(
                        "attentionOfWidths",
                        widths,
                        x -> widths.attend(
                                x.slice(1, 0, 2),
                                x.slice(2, 0, 3),
                                x.slice(2, 2, 4).tanh(),
                                AttentionOptions.FULL)),
                new Case("adaptivePool", new AdaptiveAvgPool2d(3, 2)),
                new Case("layerNorm", new LayerNorm(2, 3)),
                new Case("groupNorm", new GroupNorm(2, 4, 0.01)),
                new Case("instanceNorm", new InstanceNorm(2)),
                new Case("affineInstanceNorm", new InstanceNorm(2, 0.01, true)),
                new Case("upsample", new Upsample(3)),
                new Case("bilinearUpsample", new Upsample(2, Upsample.Interpolation.BILINEAR)),
                new Case("alignedUpsample", new Upsample(2, Upsample.Interpolation.BILINEAR_ALIGNED)),
                new Case(
                        "convTranspose1d",
                        new ConvTranspose1d(
                                4,
                                6,
                                3,
                                ConvOptions.DEFAULT
                                        .withStride(2)
                                        .withPadding(1)
                                        .withOutputPadding(1)
                                        .withGroups(2),
                                random)),
                new Case(
                        "convTranspose2d",
                        new ConvTranspose2d(
                                2, 3, 2, 3, ConvOptions.DEFAULT.withStride(2).withPadding(1), false, random)),
                new Case("pools1d", new Sequential(new MaxPool1d(2), new AvgPool1d(2), new AdaptiveAvgPool1d(2))),
                new Case("rmsNorm", new RmsNorm(4)),
                new Case("batchNorm1d", new BatchNorm(3)),
                new Case("batchNorm2d", new BatchNorm(2, 0.01, 0.25)),
                new Case("relu", Activation.relu()),
                new Case("gelu", Activation.gelu()),
                new Case("geluTanh", Activation.geluTanh()),
                new Case("silu", Activation.silu()),
                new Case("tanh", Activation.tanh()),
                new Case("sigmoid", Activation.sigmoid()),
                new Case("softplus", Activation.softplus()),
                new Case("leakyRelu", Activation.leakyRelu(0.2)),
                new Case("elu", Activation.elu(1.5)),
                new Case("softmax", Activation.softmax(0)),
                new Case("logSoftmax", Activation.logSoftmax(1)),
                new Case(
                        "cnn",
                        new Sequential(
                                new Conv2d(1, 2, 2, ConvOptions.DEFAULT, random),
                                new BatchNorm(2),
                                Activation.relu(),
                                new MaxPool2d(2),
                                new Flatten(),
                                new Linear(4, 2, random))),
                new Case("tied", new Sequential(shared, Activation.tanh(), new Linear(shared.weight(), null))),
                new Case("attention", new MultiheadAttention(4, 2, random)),
                new Case("unbatchedAttention", new MultiheadAttention(4, 2, 0, false, random)),
                attention("causalAttention", (layer, x) -> layer.attend(x, AttentionOptions.CAUSAL)),
                attention("paddedAttention", (layer, x) -> layer.attend(x, AttentionOptions.FULL.withMask(unpadded()))),
                attention(
                        "crossAttention",
                        (layer, x) -> layer.attend(x.slice(1, 0, 2), x, x.tanh(), AttentionOptions.FULL)));
    }

    static Stream<Case> recurrentCases() {
        Generator random = Generator.seeded(0);
        RecurrentOptions deep = RecurrentOptions.DEFAULT.withLayers(2).withBidirectional(true);
        LSTM lstm = new LSTM(3, 2, deep, random);
        LSTM bare = new LSTM(3, 2, RecurrentOptions.DEFAULT.withBias(false), random);
        GRU gru = new GRU(3, 2, random);
        GRU deepGru = new GRU(3, 2, deep, random);
        return Stream.of(
                new Case("lstm", new LSTM(3, 2, random)),
                new Case(
                        "packedLstm",
                        lstm,
                        x -> joined(lstm.unroll(x, Tensor.of(new long[] {2, 5, 1}), start(x).tanh(), start(x)))),
                new Case(
                        "unbatchedLstm",
                        bare,
                        x -> joined(bare.unroll(
                                x,
                                null,
                                x.slice(0, 0, 1).slice(1, 0, 2),
                                x.slice(0, 0, 1).slice(1, 1, 3)))),
                new Case("gru", gru, x -> joined(gru.unroll(x, null))),
                new Case(
                        "packedGru",
                        deepGru,
                        x -> joined(deepGru.unroll(x, Tensor.of(new long[] {3, 1, 4}), start(x)))));
    }

    private static Tensor start(Tensor x) {
        return x.slice(1, 0, 4).slice(2, 0, 2).transpose(0, 1);
    }

    private static Tensor joined(LSTM.Result result) {
        return Tensor.cat(
                List.of(
                        result.output().flatten(),
                        result.hidden().flatten(),
                        result.cell().flatten()),
                0);
    }

    private static Tensor joined(GRU.Result result) {
        return Tensor.cat(List.of(result.output().flatten(), result.hidden().flatten()), 0);
    }

    static Stream<Case> transformerCases() {
        Generator random = Generator.seeded(0);
        TransformerOptions plain =
                TransformerOptions.DEFAULT.withFeedForwardWidth(3).withDropout(0);
        TransformerOptions tuned =
                plain.withNormFirst(true).withActivation(Tensor::gelu).withEpsilon(0.01);
        TransformerEncoderLayer encoder = new TransformerEncoderLayer(4, 2, tuned, random);
        return Stream.of(
                new Case("encoder", new TransformerEncoderLayer(4, 2, plain, random)),
                new Case(
                        "normFirstEncoder",
                        encoder,
                        x -> encoder.forward(x, AttentionOptions.CAUSAL.withMask(unpadded()))),
                decoder("decoder", plain),
                decoder("normFirstDecoder", tuned));
    }

    private static Tensor unpadded() {
        return Tensor.of(new boolean[] {true, true, false, true, false, false}, 2, 1, 1, 3);
    }

    private static Case decoder(String name, TransformerOptions options) {
        TransformerDecoderLayer layer = new TransformerDecoderLayer(4, 2, options, Generator.seeded(0));
        return new Case(
                name,
                layer,
                x -> layer.forward(
                        x.slice(1, 0, 2),
                        x.tanh(),
                        AttentionOptions.CAUSAL,
                        AttentionOptions.FULL.withMask(unpadded())));
    }

    @Test
    void aTransformersLayerDropsOutEveryBranchInTrainingAlone() {
        TransformerOptions options = TransformerOptions.DEFAULT
                .withFeedForwardWidth(3)
                .withNormFirst(true)
                .withDropout(1);
        Layer layer = new TransformerEncoderLayer(4, 2, options, Generator.seeded(0));
        Tensor x = Generator.seeded(1).randn(3, 4);
        assertThat(layer.forward(x).toFloatArray()).isEqualTo(x.toFloatArray());
        layer.eval();
        assertThat(layer.forward(x).toFloatArray()).isNotEqualTo(x.toFloatArray());
    }

    private static Case attention(String name, BiFunction<MultiheadAttention, Tensor, Tensor> call) {
        MultiheadAttention layer = new MultiheadAttention(4, 2, Generator.seeded(0));
        return new Case(name, layer, x -> call.apply(layer, x));
    }

    @ParameterizedTest
    @MethodSource({"cases", "recurrentCases", "transformerCases"})
    void matchesInF32(Case tested) {
        check(tested, DType.F32);
    }

    @ParameterizedTest
    @MethodSource({"cases", "recurrentCases", "transformerCases"})
    void matchesInF64(Case tested) {
        check(tested, DType.F64);
    }

    private static void check(Case tested, DType dtype) {
        String prefix = tested.name + "/";
        Layer layer = tested.layer;
        try (var _ = MemoryScope.open()) {
            layer.to(dtype);
            layer.loadState(PyTorch.under(prefix + "before/"));
            Tensor x = PyTorch.tensor(prefix + "x").to(dtype).requiresGrad(true);
            Tensor y = tested.call.apply(x);
            y.backward(PyTorch.tensor(prefix + "dy").to(dtype));

            assertThat(y.dtype()).isEqualTo(dtype);
            PyTorch.assertMatches(y, prefix + "y");
            PyTorch.assertMatches(x.grad(), prefix + "dx");
            Set<String> learned = PyTorch.under(prefix + "gradient/").keySet();
            assertThat(layer.parameters()).hasSameSizeAs(learned);
            learned.forEach(name ->
                    PyTorch.assertMatches(layer.namedParameters().get(name).grad(), prefix + "gradient/" + name));

            layer.eval();
            PyTorch.assertMatches(tested.call.apply(x), prefix + "evaluated");
            PyTorch.under(prefix + "after/")
                    .keySet()
                    .forEach(name -> PyTorch.assertMatches(layer.state().get(name), prefix + "after/" + name));
        } finally {
            layer.free();
        }
    }

    @Test
    void aCacheGivesWhatTheWholeSequenceDoes() {
        MultiheadAttention layer = new MultiheadAttention(4, 2, Generator.seeded(0));
        layer.loadState(PyTorch.under("causalAttention/before/"));
        try (var _ = MemoryScope.open();
                KvCache cache = new KvCache()) {
            List<Tensor> results = new ArrayList<>();
            for (Tensor piece :
                    PyTorch.tensor("causalAttention/x").to(DType.F32).split(new long[] {1, 2, 1}, 1)) {
                AttentionOptions misfit = AttentionOptions.FULL.withMask(Tensor.ones(DType.BOOL, 9, 9));
                assertThatIllegalArgumentException().isThrownBy(() -> layer.attend(piece, misfit, cache));
                results.add(layer.attend(piece, AttentionOptions.CAUSAL, cache));
            }
            assertThat(cache.length()).isEqualTo(4);
            PyTorch.assertMatches(Tensor.cat(results, 1), "causalAttention/y");
        }
    }
}
