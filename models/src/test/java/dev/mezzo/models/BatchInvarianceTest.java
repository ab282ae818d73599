package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.nn.KvCache;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import net.jqwik.api.Tag;

/** On the Java back end, a result has the same bits whatever is computed beside it. The models are wide enough to have panels. */
final class BatchInvarianceTest {
    private static final List<LoadOptions> OPTIONS = Stream.concat(
                    Stream.of(DType.F32, DType.BF16, DType.F16, DType.I8).map(LoadOptions.DEFAULT::withPrecision),
                    Stream.of("int8", "int4", "e4m3", "mxfp4")
                            .map(ScaledFormat::parse)
                            .map(LoadOptions.DEFAULT::withWeights))
            .toList();

    /** Copies a tiny model with new weights, eight times as wide and with room for more tokens. */
    private static Pretrained widened(String name, long seed, Path folder) throws IOException {
        Fixtures.copy(name, folder);
        int width =
                Fixtures.json(folder.resolve("config.json")).get("hidden_size").asInt();
        Fixtures.edit(
                folder.resolve("config.json"),
                "{'hidden_size': %s, 'intermediate_size': 160, 'max_position_embeddings': 320}".formatted(8 * width));
        Generator random = Generator.seeded(seed);
        Fixtures.editWeights(
                folder,
                weights -> weights.replaceAll((_, weight) -> !weight.dtype().isFloating()
                        ? weight
                        : random.randn(Arrays.stream(weight.shape().toArray())
                                        .map(size -> size == 96 || size == 2 ? size : 8 * size)
                                        .toArray())
                                .mul(weight.rank() == 1 ? 1 : 0.1)));
        LoadOptions options = OPTIONS.get(Math.floorMod(seed, OPTIONS.size()));
        return name.equals("llama") ? Decoder.load(folder, options) : Embedder.load(folder, options);
    }

    @Property(tries = 20, seed = "1", shrinking = ShrinkingMode.OFF)
    void aTextHasOneVectorAloneAndInAnyBatch(@ForAll long seed) throws IOException {
        SplittableRandom random = new SplittableRandom(seed);
        List<String> texts = Stream.generate(
                        () -> Fixtures.STORY.repeat(3).substring(random.nextInt(20), 20 + (1 << random.nextInt(10))))
                .limit(random.nextInt(2, 6))
                .toList();
        Path folder = Files.createTempDirectory("mezzo");
        try (var _ = MemoryScope.open()) {
            Embedder model = (Embedder) widened("bert", seed, folder);
            float[][] together = model.embed(texts);
            for (int i = 0; i < texts.size(); i++) {
                assertThat(model.embed(List.of(texts.get(i)))[0]).isEqualTo(together[i]);
            }
            model.free();
        } finally {
            Fixtures.delete(folder);
        }
    }

    @Property(tries = 20, seed = "2", shrinking = ShrinkingMode.OFF)
    @Tag("heavy")
    void aTokenHasTheSameLogitsWithAndWithoutACacheAndInABatch(@ForAll long seed) throws IOException {
        SplittableRandom random = new SplittableRandom(seed);
        int length = random.nextInt(5) == 0 ? random.nextInt(257, 300) : random.nextInt(2, 70);
        Path folder = Files.createTempDirectory("mezzo");
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            Decoder model = (Decoder) widened("llama", seed, folder);
            Tensor batch = Generator.seeded(seed).randint(0, 96, 2, length), ids = batch.slice(0, 1, 2);
            Tensor whole = model.forward(batch).slice(0, 1, 2);
            List<KvCache> caches = model.newCaches();
            for (int start = 0, end; start < length; start = end) {
                end = Math.min(length, start + (random.nextBoolean() ? 1 : random.nextInt(1, length)));
                assertThat(model.forward(ids.slice(1, start, end), caches).toFloatArray())
                        .isEqualTo(whole.slice(1, start, end).toFloatArray());
            }
            caches.forEach(KvCache::close);
            model.free();
        } finally {
            Fixtures.delete(folder);
        }
    }
}
