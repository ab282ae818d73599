package dev.mezzo.bench;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.tensor.spi.OperationInfo;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class OperationCasesTest {
    private static String part(Case subject, int index) {
        return subject.name().split("/", -1)[index];
    }

    private static String operation(Case subject) {
        return part(subject, 1).split("-", -1)[0];
    }

    @Test
    void everyOperationHasACase() {
        assertThat(OperationCases.cases().stream().map(OperationCasesTest::operation))
                .containsAll(OperationInfo.builtIns().keySet());
    }

    @Test
    void pyTorchHasEveryCase() throws IOException {
        String table = Files.readString(Path.of("pytorch/operations.py"));
        assertThat(OperationCases.cases())
                .allSatisfy(subject -> assertThat(table)
                        .containsAnyOf(
                                "\"%s\":".formatted(part(subject, 1)),
                                "\"%s/%s\":".formatted(part(subject, 1), part(subject, 2))));
    }
}
