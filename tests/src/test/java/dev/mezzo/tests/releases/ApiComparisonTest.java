package dev.mezzo.tests.releases;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.spi.ToolProvider;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Shows that the comparison with the releases can fail, and on what. */
@Tag("heavy")
class ApiComparisonTest {
    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            class A { public void f() {} }           | class A {}                                  | api.A.f: METHOD_REMOVED
            class A { protected void f() {} }        | class A { protected final void f() {} }     | api.A.f: METHOD_NOW_FINAL
            class A { public int f() { return 0; } } | class A { public long f() { return 0; } }   | api.A.f: METHOD_RETURN_TYPE_CHANGED
            class A { public void f() {} }           | class A { public void f() throws Exception {} } | api.A.f: METHOD_NOW_THROWS_CHECKED_EXCEPTION
            class A {}                               | class A { public A(int x) {} }              | api.A.new: CONSTRUCTOR_REMOVED
            final class A { A(int x) {} }            | final class A { A(long x) {} }              |
            interface A {}                           | interface A { void f(); }                   | api.A.f: METHOD_ADDED_TO_INTERFACE
            enum A { X }                             | enum A { X, Y }                             | api.A.Y: new constant
            class A {}                               | class A { public void f() {} }              |
            sealed interface A {} non-sealed interface B extends A {} | sealed interface A { void f(); } non-sealed interface B extends A {} |
            """)
    void findsWhatBreaksAProgramAndNothingElse(String before, String after, String expected) throws IOException {
        assertThat(ApiComparison.breaks(List.of(jar("before", before)), List.of(jar("after", after))))
                .isEqualTo(expected == null ? List.of() : List.of(expected));
    }

    private Path jar(String name, String type) throws IOException {
        Path root = Files.createDirectory(folder.resolve(name));
        Path module = Files.writeString(root.resolve("module-info.java"), "module m { exports api; }");
        Path source = Files.writeString(root.resolve("A.java"), "package api; public " + type);
        Path jar = folder.resolve(name + ".jar");
        run("javac", "-d", root + "/classes", module.toString(), source.toString());
        run("jar", "--create", "--file", jar.toString(), "-C", root + "/classes", ".");
        return jar;
    }

    private static void run(String tool, String... arguments) {
        assertThat(ToolProvider.findFirst(tool).orElseThrow().run(System.out, System.err, arguments))
                .isZero();
    }
}
