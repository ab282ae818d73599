package dev.mezzo.cli;

import java.io.IOException;
import java.net.URI;
import java.nio.charset.CharacterCodingException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.text.Normalizer;
import java.util.Comparator;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/** The texts that the GPT learns from. */
final class Texts {
    private static final long MAX_BYTES = 512 << 20;

    private Texts() {}

    /** Reads UTF-8, {@link #normalized} and without its byte-order mark. */
    static String read(Path file) throws IOException {
        if (Files.isDirectory(file)) {
            throw new IOException("%s is a folder; pass a text file".formatted(file));
        }
        if (Files.size(file) > MAX_BYTES) {
            throw new IOException("%s is over the limit of %d MiB; pass a part of it".formatted(file, MAX_BYTES >> 20));
        }
        try {
            String text = Files.readString(file);
            // UTF-16 without a mark passes for UTF-8, with a zero beside every letter.
            if (text.indexOf(0) >= 0) {
                throw new IOException(
                        "%s has NUL bytes, so it is not UTF-8 text; save it as UTF-8 without them".formatted(file));
            }
            return normalized(text.replaceFirst("^\uFEFF", ""));
        } catch (CharacterCodingException e) {
            throw new IOException(
                    "%s is not UTF-8 text; save it as UTF-8, or convert it with iconv".formatted(file), e);
        }
    }

    /** Spells line endings and accents in one way, whichever system wrote them. */
    static String normalized(String text) {
        return Normalizer.normalize(text.replaceAll("\r\n?", "\n"), Normalizer.Form.NFC);
    }

    /** Returns Mezzo's own docs and sources, which the build packs beside the classes. */
    static String builtIn() throws IOException {
        URI readme = URI.create(Objects.requireNonNull(Texts.class.getResource("/corpus/README.md"))
                .toString());
        try (FileSystem _ = readme.getScheme().equals("jar") ? FileSystems.newFileSystem(readme, Map.of()) : null;
                Stream<Path> files =
                        Files.walk(Objects.requireNonNull(Path.of(readme).getParent()))) {
            StringBuilder text = new StringBuilder();
            // By name and not by folder, so that the held-out tenth comes from all over the project.
            Comparator<Path> order = Comparator.comparing((Path file) -> String.valueOf(file.getFileName()));
            for (Path file : files.filter(Files::isRegularFile)
                    .sorted(order.thenComparing(Path::toString))
                    .toList()) {
                text.append(read(file));
            }
            return text.toString();
        }
    }
}
