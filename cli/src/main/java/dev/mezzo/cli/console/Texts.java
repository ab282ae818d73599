package dev.mezzo.cli.console;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.text.Normalizer;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Reads the text files that commands are given. */
public final class Texts {
    private static final int MAX_BYTES = 512 << 20;
    private static final String BYTE_ORDER_MARK = "\uFEFF";

    /** How compressed files start, in hexadecimal. No text starts so. */
    private static final Map<String, String> PACKERS = Map.of(
            "1f8b.*",
            "gzip",
            "425a683.314159265359",
            "bzip2",
            "fd377a585a00.*",
            "xz",
            "28b52ffd.*",
            "zstd",
            "504b0304.*",
            "zip");

    private static final int BYTES_TO_TELL = 10;

    private Texts() {}

    /** Reads UTF-8, {@link #normalized} and without its byte-order mark. */
    public static String read(Path file) throws IOException {
        if (Files.isDirectory(file)) {
            throw new IOException("%s is a folder; pass a text file".formatted(file));
        }
        byte[] bytes = bytes(file);
        refusePacked(file, bytes);
        String text = decode(file, ByteBuffer.wrap(bytes));
        // UTF-16 without a mark passes for UTF-8, with a zero beside every letter.
        if (text.indexOf(0) >= 0) {
            throw new IOException(
                    "%s has NUL bytes, so it is not UTF-8 text; save it as UTF-8 without them".formatted(file));
        }
        return normalized(text.startsWith(BYTE_ORDER_MARK) ? text.substring(1) : text);
    }

    /** Returns each line as a text, empty ones too, so that results line up with the file. */
    public static List<String> lines(Path file) throws IOException {
        List<String> lines = read(file).lines().toList();
        if (lines.isEmpty()) {
            throw new IOException("%s is empty; pass a file with one text on each line".formatted(file));
        }
        return lines;
    }

    /** A file tells its size in advance, and a pipe only by reaching the limit. */
    private static byte[] bytes(Path file) throws IOException {
        if (Files.size(file) <= MAX_BYTES) {
            try (InputStream in = Files.newInputStream(file)) {
                byte[] bytes = in.readNBytes(MAX_BYTES);
                if (in.read() < 0) {
                    return bytes;
                }
            }
        }
        throw new IOException("%s is over the limit of %d MiB; pass a part of it".formatted(file, MAX_BYTES >> 20));
    }

    private static void refusePacked(Path file, byte[] bytes) throws IOException {
        String head = HexFormat.of().formatHex(bytes, 0, Math.min(bytes.length, BYTES_TO_TELL));
        for (Map.Entry<String, String> packer : PACKERS.entrySet()) {
            if (head.matches(packer.getKey())) {
                throw new IOException("%s is compressed with %s; unpack it first, and pass the text"
                        .formatted(file, packer.getValue()));
            }
        }
    }

    private static String decode(Path file, ByteBuffer bytes) throws IOException {
        try {
            return UTF_8.newDecoder().decode(bytes).toString();
        } catch (CharacterCodingException e) {
            long line = 1
                    + IntStream.range(0, bytes.position())
                            .filter(i -> bytes.get(i) == '\n')
                            .count();
            throw new IOException(
                    "%s is not UTF-8 text (see line %d); save it as UTF-8, or convert it with iconv"
                            .formatted(file, line),
                    e);
        }
    }

    /** Spells line endings and accents in one way, whichever system wrote them. */
    public static String normalized(String text) {
        return Normalizer.normalize(text.replaceAll("\r\n?", "\n"), Normalizer.Form.NFC);
    }
}
