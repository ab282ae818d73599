package dev.mezzo.tests;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/** Compiles sources against the tests' class path. */
final class Javac {
    private Javac() {}

    /** Returns the errors and warnings, each as its file, line and message. */
    static List<String> compile(List<Path> sources, Path classes, List<String> options) throws IOException {
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        var diagnostics = new DiagnosticCollector<JavaFileObject>();
        try (var files = javac.getStandardFileManager(diagnostics, null, UTF_8)) {
            files.setLocationFromPaths(StandardLocation.CLASS_OUTPUT, List.of(classes));
            List<String> all = Stream.concat(options.stream(), Stream.of("--add-modules", "jdk.incubator.vector"))
                    .toList();
            var _ = javac.getTask(null, files, diagnostics, all, null, files.getJavaFileObjectsFromPaths(sources))
                    .call();
        }
        return diagnostics.getDiagnostics().stream()
                .filter(diagnostic -> diagnostic.getKind() != Diagnostic.Kind.NOTE)
                .filter(diagnostic -> !diagnostic.getCode().equals("compiler.warn.incubating.modules"))
                .map(diagnostic -> diagnostic.toString().lines().findFirst().orElseThrow())
                .toList();
    }
}
