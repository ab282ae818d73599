package dev.mezzo.cli.input;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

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

/** Text as editors save it.  */
class TextFileTest {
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
                "\uFEFFcaf\u00e9\n\n😀\n"
            })
    void everySpellingGivesOneText(String saved) throws IOException {
        assertThat(new TextFile(Files.writeString(file, saved)).read()).isEqualTo("caf\u00e9\n\n😀\n");
    }

    @ParameterizedTest
    @CsvSource({"windows-1252, line 3", "UTF-16LE, line 1", "UTF-32BE, line 1"})
    void anotherEncodingIsRefusedAtItsFirstStrayByte(String encoding, String place) throws IOException {
        Files.writeString(file, "one\r\ntwo\r\ncaf\u00e9 au lait\r\n", Charset.forName(encoding));
        assertThatIOException()
                .isThrownBy(() -> new TextFile(file).read())
                .withMessageContainingAll(file + " is not UTF-8", place);
    }

    @ParameterizedTest
    @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"})
    void aByteOrderMarkTellsTheEncoding(String encoding) throws IOException {
        Files.writeString(file, "\uFEFFcafe\u0301 😀 \uFFFD", Charset.forName(encoding));
        assertThat(new TextFile(file).read()).isEqualTo("cafe\u0301 😀 \uFFFD");
    }

    @Test
    void aCompressedTextIsRefused() throws IOException {
        Files.write(file, HexFormat.of().parseHex("1f8b08000000000002032b49"));
        assertThatIOException().isThrownBy(() -> new TextFile(file).read()).withMessageContaining("unpack");
    }

    @Test
    @EnabledOnOs({OS.LINUX, OS.MAC})
    void readsAPipeToItsEnd() throws Exception {
        assertThat(new ProcessBuilder("mkfifo", file.toString()).start().waitFor())
                .isZero();
        // More than a pipe holds at once.
        FutureTask<Path> writing = new FutureTask<>(() -> Files.writeString(file, "😀\r\n".repeat(50_000)));
        Thread.ofPlatform().daemon().start(writing);
        assertThat(new TextFile(file).read()).isEqualTo("😀\n".repeat(50_000));
        writing.get();
    }

    @Test
    void aTextOverTheLimitIsRefused() throws IOException {
        try (RandomAccessFile sparse = new RandomAccessFile(file.toFile(), "rw")) {
            sparse.setLength((512 << 20) + 1);
        }
        assertThatIOException().isThrownBy(() -> new TextFile(file).read()).withMessageContaining("limit of 512 MiB");
    }
}
