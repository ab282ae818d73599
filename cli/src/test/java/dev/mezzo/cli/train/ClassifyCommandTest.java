package dev.mezzo.cli.train;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.cli.CommandRun;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ClassifyCommandTest {
    private static final String IMAGES = "train-images-idx3-ubyte";
    private static final int SIDE = 4;

    @TempDir
    Path folder;

    /** Noisy images in which the row that the label names is bright. */
    @BeforeEach
    void writeDataSet() throws IOException {
        Random random = new Random(0);
        for (String part : List.of("train", "t10k")) {
            int count = part.equals("train") ? 330 : 70;
            ByteBuffer images = ByteBuffer.allocate(count * SIDE * SIDE);
            ByteBuffer labels = ByteBuffer.allocate(count);
            for (int i = 0; i < count; i++) {
                int label = random.nextInt(3);
                labels.put((byte) label);
                for (int pixel = 0; pixel < SIDE * SIDE; pixel++) {
                    images.put((byte) (random.nextInt(50) + (pixel / SIDE == label ? 200 : 0)));
                }
            }
            Files.write(folder.resolve(part + "-images-idx3-ubyte"), idx(images.array(), count, SIDE, SIDE));
            Files.write(folder.resolve(part + "-labels-idx1-ubyte"), idx(labels.array(), count));
        }
    }

    private static byte[] idx(byte[] elements, int... sizes) {
        ByteBuffer buffer = ByteBuffer.allocate(4 + 4 * sizes.length + elements.length);
        buffer.putInt(0x800 + sizes.length);
        Arrays.stream(sizes).forEach(buffer::putInt);
        buffer.put(elements);
        return buffer.array();
    }

    private CommandRun classify(String... options) {
        return CommandRun.of(
                Stream.concat(Stream.of("classify", folder), Stream.of(options)).toArray());
    }

    private Path gzip(String name, String newName) throws IOException {
        byte[] bytes = Files.readAllBytes(folder.resolve(name));
        Files.delete(folder.resolve(name));
        try (OutputStream zipped = new GZIPOutputStream(Files.newOutputStream(folder.resolve(newName)))) {
            zipped.write(bytes);
        }
        return folder.resolve(newName);
    }

    @ParameterizedTest
    @ValueSource(strings = {"f32", "bf16", "f16"})
    void learnsInEveryPrecision(String precision) {
        assertThat(classify("--precision", precision).out().lines())
                .hasSize(3)
                .last()
                .asString()
                .startsWith("epoch 3")
                .endsWith("accuracy 100.00%");
    }

    @Test
    void packingAndNamingChangeNothing() throws IOException {
        CommandRun plain = classify("--epochs", "1");
        assertThat(plain.status()).isZero();
        gzip(IMAGES, IMAGES + ".gz");
        gzip("train-labels-idx1-ubyte", "train-labels-idx1-ubyte");
        Files.move(folder.resolve("t10k-images-idx3-ubyte"), folder.resolve("t10k-images.idx3-ubyte"));
        Files.move(folder.resolve("t10k-labels-idx1-ubyte"), folder.resolve("t10k-labels-idx1-ubyte.gz"));
        assertThat(classify("--epochs", "1")).isEqualTo(plain);
    }

    @Test
    void faultyFilesAreNamed() throws IOException {
        byte[] good = Files.readAllBytes(folder.resolve(IMAGES));
        byte[] zipped = Files.readAllBytes(gzip(IMAGES, IMAGES));
        zipped[zipped.length - 6] ^= 1;
        assertRefused(zipped, "damaged");
        assertRefused(Arrays.copyOf(zipped, 100), "cut short");
        assertRefused(Arrays.copyOf(good, good.length - 1), "cut short");
        assertRefused(new byte[0], "cut short");
        assertRefused(Arrays.copyOf(good, good.length + 1), "holds more");
        assertRefused(idx(new byte[2], 2), "no MNIST-format file of images");
        assertRefused(idx(new byte[0], -1, -1, -1), "1 GiB");
        assertRefused(idx(new byte[16], 1, 4, 4), "330 labels");
        Files.delete(folder.resolve(IMAGES));
        assertThat(classify().err()).contains("no file " + IMAGES);
    }

    private void assertRefused(byte[] images, String reason) throws IOException {
        Files.write(folder.resolve(IMAGES), images);
        CommandRun run = classify();
        assertThat(run.status()).isEqualTo(1);
        assertThat(run.err()).hasLineCount(1).contains(IMAGES, reason);
    }

    @Test
    void theProfileIsOfTheLastEpochsSteps(@TempDir Path outputs) {
        assertThat(classify(
                                "--epochs",
                                "2",
                                "--profile",
                                outputs.resolve("steps.json").toString())
                        .out())
                .contains("profile of steps 7 to 12", "conv2d");
    }
}
