package dev.mezzo.tests;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class JavadocTest {
    /** Doclint cannot be told to want comments without also wanting these tags. */
    private static final String MISSING_TAG = ".*: no @(param|return|throws)\\b.*";

    @Test
    @Tag("heavy")
    void everyExportedNameHasAWellFormedComment(@TempDir Path classes) throws IOException {
        List<String> options = new ArrayList<>(List.of(
                "-Xdoclint:all/protected",
                "-Xlint:-module,-incubating",
                "-Xmaxwarns",
                "100000",
                "-implicit:none",
                "--module-path",
                dependencies()));
        List<Path> sources = new ArrayList<>();
        for (String library : PageProgram.LIBRARIES) {
            Path root = Page.ROOT.resolve(library, "src/main/java");
            options.add("--module-source-path=dev.mezzo.%s=%s".formatted(library, root));
            try (Stream<Path> files = Files.list(root.resolve("dev/mezzo", library))) {
                files.filter(Files::isRegularFile).forEach(sources::add);
            }
        }
        options.add(PageProgram.LIBRARIES.stream()
                .map("dev.mezzo."::concat)
                .collect(joining(",", "-Xdoclint/package:", "")));

        assertThat(Javac.compile(sources, classes, options))
                .filteredOn(finding -> !finding.matches(MISSING_TAG))
                .isEmpty();
    }

    private static String dependencies() {
        return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
                .filter(
                        jar -> new File(jar)
                                .getName()
                                .matches(
                                        "(jspecify|jackson|junit-jupiter-api|junit-platform-commons|jqwik-api|opentest4j|apiguardian)-.*jar"))
                .collect(joining(File.pathSeparator));
    }
}
