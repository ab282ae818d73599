package dev.mezzo.cli.train;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.mezzo.cli.console.Texts;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Text as editors save it. {@link GptCommandsTest} trains on such text. */
class TextsTest {
    private Path file;

    @BeforeEach
    void nameFile(@TempDir Path folder) {
        file = folder.resolve("my book.txt");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "caf\u00e9\n\n😀\n",
                "caf\u00e9\r\n\r\n😀\r\n",
                "caf\u00e9\r\r😀\r",
                "caf\u00e9\r\n\n😀\r",
                "\uFEFFcaf\u00e9\n\n😀\n",
                "cafe\u0301\n\n😀\n"
            })
    void everySpellingGivesOneText(String saved) throws IOException {
        assertThat(Texts.read(Files.writeString(file, saved))).isEqualTo("caf\u00e9\n\n😀\n");
    }

    @ParameterizedTest
    @CsvSource({
        "windows-1252, line 3",
        "UTF-16, line 1",
        "x-UTF-16LE-BOM, line 1",
        "UTF-16LE, line 3",
        "UTF-32BE, line 3"
    })
    void anotherEncodingIsRefusedAtItsFirstStrayByte(String encoding, String place) throws IOException {
        Files.writeString(file, "one\r\ntwo\r\ncaf\u00e9 au lait\r\n", Charset.forName(encoding));
        assertThatIOException()
                .isThrownBy(() -> Texts.read(file))
                .withMessageContainingAll(file + " is not UTF-8", place);
    }

    @ParameterizedTest
    @CsvSource({
        "gzip, 1f8b08000000000002032b49",
        "bzip2, 425a6839314159265359cb28",
        "xz, fd377a585a000004e6d6b446",
        "zstd, 28b52ffd0458210000746578",
        "zip, 504b030414000000000054a9"
    })
    void aCompressedTextIsToldByItsMethod(String method, String start) throws IOException {
        Files.write(file, HexFormat.of().parseHex(start));
        assertThatIOException()
                .isThrownBy(() -> Texts.read(file))
                .withMessageContaining("compressed with " + method + ";");
    }

    @Test
    void aTextMayStartWithTheLettersOfASignature() throws IOException {
        assertThat(Texts.read(Files.writeString(file, "BZh9 is how bzip2 starts")))
                .startsWith("BZh9");
    }

    @Test
    @EnabledOnOs({OS.LINUX, OS.MAC})
    void readsAPipeToItsEnd() throws Exception {
        assertThat(new ProcessBuilder("mkfifo", file.toString()).start().waitFor())
                .isZero();
        // More than a pipe holds at once.
        FutureTask<Path> writing = new FutureTask<>(() -> Files.writeString(file, "😀\r\n".repeat(50_000)));
        Thread.ofPlatform().daemon().start(writing);
        assertThat(Texts.read(file)).isEqualTo("😀\n".repeat(50_000));
        writing.get();
    }

    @Test
    void aTextOverTheLimitIsRefused() throws IOException {
        try (RandomAccessFile sparse = new RandomAccessFile(file.toFile(), "rw")) {
            sparse.setLength((512 << 20) + 1);
        }
        assertThatIOException().isThrownBy(() -> Texts.read(file)).withMessageContaining("limit of 512 MiB");
    }
}
