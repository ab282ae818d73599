package dev.mezzo.amp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.tensor.spi.OperationInfo;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class PolicyTest {
    private static final Policy STANDARD = Policy.standard();

    private static List<String> governed() {
        return OperationInfo.builtIns().keySet().stream()
                .filter(name -> OperationInfo.builtIns().get(name).hasRule())
                .toList();
    }

    @Test
    void everyOperationHasADeliberateRule() {
        assertThat(Presets.STANDARD.keySet()).hasSameElementsAs(governed());
    }

    @Test
    void presetsNameOnlyRealOperations() {
        for (Map<String, Rule> preset : List.of(Presets.PYTORCH_CPU, Presets.PYTORCH_CUDA, Presets.TVM_RELAX)) {
            assertThat(preset.keySet()).isSubsetOf(governed());
        }
    }

    @Test
    void theManualsTableIsThatOfThePresets() throws IOException {
        List<Policy> columns = List.of(STANDARD, Policy.pytorchCpu(), Policy.pytorchCuda(), Policy.tvmRelax());
        List<String> documented = new ArrayList<>();
        Files.readAllLines(Path.of("..", "docs", "mixed-precision.md")).stream()
                .dropWhile(line -> !line.startsWith("| Operations |"))
                .takeWhile(line -> line.startsWith("|"))
                .skip(2)
                .map(line -> List.of(line.replaceAll("[` ]", "").split("\\|", -1)))
                .forEach(cells -> {
                    for (String operation : cells.get(1).split(",", -1)) {
                        documented.add(operation);
                        assertThat(columns.stream()
                                        .map(policy -> policy.rule(operation).name()))
                                .as(operation)
                                .containsExactlyElementsOf(cells.subList(2, 6));
                    }
                });
        assertThat(documented).containsExactlyInAnyOrderElementsOf(governed());
    }

    @Test
    void policiesAreImmutableValues() {
        Policy changed = STANDARD.with("exp", Rule.ALWAYS);
        assertThat(changed.rule("exp")).isEqualTo(Rule.ALWAYS);
        assertThat(STANDARD.rule("exp")).isEqualTo(Rule.NEVER);
        assertThat(changed)
                .isNotEqualTo(STANDARD)
                .hasToString(STANDARD.with("exp", Rule.ALWAYS).toString());
        assertThat(changed.with("exp", Rule.NEVER)).isEqualTo(STANDARD).hasSameHashCodeAs(STANDARD);
        assertThat(STANDARD.exceptLayer("a").exceptLayer("b"))
                .isEqualTo(STANDARD.exceptLayer("b").exceptLayer("a"))
                .isNotEqualTo(STANDARD);
    }

    @Test
    void misuseSaysWhatToDo() {
        assertThatThrownBy(() -> STANDARD.with("layer_norm", Rule.NEVER))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContainingAll("'layer_norm'", "layerNorm");
        assertThatThrownBy(() -> STANDARD.with("reshape", Rule.ALWAYS))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining("never recasts");
        for (String path : List.of("", "blocks.", "a..b")) {
            assertThatThrownBy(() -> STANDARD.exceptLayer(path))
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContaining("blocks.0.qkv");
        }
    }
}
