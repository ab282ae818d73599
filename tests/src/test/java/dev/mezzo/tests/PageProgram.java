package dev.mezzo.tests;

import static java.util.stream.Collectors.joining;

import dev.mezzo.tests.Page.Block;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The Java blocks of a page, as one program whose line numbers are the page's.
 *
 * <p>A block holds statements, or declarations, or a whole file with a {@code main}. A comment on or right below a
 * {@code println} is output, and so is a text block right below a Java one. A number in a comment on a primitive's
 * declaration is its value.
 */
record PageProgram(Page page) {
    /** The modules with an API. Each exports the package of its name. */
    static final List<String> LIBRARIES =
            List.of("core", "kernels", "tensor", "nn", "amp", "io", "text", "models", "testing");

    private static final String TEST_IMPORTS = Stream.of(
                    "static dev.mezzo.testing.AutocastLaws.*",
                    "static dev.mezzo.testing.GradientCheck.*",
                    "static dev.mezzo.testing.TensorAssertions.*",
                    "net.jqwik.api.Arbitrary",
                    "net.jqwik.api.ForAll",
                    "net.jqwik.api.Property",
                    "net.jqwik.api.Provide")
            .map("import %s;"::formatted)
            .collect(joining());

    private static final String IMPORTS = LIBRARIES.stream()
            .map("import dev.mezzo.%s.*;"::formatted)
            .collect(joining("", "import module java.base;import dev.mezzo.amp.search.*;", TEST_IMPORTS));

    private static final Pattern WHOLE_FILE = Pattern.compile("(?s)\\Apackage ([\\w.]+);.*?public class (\\w+)");
    private static final Pattern DECLARATIONS = Pattern.compile("\\A(@\\w+\\s+)?(static|final class|class|record) ");
    private static final Pattern PRINTED = Pattern.compile("println\\(.*\\);\\s*(//.*(\n *//.*)*)");
    private static final Pattern VALUE =
            Pattern.compile("(?m)^ *(byte|short|int|long|float|double) (\\w+) = .*; *// (-?\\d[\\w.]*)$");

    /** The class whose {@code main} runs the page. */
    String mainClass() {
        return page.name().replaceAll("\\W", "_");
    }

    /** Source code by class name. */
    Map<String, String> sources() {
        Map<String, String> sources = new LinkedHashMap<>();
        StringBuilder declarations = new StringBuilder();
        StringBuilder statements = new StringBuilder();
        for (Block block : page.blocks("java")) {
            Matcher file = WHOLE_FILE.matcher(block.code());
            if (file.find()) {
                sources.put(file.group(2), "\n".repeat(block.linesAbove()) + block.code());
                place(statements, block, "%s.%s.main(programArguments);\n".formatted(file.group(1), file.group(2)));
            } else if (DECLARATIONS.matcher(block.code()).find()) {
                place(declarations, block, block.code());
            } else {
                place(statements, block, withChecks(block.code()));
            }
        }
        String base = mainClass() + "_declarations";
        sources.put(base, IMPORTS + "class %s {%s}".formatted(base, declarations));
        sources.put(
                mainClass(),
                IMPORTS
                        + "public class %s extends %s { public void main(String[] programArguments) throws Exception {%s}}"
                                .formatted(mainClass(), base, statements));
        return sources;
    }

    /** The lines that the page says it prints, in order. */
    List<String> shownOutput() {
        List<String> lines = new ArrayList<>();
        for (Block block : page.blocks("java")) {
            PRINTED.matcher(block.code())
                    .results()
                    .flatMap(comment -> comment.group(1).lines())
                    .forEach(line -> lines.add(line.replaceFirst(" *// ?", "")));
            page.blocks("text").stream()
                    .filter(text -> text.follows(block))
                    .forEach(text -> lines.addAll(text.code().lines().toList()));
        }
        return lines;
    }

    private static String withChecks(String code) {
        return VALUE.matcher(code)
                .replaceAll(declaration -> Matcher.quoteReplacement(declaration
                                .group()
                                .substring(0, declaration.group().lastIndexOf("//")))
                        + "org.assertj.core.api.Assertions.assertThat($2).isEqualTo(($1) $3);");
    }

    private static void place(StringBuilder source, Block block, String code) {
        int lines = (int) source.chars().filter(c -> c == '\n').count();
        source.repeat('\n', block.linesAbove() - lines).append(code);
    }
}
