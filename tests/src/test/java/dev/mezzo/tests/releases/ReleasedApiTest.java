package dev.mezzo.tests.releases;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** A program written against a release keeps compiling and running. Needs the jars of scripts/build-releases. */
@Tag("heavy")
class ReleasedApiTest {
    static Stream<String> versions() throws IOException {
        return Files.readAllLines(Path.of("../scripts/releases.txt")).stream()
                .filter(line -> !line.startsWith("#"))
                .map(line -> line.split(" ", -1)[0]);
    }

    @ParameterizedTest
    @MethodSource("versions")
    void everyExportedPackageIsCompatible(String version) throws IOException {
        Path folder = Path.of("../.releases", version);
        assertThat(folder).as("the jars that scripts/build-releases makes").isDirectory();
        List<Path> released;
        try (Stream<Path> jars = Files.list(folder)) {
            released = jars.toList();
        }
        List<Path> current = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
                .map(Path::of)
                .filter(entry -> entry.getFileName().toString().matches("mezzo-.*\\.jar"))
                .toList();

        assertThat(ApiComparison.exportedPackages(released)).contains("dev.mezzo.tensor", "dev.mezzo.io");
        assertThat(ApiComparison.breaks(released, current)).isEmpty();
    }
}
