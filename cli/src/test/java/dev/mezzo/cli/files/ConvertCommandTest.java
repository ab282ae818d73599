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
    void castsFloatsAndKeepsTheRest() throws IOException {
        Tensor third = Tensor.of(new float[] {1f / 3, -2}, 2, 1);
        Tensor step = Tensor.scalar(Long.MAX_VALUE);
        Safetensors.save(
                in, Map.of("w", third, "a/norm.w", third, "b[1]", third, "step", step), Map.of("format", "pt"));
        assertThat(convert("--to torch.Float16 --keep *norm* --keep b[?]").out())
                .contains("1 of 4 tensors cast to f16");
        try (TensorFile result = TensorFile.open(out)) {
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
        "--to f16 --rounding toward-zero --saturate, 1e9, 65504",
        "--to bfloat16, 1e9, 998244352",
        "--to float8_e4m3fn --saturate, Infinity, 448",
        "--to f8_e5m2, -Infinity, -Infinity",
        "--to f16 --allow-underflow, 1e-9, 0",
        "--to f64, 0.5, 0.5"
    })
    void roundsAsAsked(String options, float value, float expected) throws IOException {
        save(value, Float.NaN);
        assertThat(convert(options).err()).isEmpty();
        assertThat(Safetensors.load(out).get("w").toFloatArray()).containsExactly(expected, Float.NaN);
    }

    @ParameterizedTest
    @CsvSource({
        "f16, 65520",
        "f8_e4m3, -465",
        "f8_e5m2, 61440",
        "bf16, 3.4e38",
        "f8_e4m3, -Infinity",
        "f16 --rounding toward-zero, 1e9"
    })
    void refusesToOverflowAndLeavesTheOldFile(String dtype, float value) throws IOException {
        float[] values = new float[300_000];
        values[values.length - 1] = value;
        save(values);
        Files.writeString(out, "old");

        CommandRun run = convert("--overwrite --to " + dtype);
        assertThat(run.status()).isEqualTo(1);
        assertThat(run.err()).hasLineCount(1).contains("'w' holds " + value, "--saturate", "--keep 'w'");
        assertThat(out).hasContent("old");
        assertThat(directory.toFile().list()).hasSize(2);
    }

    @Test
    void refusesToTurnMostOfATensorIntoZeros() throws IOException {
        save(0, 0, 0, 1e-4f, 1);
        assertThat(convert("--to f8_e4m3").status()).isZero();

        save(0, 0, 1e-4f, 1e-4f, 1);
        assertThat(convert("--to f8_e4m3 --overwrite").err())
                .contains("'w' has 3 values that are not zero, and 2 of them", "--allow-underflow");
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
        convert("--to bf16 --rounding stochastic --seed 7 --overwrite");
        assertThat(Files.readAllBytes(out)).isEqualTo(first);
        convert("--to bf16 --rounding stochastic --seed 8 --overwrite");
        assertThat(Files.readAllBytes(out)).isNotEqualTo(first);
    }

    @Test
    void convertsBetweenFormats() throws IOException {
        Safetensors.save(in, Map.of("w", Tensor.of(new double[] {0.1})), Map.of("author", "me"));
        Path npz = directory.resolve("a.npz");
        Path npy = directory.resolve("w.npy");

        assertThat(CommandRun.of("convert", in, npz, "--to", "f32").err()).contains("--drop __metadata__");
        CommandRun.of("convert", in, npz, "--to", "f32", "--drop", "__metadata__");
        assertThat(Npz.load(npz).get("w").toDoubleArray()).containsExactly(0.1f);
        CommandRun.of("convert", npz, npy, "--to", "f16");
        assertThat(Npy.load(npy).toDoubleArray()).containsExactly(1638.0 / 16384);
        CommandRun.of("convert", npy, out, "--to", "bf16");
        assertThat(Safetensors.load(out).get("w").toDoubleArray()).containsExactly(205.0 / 2048);
    }

    @ParameterizedTest
    @CsvSource({"F4, 8", "U32, 1", "U16, 2"})
    void copiesATypeThatItLacks(String type, int count) throws IOException {
        Files.write(in, QuantisedFile.bytes(type, count));
        CommandRun run = convert("--to f16");
        assertThat(run.out()).contains("1 of 2 tensors cast to f16");

        assertThat(Files.readString(out, ISO_8859_1))
                .contains("\"codes\":{\"dtype\":\"%s\",\"shape\":[%d],".formatted(type, count))
                .contains(new String(HexFormat.of().parseHex("feffffff"), ISO_8859_1));
        try (TensorFile result = TensorFile.open(out)) {
            assertThat(result.read("scale").item()).isEqualTo(0.5);
        }
    }

    @Test
    void leavesOutWhatIsNotNumbersOnlyWhenAsked() throws IOException {
        in = SAVED.resolve("other-members.npz");

        assertThat(convert("--to f16").err()).contains("'meta.json' (file)", "--drop 'meta.json'");
        assertThat(out).doesNotExist();
        assertThat(convert("--to f16 --drop ??*").status()).isZero();
        assertThat(Safetensors.load(out)).containsOnlyKeys("w");
        assertThat(Safetensors.load(out).get("w").toFloatArray()).containsExactly(0, 1, 2, 3, 4, 6);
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
        assertThat(convert("--to f16 --overwrite").err()).contains("would change the input");
        assertThat(out).hasBinaryContent(before);
    }

    @ParameterizedTest
    @ValueSource(strings = {"fc.weight_scale", "fc.weight_scale_inv", "fc.scale", "fc.w_Scaling", "scales.fc.weight"})
    void refusesToCastCodesWithoutTheirScaleAndNeverRoundsAScale(String scale) throws IOException {
        Safetensors.save(
                in,
                Map.of(
                        "fc.weight",
                        Tensor.full(64, DType.F8_E4M3, 1),
                        scale,
                        Tensor.scalar(0.001f),
                        "b",
                        Tensor.ones(1)),
                Map.of());

        assertThat(convert("--to f32").err()).contains("'fc.weight' holds codes", scale);
        assertThat(out).doesNotExist();
        assertThat(convert("--to bf16 --keep fc.weight").out()).contains("1 of 3 tensors cast");
        assertThat(Safetensors.load(out).get(scale).toFloatArray()).containsExactly(0.001f);
    }

    @Test
    void keepsTheScalesOfIntegerCodesAndWidensFp8ThatHasNone() throws IOException {
        Tensor small = Tensor.scalar(1e-5f);
        Safetensors.save(
                in,
                Map.of(
                        "a.weight",
                        Tensor.ones(DType.I8, 1),
                        "a.weight_scale",
                        small,
                        "b.weight_packed",
                        Tensor.ones(DType.U8, 1),
                        "b.weight_scale",
                        small,
                        "c.weight",
                        Tensor.full(64, DType.F8_E4M3, 1),
                        "c.scale",
                        Tensor.ones(DType.F8_E4M3, 1)),
                Map.of());

        assertThat(convert("--to f16").out()).contains("2 of 6 tensors cast");
        assertThat(Safetensors.load(out).get("a.weight_scale").toFloatArray()).containsExactly(1e-5f);
        assertThat(Safetensors.load(out).get("c.weight").item()).isEqualTo(64);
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
        "--to f16 --rounding nearest, 2, toward-zero",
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
