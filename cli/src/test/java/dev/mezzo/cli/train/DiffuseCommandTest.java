package dev.mezzo.cli.train;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.cli.CommandRun;
import java.awt.image.Raster;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Stream;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DiffuseCommandTest {
    /** Two images of 3 by 4 pixels, with a label each. */
    private static final String PIXELS = "#...##..###." + ".#.#....####";

    private static final String ONE_STEP = "1e-12";

    @TempDir
    Path data;

    @TempDir
    Path folder;

    @BeforeEach
    void writeDataSet() throws IOException {
        writeImages(PIXELS);
        Files.write(
                data.resolve("train-labels-idx1-ubyte"),
                ByteBuffer.allocate(10)
                        .putInt(0x801)
                        .putInt(2)
                        .put(new byte[] {0, 1})
                        .array());
    }

    private void writeImages(String pixels) throws IOException {
        ByteBuffer images = ByteBuffer.allocate(16 + pixels.length())
                .putInt(0x803)
                .putInt(2)
                .putInt(3)
                .putInt(4);
        pixels.chars().forEach(pixel -> images.put((byte) (pixel == '#' ? 255 : 0)));
        Files.write(data.resolve("train-images-idx3-ubyte"), images.array());
    }

    private CommandRun diffuse(String picture, Object... options) {
        return CommandRun.of(
                Stream.concat(Stream.of("diffuse", data, "--out", folder.resolve(picture)), Arrays.stream(options))
                        .toArray());
    }

    @Test
    void drawsEachLabelsImageInItsRow() throws IOException {
        CommandRun run = diffuse("a.png", "--steps", 80);
        assertThat(run.out()).matches("step 80  loss 0\\.\\d{4}  [\\d.]+ steps/s  samples in .*a\\.png\n");
        Raster grid = ImageIO.read(folder.resolve("a.png").toFile()).getRaster();
        // Each image has a border of one pixel, and each pixel is drawn twice as large.
        assertThat(new int[] {grid.getWidth(), grid.getHeight()}).containsExactly(10 * 6 * 2, 2 * 5 * 2);
        int right = 0;
        for (int column = 0; column < 10; column++) {
            for (int i = 0; i < PIXELS.length(); i++) {
                int value = grid.getSample(2 * (6 * column + 1 + i % 4), 2 * (5 * (i / 12) + 1 + i % 12 / 4), 0);
                right += (value > 127) == (PIXELS.charAt(i) == '#') ? 1 : 0;
            }
        }
        assertThat(right).isGreaterThan(10 * PIXELS.length() * 95 / 100);
    }

    @ParameterizedTest
    @ValueSource(strings = {"bf16", "f16"})
    @Tag("heavy")
    void aStoppedRunResumesWithItsSettingsAndTheSameBits(String precision) {
        Path whole = folder.resolve("whole.safetensors");
        Path parts = folder.resolve("parts.safetensors");
        assertThat(diffuse("a.png", "--precision", precision, "--seed", 5, "--steps", 3, "--save", whole)
                        .status())
                .isZero();
        CommandRun stopped = diffuse(
                "b.png", "--precision", precision, "--seed", 5, "--steps", 3, "--save", parts, "--minutes", ONE_STEP);
        assertThat(stopped.err()).contains("stopped after step 1 of 3");
        assertThat(diffuse("b.png", "--resume", parts, "--save", parts).out()).startsWith("step 3 ");
        assertThat(parts).hasSameBinaryContentAs(whole);
        assertThat(folder.resolve("b.png")).hasSameBinaryContentAs(folder.resolve("a.png"));
    }

    @Test
    void refusesWhatWouldSpoilARun() throws IOException {
        Path saved = folder.resolve("run.safetensors");
        assertThat(diffuse("a.png", "--steps", 2, "--save", saved).status()).isZero();
        assertThat(diffuse("a.png", "--save", saved).err()).contains("--overwrite");
        assertThat(diffuse("a.png", "--resume", saved, "--seed", 1).err()).contains("seed is 0 there and 1 here");
        assertThat(diffuse("a.png", "--resume", saved, "--steps", 1).err()).contains("--steps cannot be 1");
        assertThat(diffuse("a.png", "--minutes", 0).err()).contains("--minutes cannot be 0");
        assertThat(diffuse("a.jpg").err()).contains("--out writes .png");
        writeImages(PIXELS.replace("###", "..."));
        assertThat(diffuse("a.png", "--resume", saved).err()).contains("images-crc32");
    }
}
