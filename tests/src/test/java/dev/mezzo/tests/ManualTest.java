package dev.mezzo.tests;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ManualTest {
    private static final Path EXAMPLE = Page.ROOT.resolve("examples/first-steps");

    @Test
    @Tag("heavy")
    void everyJavaBlockRunsAndPrintsWhatItShows(@TempDir Path folder) throws IOException {
        assertRun(Page.all(), folder);
    }

    /** An example that a release breaks gets the changelog's upgrade step, and no other change. */
    @Tag("heavy")
    @ParameterizedTest
    @ValueSource(strings = {"0.1.0", "0.2.0"})
    void soDoesEveryOneOfAnEarlierRelease(String version, @TempDir Path folder) throws IOException {
        assertRun(Page.released(version), folder);
    }

    private static void assertRun(List<Page> pages, Path folder) throws IOException {
        assertThat(pages).hasSizeGreaterThan(5);
        List<Path> sources = new ArrayList<>();
        List<String> mainClasses = new ArrayList<>();
        List<String> expected = new ArrayList<>();
        for (Page page : pages) {
            assertThat(page.blocks("java")).as(page.name()).hasSize(page.text().split("```java", -1).length - 1);
            if (page.name().equals("spark.md")) {
                // The Spark module's own tests compile it.
                continue;
            }
            PageProgram program = new PageProgram(page);
            for (var source : program.sources().entrySet()) {
                sources.add(Files.writeString(folder.resolve(source.getKey() + ".java"), source.getValue()));
            }
            mainClasses.add(program.mainClass());
            expected.addAll(program.shownOutput());
            expected.add("finished " + program.mainClass());
        }
        assertThat(Javac.compile(sources, folder, List.of())).isEmpty();

        TinyModels.standInForRealOnes(folder);

        // In a JVM of its own, since the pages write files and change the runtime's settings.
        String output = Jvm.run(
                Reader.class,
                "@" + Page.ROOT.resolve("launcher/conf/required.args"),
                "-Duser.dir=" + folder,
                "-Dstdout.encoding=UTF-8",
                "-Dpages=" + String.join(",", mainClasses));
        assertThat(output.lines()).containsSubsequence(expected);
    }

    @ParameterizedTest
    @CsvSource({"java, src/main/java/example/Circle.java", "xml, pom.xml", "kotlin, build.gradle.kts"})
    void firstStepsQuotesTheExampleProject(String language, String file) throws IOException {
        String example = unindented(Files.readString(EXAMPLE.resolve(file)));
        assertThat(firstSteps().blocks(language))
                .isNotEmpty()
                .allSatisfy(block -> assertThat(example).contains(unindented(block.code())));
    }

    @Test
    void firstStepsNamesTheFlagsThatTheExampleRunsWith() throws IOException {
        String pom = Files.readString(EXAMPLE.resolve("pom.xml"));
        assertThat(Pattern.compile("`(--.*?)`").matcher(firstSteps().text()).results())
                .isNotEmpty()
                .allSatisfy(flag -> assertThat(pom).contains(">" + flag.group(1) + "<"));
    }

    @Test
    void theKernelOfTheManualIsThatOfTheExampleProject() throws IOException {
        String example =
                Files.readString(Page.ROOT.resolve("examples/custom-kernel/src/main/java/kernels/SquaredRelu.java"));
        assertThat(Page.read(Page.ROOT.resolve("docs/kernels.md")).blocks("java"))
                .map(Page.Block::code)
                .contains(example);
    }

    private static Page firstSteps() throws IOException {
        return Page.read(Page.ROOT.resolve("docs/first-steps.md"));
    }

    private static String unindented(String code) {
        return code.lines().map(String::strip).collect(joining("\n"));
    }

    /** Runs the pages that were compiled into the working directory. */
    static final class Reader {
        public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
            try (var loader = new URLClassLoader(new URL[] {Path.of("").toUri().toURL()})) {
                for (String name : System.getProperty("pages").split(",", -1)) {
                    Class<?> page = loader.loadClass(name);
                    page.getMethod("main", String[].class)
                            .invoke(page.getConstructor().newInstance(), (Object) arguments);
                    System.out.println("finished " + name);
                }
            }
        }

        private Reader() {}
    }
}
