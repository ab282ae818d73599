package dev.mezzo.io;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The expected values are from {@code scripts/fixtures/scaled_formats.py}. */
final class ScaledFixturesTest {
    @ParameterizedTest
    @ValueSource(strings = {"int8", "e4m3", "mxfp8", "mxfp4"})
    void hardValuesComeOutAsFromMlDtypes(String name) throws IOException {
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> file =
                    Safetensors.load(Path.of("src/test/resources/python/scaled-formats.safetensors"));
            Tensor actual = ScaledTensor.of(file.get("values"), ScaledFormat.parse(name))
                    .toTensor();
            // An integer has no negative zero.
            double zero = name.equals("int8") ? 0.0 : -0.0;
            assertThat(actual.add(zero).toFloatArray())
                    .isEqualTo(file.get(name).add(zero).toFloatArray());
        }
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 1000, 300_000})
    void aStreamGivesWholeRowsInOrder(long columns) throws IOException {
        try (var _ = MemoryScope.open()) {
            Tensor flat = Tensor.arange(900_000);
            Tensor matrix = flat.reshape(-1, columns);
            List<Tensor> pieces = new ArrayList<>();
            TensorStream.of(flat.reshape(3, -1, columns)).forEachRows((rows, first) -> {
                assertThat(first)
                        .isEqualTo(pieces.stream()
                                .mapToLong(piece -> piece.size(0))
                                .sum());
                pieces.add(rows.copy().persist());
            });
            assertThat(pieces).hasSizeGreaterThan(2);
            assertThat(Tensor.cat(pieces, 0).eq(matrix).all().item()).isEqualTo(1);
            pieces.forEach(Tensor::free);
        }
    }
}
