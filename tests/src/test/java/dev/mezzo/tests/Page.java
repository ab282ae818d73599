package dev.mezzo.tests;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A page of the manual. */
record Page(String name, String text) {
    /** The root of the checkout. */
    static final Path ROOT = Path.of("..");

    private static final Pattern FENCED = Pattern.compile("(?ms)^ *```(\\w*)\n(.*?)^ *```$");

    /** A fenced block, whose code begins after {@code linesAbove} lines of its page. */
    record Block(int linesAbove, String code) {
        /** Whether only the two fences and a blank line lie between. */
        boolean follows(Block other) {
            return linesAbove == other.linesAbove + other.code.lines().count() + 3;
        }
    }

    static List<Page> all() throws IOException {
        List<Page> pages = new ArrayList<>(List.of(read(ROOT.resolve("README.md"))));
        pages.addAll(in(ROOT.resolve("docs")));
        return pages;
    }

    /** Returns the pages of a release's manual, of which only the examples have been kept. */
    static List<Page> released(String version) throws IOException {
        return in(Path.of("src/test/resources/releases", version, "manual"));
    }

    private static List<Page> in(Path folder) throws IOException {
        List<Page> pages = new ArrayList<>();
        try (Stream<Path> files = Files.list(folder)) {
            for (Path file :
                    files.filter(f -> f.toString().endsWith(".md")).sorted().toList()) {
                pages.add(read(file));
            }
        }
        return pages;
    }

    static Page read(Path file) throws IOException {
        return new Page(file.getFileName().toString(), Files.readString(file));
    }

    List<Block> blocks(String language) {
        return FENCED.matcher(text)
                .results()
                .filter(fence -> fence.group(1).equals(language))
                .map(fence -> new Block(
                        (int) text.substring(0, fence.start(2)).lines().count(), fence.group(2)))
                .toList();
    }
}
