package dev.mezzo.kernels.build;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import java.io.IOException;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassModel;
import java.lang.classfile.instruction.InvokeInstruction;
import java.net.URISyntaxException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class InlinerTest {
    @TempDir
    Path folder;

    @Test
    void noCallToAnInlineMethodSurvivesTheBuild() throws IOException, URISyntaxException {
        List<ClassModel> kernels = classesUnder(Path.of(Inliner.class
                .getProtectionDomain()
                .getCodeSource()
                .getLocation()
                .toURI()));
        assertThat(inlineMethods(kernels)).hasSizeGreaterThan(10);
        assertThat(calls(kernels)).doesNotContainAnyElementsOf(inlineMethods(kernels));
    }

    @Test
    void aHelperIsCopiedIntoAnotherFolderAndGivesTheSameResult() throws IOException, ReflectiveOperationException {
        compile(
                "@Inline public static int help(int x) { return x < 0 ? -x : 2 * x; }",
                "Helper.help(-3) + Helper.help(5)");
        assertThat(calls(classesUnder(folder))).contains("low/Helper.help(I)I");
        inline();
        assertThat(calls(classesUnder(folder))).doesNotContain("low/Helper.help(I)I");
        try (var loader = new URLClassLoader(new URL[] {folder.toUri().toURL()})) {
            assertThat(loader.loadClass("high.deeper.Caller").getMethod("call").invoke(null))
                    .isEqualTo(13);
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            @Inline public int help(int x) { return x; }                                                   | instance method
            @Inline public static int help(int x) { try { return 1 / x; } catch (Error e) { return 0; } }  | try block
            @Inline public static synchronized int help(int x) { return x; }                               | a lock
            @Inline public static int help(int x) { return switch (x) { case 1 -> 2; default -> 3; }; }    | switch
            static int hidden; @Inline public static int help(int x) { return hidden; }                    | cannot reach
            private static int own() { return 1; } @Inline public static int help(int x) { return own(); } | cannot reach
            """)
    void whatCannotBeCopiedIsRefused(String helper, String problem) throws IOException {
        compile(helper, "new Helper().help(1)");
        assertThatIllegalStateException()
                .isThrownBy(this::inline)
                .withMessageContaining("@Inline help")
                .withMessageContaining(problem);
    }

    private void compile(String helper, String call) throws IOException {
        Path low = Files.writeString(
                folder.resolve("Helper.java"),
                "package low; @interface Inline {} public class Helper { %s }".formatted(helper));
        Path high = Files.writeString(
                folder.resolve("Caller.java"),
                "package high.deeper; import low.Helper; public class Caller { public static int call() { return %s; } }"
                        .formatted(call));
        assertThat(ToolProvider.getSystemJavaCompiler()
                        .run(null, null, null, "-proc:none", "-d", folder.toString(), low.toString(), high.toString()))
                .isZero();
    }

    private void inline() throws IOException {
        Inliner.main(new String[] {folder.toString()});
    }

    private static List<ClassModel> classesUnder(Path root) throws IOException {
        List<ClassModel> classes = new ArrayList<>();
        try (Stream<Path> files = Files.walk(root)) {
            for (Path file :
                    files.filter(path -> path.toString().endsWith(".class")).toList()) {
                classes.add(ClassFile.of().parse(file));
            }
        }
        return classes;
    }

    private static List<String> inlineMethods(List<ClassModel> classes) {
        return classes.stream()
                .flatMap(model -> model.methods().stream()
                        .filter(method -> Helpers.isMarked(method, "Inline"))
                        .map(method ->
                                model.thisClass().asInternalName() + "." + method.methodName() + method.methodType()))
                .toList();
    }

    private static List<String> calls(List<ClassModel> classes) {
        return classes.stream()
                .flatMap(model -> model.methods().stream())
                .flatMap(Helpers::elements)
                .filter(InvokeInstruction.class::isInstance)
                .map(InvokeInstruction.class::cast)
                .map(call -> call.owner().asInternalName() + "." + call.name() + call.type())
                .toList();
    }
}
