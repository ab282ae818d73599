package dev.mezzo.spark;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SparkManualTest {
    @ParameterizedTest
    @ValueSource(strings = {"../docs/spark.md", "src/test/resources/releases/0.2.0/spark.md"})
    void theManualsCodeCompiles(Path page, @TempDir Path folder) throws IOException {
        List<String> blocks = Pattern.compile("(?s)```java\n(.*?)```")
                .matcher(Files.readString(page))
                .results()
                .map(block -> block.group(1))
                .toList();
        String imports = Stream.of("core", "tensor", "nn", "io", "spark")
                        .map("import dev.mezzo.%s.*;"::formatted)
                        .collect(Collectors.joining())
                + "import module java.base; import org.apache.spark.sql.*; import org.apache.spark.ml.linalg.Vector;";
        String members = IntStream.range(0, blocks.size())
                .mapToObj(i -> blocks.get(i).matches("(?s)(public|record) .*")
                        ? blocks.get(i)
                        : "void block%d(SparkSession spark) throws IOException {%s}".formatted(i, blocks.get(i)))
                .collect(Collectors.joining());
        Path source = Files.writeString(folder.resolve("Page.java"), imports + "class Page {" + members + "}");
        ByteArrayOutputStream errors = new ByteArrayOutputStream();

        int status = ToolProvider.getSystemJavaCompiler().run(null, null, errors, "-proc:none", source.toString());

        assertThat(blocks).hasSizeGreaterThan(2);
        assertThat(status).as(errors.toString(StandardCharsets.UTF_8)).isZero();
    }
}
