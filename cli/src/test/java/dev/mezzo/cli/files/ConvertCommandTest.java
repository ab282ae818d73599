package dev.mezzo.cli.files;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.cli.CommandRun;
import dev.mezzo.core.DType;
import dev.mezzo.io.Npy;
import dev.mezzo.io.Npz;
import dev.mezzo.io.Safetensors;
import dev.mezzo.io.TensorFile;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ConvertCommandTest {
    /** Files that Python wrote, which the tests of the io module also read. */
    static final Path SAVED = Path.of("../io/src/test/resources/python/saved");

    @TempDir
    Path directory;

    private Path in;
    private Path out;

    @BeforeEach
    void chooseFiles() {
        in = directory.resolve("in.safetensors");
        out = directory.resolve("out.safetensors");
    }

    @Test
    @DisabledOnOs(value = OS.WINDOWS, disabledReason = "replaces an open file")
    void castsFloatsInPlaceAndKeepsTheRest() throws IOException {
        Tensor third = Tensor.of(new float[] {1f / 3, -2}, 2, 1);
        Tensor step = Tensor.scalar(Long.MAX_VALUE);
        Safetensors.save(
                in, Map.of("w", third, "a/norm.w", third, "b[1]", third, "step", step), Map.of("format", "pt"));
        out = in;

        assertThat(convert("--to torch.Float16 --keep *norm* --keep b[?]").out())
                .contains("1 of 4 tensors cast to f16");
        try (TensorFile result = TensorFile.open(in)) {
            assertThat(result.metadata()).isEqualTo(Map.of("format", "pt"));
            assertThat(result.dtype("w")).isEqualTo(DType.F16);
            assertThat(result.shape("w")).isEqualTo(third.shape());
            assertThat(result.read("w").toFloatArray()).containsExactly(1365f / 4096, -2);
            assertThat(result.read("a/norm.w").toFloatArray()).containsExactly(1f / 3, -2);
            assertThat(result.dtype("b[1]")).isEqualTo(DType.F32);
            assertThat(result.read("step").toLongArray()).containsExactly(Long.MAX_VALUE);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "--to f16, 25.248, 25.25",
        "--to f16 --rounding TOWARD_ZERO, 25.248, 25.234375",
        "--to half, 65519, 65504",
        "--to f16 --saturate, -1e9, -65504",
        "--to f16 --rounding toward-zero, 1e9, 65504",
        "--to bfloat16, 1e9, 998244352",
        "--to float8_e4m3fn --saturate, Infinity, 448",
        "--to f8_e5m2, -Infinity, -Infinity",
        "--to f64, 0.5, 0.5"
    })
    void roundsAsAsked(String options, float value, float expected) throws IOException {
        save(value, Float.NaN);
        assertThat(convert(options).err()).isEmpty();
        assertThat(Safetensors.load(out).get("w").toFloatArray()).containsExactly(expected, Float.NaN);
    }

    @ParameterizedTest
    @CsvSource({"f16, 65520, bf16", "f8_e4m3, -465, f16", "f8_e5m2, 61440, f16", "bf16, 3.4e38, f32"})
    void refusesToOverflowAndLeavesTheOldFile(String dtype, float value, String wider) throws IOException {
        float[] values = new float[300_000];
        values[values.length - 1] = value;
        save(values);
        Files.writeString(out, "old");

        CommandRun run = convert("--to " + dtype);
        assertThat(run.status()).isEqualTo(1);
        assertThat(run.err())
                .hasLineCount(1)
                .contains("'w' holds " + value, "--saturate", "--keep 'w'", "--to " + wider);
        assertThat(out).hasContent("old");
        assertThat(directory.toFile().list()).hasSize(2);
    }

    @Test
    void warnsWhenInfinityBecomesNaN() throws IOException {
        save(Float.NEGATIVE_INFINITY);
        CommandRun run = convert("--to f8_e4m3");
        assertThat(run.status()).isZero();
        assertThat(run.err()).contains("infinities of 'w' became NaN");
    }

    @Test
    void stochasticRoundingIsUnbiasedRepeatableAndFreshForEachPieceAndTensor() throws IOException {
        int piece = 1 << 18;
        Tensor quarterStep = Tensor.full(1 + 0x1p-9, DType.F32, 2L * piece);
        Safetensors.save(in, Map.of("a", quarterStep, "b", quarterStep), Map.of());
        convert("--to bf16 --rounding stochastic --seed 7");
        byte[] first = Files.readAllBytes(out);
        double[] a = Safetensors.load(out).get("a").toDoubleArray();

        // The mean's standard deviation is 2^-7 * sqrt(3/16 / 2^19), or 4.7e-6.
        assertThat(Arrays.stream(a).average().orElseThrow()).isCloseTo(1 + 0x1p-9, within(2e-5));
        assertThat(Arrays.copyOfRange(a, 0, 100)).isNotEqualTo(Arrays.copyOfRange(a, piece, piece + 100));
        assertThat(a).isNotEqualTo(Safetensors.load(out).get("b").toDoubleArray());
        convert("--to bf16 --rounding stochastic --seed 7");
        assertThat(Files.readAllBytes(out)).isEqualTo(first);
        convert("--to bf16 --rounding stochastic --seed 8");
        assertThat(Files.readAllBytes(out)).isNotEqualTo(first);
    }

    @Test
    void convertsBetweenFormats() throws IOException {
        Safetensors.save(in, Map.of("w", Tensor.of(new double[] {0.1})), Map.of("format", "pt"));
        Path npz = directory.resolve("a.npz");
        Path npy = directory.resolve("w.npy");

        assertThat(CommandRun.of("convert", in, npz, "--to", "f32").err()).contains("metadata was left out");
        assertThat(Npz.load(npz).get("w").toDoubleArray()).containsExactly(0.1f);
        CommandRun.of("convert", npz, npy, "--to", "f16");
        assertThat(Npy.load(npy).toDoubleArray()).containsExactly(1638.0 / 16384);
        CommandRun.of("convert", npy, out, "--to", "bf16");
        assertThat(Safetensors.load(out).get("w").toDoubleArray()).containsExactly(205.0 / 2048);
    }

    @ParameterizedTest
    @CsvSource({"F4, 8, true", "U32, 1, false", "U16, 2, false"})
    void copiesATypeThatItLacksAndSaysIfItCannotReadIt(String type, int count, boolean warns) throws IOException {
        Files.write(in, QuantisedFile.bytes(type, count));
        CommandRun run = convert("--to f16");
        assertThat(run.out()).contains("1 of 2 tensors cast to f16");
        assertThat(run.err().contains("no dtype for 1 of the tensors")).isEqualTo(warns);
        assertThat(Files.readString(out, ISO_8859_1))
                .contains("\"codes\":{\"dtype\":\"%s\",\"shape\":[%d],".formatted(type, count))
                .contains(new String(HexFormat.of().parseHex("feffffff"), ISO_8859_1));
        try (TensorFile result = TensorFile.open(out)) {
            assertThat(result.read("scale").item()).isEqualTo(0.5);
        }
    }

    @ParameterizedTest
    @CsvSource(
            quoteCharacter = '"',
            value = {"other-members.npz, 3, 'meta.json' (file)", "../not-numbers.npz, 4, 'labels' (text)"})
    void leavesOutWhatIsNotNumbersWithALineOnEachButNeverInPlace(String sample, int count, String first)
            throws IOException {
        in = Files.copy(SAVED.resolve(sample), directory.resolve("in.npz"));
        assertThat(convert("--to f16").err()).hasLineCount(count).contains(first + " was left out");
        assertThat(Safetensors.load(out)).containsOnlyKeys("w");
        assertThat(Safetensors.load(out).get("w").toFloatArray()).containsExactly(0, 1, 2, 3, 4, 6);

        out = in;
        assertThat(convert("--to f16").err()).contains("would lose " + first);
        assertThat(in).hasSameBinaryContentAs(SAVED.resolve(sample));
    }

    @ParameterizedTest
    @ValueSource(strings = {"gpt2", "gpt2/model.safetensors.index.json"})
    void joinsTheShardsOfAModel(String model) throws IOException {
        in = SAVED.resolve(model);
        out = directory;
        assertThat(convert("--to bf16").out()).contains("16 of 16 tensors cast to bf16");
        Map<String, Tensor> joined = Safetensors.load(directory.resolve("model.safetensors"));
        try (TensorFile shards = TensorFile.open(in)) {
            assertThat(joined).containsOnlyKeys(shards.names());
            for (String name : shards.names()) {
                assertThat(joined.get(name).dtype()).isEqualTo(DType.BF16);
                assertThat(joined.get(name).toFloatArray())
                        .isEqualTo(shards.read(name).toFloatArray());
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"in.safetensors", "index.json"})
    void replacesNoPartOfAShardedModel(String part) throws IOException {
        save(1);
        in = Files.writeString(directory.resolve("index.json"), "{\"weight_map\": {\"w\": \"in.safetensors\"}}");
        out = directory.resolve(part);
        byte[] before = Files.readAllBytes(out);
        assertThat(convert("--to f16").err()).contains("a part of the sharded model");
        assertThat(out).hasBinaryContent(before);
    }

    @Test
    void warnsThatItAppliesNoScale() throws IOException {
        Safetensors.save(
                in, Map.of("weight", Tensor.ones(DType.F8_E4M3, 1), "weight_scale", Tensor.scalar(2f)), Map.of());
        assertThat(convert("--to bf16").err()).contains("no scale in the file was applied");
    }

    @Test
    void convertsAFileWithoutValues() throws IOException {
        save();
        assertThat(convert("--to f16").status()).isZero();
        assertThat(Safetensors.load(out).get("w").dtype()).isEqualTo(DType.F16);
    }

    @ParameterizedTest
    @CsvSource({
        "--to int8, 2, cannot be i8",
        "--to f17, 2, unknown dtype",
        "--saturate, 2, --to",
        "--to f16 --rounding up, 2, toward-zero",
        "--to f16 --keep ., 1, no name"
    })
    void explainsMisuse(String options, int status, String message) throws IOException {
        save(1);
        CommandRun run = convert(options);
        assertThat(run.status()).isEqualTo(status);
        assertThat(run.err()).hasLineCount(1).contains(message);
        assertThat(out).doesNotExist();
    }

    private void save(float... values) throws IOException {
        Safetensors.save(in, Map.of("w", Tensor.of(values)), Map.of());
    }

    private CommandRun convert(String options) {
        return CommandRun.of(Stream.concat(Stream.of("convert", in, out), Stream.of(options.split(" ")))
                .toArray());
    }
}
