package dev.mezzo.amp;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.OperationInfo;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The PyTorch CPU preset against what PyTorch itself returned. */
class PyTorchDtypesTest {
    private static final List<DType> FLOATS = List.of(F32, F16, BF16);

    @Test
    void theTableHasEveryOperationInBothDtypes() throws IOException {
        for (String low : List.of("f16", "bf16")) {
            assertThat(table().stream()
                            .filter(row -> row.get(1).equals(low))
                            .map(row -> Cases.named(row.getFirst()).operation()))
                    .hasSameElementsAs(OperationInfo.builtIns().keySet());
        }
    }

    @Test
    void resultDtypesAgreeForEveryMixThatPyTorchAccepts() throws IOException {
        List<String> disagreements = new ArrayList<>();
        for (List<String> row : table()) {
            Cases.Case call = Cases.named(row.getFirst());
            List<List<DType>> mixes = mixes(call.arity());
            List<String> expected = row.subList(2, row.size());
            assertThat(expected).as(call.name()).hasSameSizeAs(mixes).anyMatch(dtype -> !dtype.equals("-"));
            for (int i = 0; i < mixes.size(); i++) {
                try (var _ = MemoryScope.open();
                        var _ = Autocast.to(DType.parse(row.get(1)), Policy.pytorchCpu())) {
                    DType got = call.call().apply(arguments(call, mixes.get(i))).dtype();
                    if (!expected.get(i).equals("-") && got != DType.parse(expected.get(i))) {
                        disagreements.add("%s%s in %s is %s, not %s"
                                .formatted(call, mixes.get(i), row.get(1), got, expected.get(i)));
                    }
                }
            }
        }
        assertThat(disagreements).isEmpty();
    }

    static List<Tensor> arguments(Cases.Case call, List<DType> dtypes) {
        return IntStream.range(0, call.arity())
                .mapToObj(i -> call.takesBounds()
                        ? Tensor.scalar(Cases.bounds()[i], dtypes.get(i))
                        : Tensor.ones(dtypes.get(i), 4, 4))
                .toList();
    }

    private static List<List<DType>> mixes(int arity) {
        return arity == 0
                ? List.of(List.of())
                : mixes(arity - 1).stream()
                        .flatMap(mix -> FLOATS.stream()
                                .map(last -> Stream.concat(mix.stream(), Stream.of(last))
                                        .toList()))
                        .toList();
    }

    private static List<List<String>> table() throws IOException {
        try (var in = PyTorchDtypesTest.class.getResourceAsStream("pytorch-cpu-dtypes.tsv")) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8)
                    .lines()
                    .filter(line -> !line.startsWith("#"))
                    .map(line -> List.of(line.split("\\s", -1)))
                    .toList();
        }
    }
}
