package dev.mezzo.cli.files;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.mezzo.cli.CommandRun;
import dev.mezzo.core.DType;
import dev.mezzo.io.Safetensors;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class InspectCommandTest {
    private static final float[] AWKWARD = {0, 1e-9f, -0x1p-12f, 512, 131072, Float.NaN, Float.NEGATIVE_INFINITY};

    private Path file;

    @BeforeEach
    void chooseFile(@TempDir Path directory) {
        file = directory.resolve("a.safetensors");
    }

    @Test
    void countsWhatEachFormatLoses() throws IOException {
        JsonNode tensor = inspect(Tensor.of(AWKWARD, 7, 1));
        assertThat(tensor.toString())
                .startsWith(
                        "{'name':'w','dtype':'f32','shape':[7,1],'min':-2.4414062E-4,'max':131072.0,'nan':1,'infinite':1"
                                .replace('\'', '"'));
        JsonNode casts = tensor.get("casts");
        assertThat(casts.fieldNames()).toIterable().containsExactly("f16", "bf16", "f8_e4m3", "f8_e5m2");
        assertThat(casts.findValuesAsText("overflowed")).containsExactly("1", "0", "2", "1");
        assertThat(casts.findValuesAsText("flushed")).containsExactly("1", "0", "2", "1");
        assertThat(casts.at("/f8_e4m3/relative_error").asDouble()).isEqualTo(1);
    }

    @Test
    void agreesWithTheJdksHalfPrecisionOverManyPieces() throws IOException {
        float[] values = new float[300_000];
        Random random = new Random(1);
        double squares = 0;
        double errors = 0;
        int flushed = 0;
        for (int i = 0; i < values.length; i++) {
            values[i] = (float) (random.nextGaussian() * 1e-4);
            double rounded = Float.float16ToFloat(Float.floatToFloat16(values[i]));
            squares += Math.pow(values[i], 2);
            errors += Math.pow(rounded - values[i], 2);
            flushed += rounded == 0 ? 1 : 0;
        }
        JsonNode half = inspect(Tensor.of(values)).at("/casts/f16");
        assertThat(half.get("flushed").asInt()).isPositive().isEqualTo(flushed);
        assertThat(half.get("relative_error").asDouble())
                .isCloseTo(Math.sqrt(errors / squares), withinPercentage(1e-8));
    }

    @Test
    void givesTheErrorOfEachScaledFormat() throws IOException {
        // In int8, 2.5 becomes 2. In MXFP8, 127 stops at 112. In MXFP4 it stops at 96, and 2.5 becomes 0.
        JsonNode scaled = inspect(Tensor.of(new float[] {127, 2.5f}, 1, 2)).get("scaled");
        double norm = Math.hypot(127, 2.5);
        assertThat(scaled.fieldNames()).toIterable().containsExactly("int8", "e4m3", "mxfp8", "mxfp4", "int4");
        assertThat(scaled.at("/int8/relative_error").asDouble()).isCloseTo(0.5 / norm, withinPercentage(1e-8));
        assertThat(scaled.at("/mxfp8/relative_error").asDouble()).isCloseTo(15 / norm, withinPercentage(1e-8));
        assertThat(scaled.at("/mxfp4/relative_error").asDouble())
                .isCloseTo(Math.hypot(31, 2.5) / norm, withinPercentage(1e-8));
        assertThat(inspect(Tensor.of(AWKWARD, 7, 1))
                        .at("/scaled/int8/relative_error")
                        .isNull())
                .isTrue();
    }

    @Test
    void reportsExtremeAndEmptyTensors() throws IOException {
        JsonNode integers = inspect(Tensor.of(new long[] {Long.MAX_VALUE - 1, -3}));
        assertThat(integers.get("min").asLong()).isEqualTo(-3);
        assertThat(integers.get("max").asLong()).isEqualTo(Long.MAX_VALUE - 1);
        assertThat(integers.get("casts")).isEmpty();
        assertThat(inspect(Tensor.of(new boolean[] {true})).get("min").asLong()).isEqualTo(1);
        assertThat(inspect(Tensor.ones(DType.F8_E4M3, 2)).get("max").asDouble()).isEqualTo(1);
        assertThat(inspect(Tensor.zeros(0, 3)).get("max").isNull()).isTrue();
        assertThat(halfError(0)).isEqualTo("0.0");
        assertThat(halfError(1e-300)).isEqualTo("1.0");
        assertThat(halfError(1e300)).isEqualTo("null");
    }

    @Test
    void printsATable() throws IOException {
        Safetensors.save(file, Map.of("w", Tensor.of(AWKWARD)), Map.of("format", "pt"));
        assertThat(CommandRun.of("inspect", file).out().replaceAll(" {2,}", "|").lines())
                .startsWith("tensor|dtype|shape|range|f16|bf16|f8_e4m3|f8_e5m2|int8|e4m3|mxfp8|mxfp4|int4")
                .contains("metadata format: pt")
                .element(1)
                .asString()
                .startsWith("w|f32|[7]|-0.00024414 to 1.3107e+05, 1 NaN, 1 infinite|2.0e-12, 1 overflowed, 1 flushed|");
    }

    @Test
    void listsATensorThatItCannotReadBesideTheOthers() throws IOException {
        Files.write(file, QuantisedFile.bytes("F4", 8));
        assertThat(CommandRun.of("inspect", file).out().replaceAll(" {2,}", "|").lines())
                .contains(
                        "codes|f4|[8]|not readable",
                        "scale|f32|[1]|0.50000 to 0.50000|0|0|0|0",
                        "Tensors: 2. Values: 9.");
        JsonNode tensors = new JsonMapper()
                .readTree(CommandRun.of("inspect", file, "--json").out())
                .get("tensors");
        assertThat(tensors.get(0).toString().replace('"', '\''))
                .isEqualTo("{'name':'codes','dtype':'f4','shape':[8],'readable':false}");
        assertThat(tensors.at("/1/readable").asBoolean()).isTrue();
    }

    @Test
    void givesTheRangeOfUnsignedIntegers() throws IOException {
        Files.write(file, QuantisedFile.bytes("U16", 2));
        assertThat(CommandRun.of("inspect", file).out()).containsPattern("codes +u16 +\\[2] +65534 to 65535");
    }

    @ParameterizedTest
    @ValueSource(strings = {"gpt2", "gpt2/model.safetensors.index.json"})
    void listsAllTheShardsOfAModel(String model) {
        assertThat(CommandRun.of("inspect", ConvertCommandTest.SAVED.resolve(model))
                        .out())
                .contains("transformer.wte.weight", "Tensors: 16. Values: 88.");
    }

    @Test
    void aFilesTextCannotSteerTheTerminal() throws IOException {
        String text = "a\033[2J\n" + Character.toString(0x9b) + Character.toString(0x202e);
        Safetensors.save(file, Map.of(text, Tensor.scalar(1e9f)), Map.of(text, text));
        String escaped = "a\\u001b[2J\\u000a\\u009b\\u202e";

        assertThat(CommandRun.of("inspect", file).out()).contains(escaped + "  f32", escaped + ": " + escaped);
        assertThat(CommandRun.of("convert", file, file.resolveSibling("b"), "--to", "f16")
                        .err())
                .hasLineCount(1)
                .contains(escaped);
        String json = CommandRun.of("inspect", file, "--json").out();
        assertThat(json).matches("[ -~\\s]*");
        assertThat(new JsonMapper().readTree(json).at("/tensors/0/name").asText())
                .isEqualTo(text);
    }

    @Test
    void explainsAFileThatItCannotRead() throws IOException {
        assertThat(CommandRun.of("inspect", file).err()).contains(file + " does not exist");
        Files.writeString(file, "version https://git-lfs.github.com/spec/v1\n");
        CommandRun run = CommandRun.of("inspect", file, "--json");
        assertThat(run.status()).isEqualTo(1);
        assertThat(run.out()).isEmpty();
        assertThat(run.err()).hasLineCount(1).contains(file.toString(), "Git LFS");
    }

    private String halfError(double value) throws IOException {
        return inspect(Tensor.of(new double[] {value}))
                .at("/casts/f16/relative_error")
                .asText();
    }

    private JsonNode inspect(Tensor tensor) throws IOException {
        Safetensors.save(file, Map.of("w", tensor), Map.of());
        CommandRun run = CommandRun.of("inspect", file, "--json");
        assertThat(run.err()).isEmpty();
        return new JsonMapper().readTree(run.out()).at("/tensors/0");
    }
}
