package dev.mezzo.cli.pretrained;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.amp.Policy;
import dev.mezzo.cli.CommandRun;
import dev.mezzo.cli.Pictures;
import dev.mezzo.io.Npy;
import dev.mezzo.io.Safetensors;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Embedder;
import dev.mezzo.models.FineTuning;
import dev.mezzo.models.FineTuningOptions;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.Tokenizer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PretrainedCommandsTest {
    private static final Path MODELS = Path.of("../models/src/test/resources/transformers");
    private static final String TEXTS =
            "a tensor\nthe loss is scaled in half precision\n\neach layer has a name\nthreads share one model\n";
    private static final String CSV =
            "text,label\n" + "a tensor,memory\n\"fast, and \"\"small\"\"\nsteps\",speed\n".repeat(4);

    @TempDir
    Path folder;

    /** In the command, @name is a file of this test, and #name a tiny model. */
    private CommandRun run(String command) {
        return CommandRun.of(Stream.of(command.split(" "))
                .map(word -> word.startsWith("@")
                        ? folder.resolve(word.substring(1))
                        : word.startsWith("#") ? MODELS.resolve(word.substring(1)) : word.replace('_', ' '))
                .toArray());
    }

    private CommandRun succeed(String command) {
        CommandRun run = run(command);
        assertThat(run.status()).as(run.err()).isZero();
        return run;
    }

    private void write(String name, String content) throws IOException {
        Files.writeString(folder.resolve(name), content);
    }

    private static Tensor expected(String model, String name) throws IOException {
        return Safetensors.load(MODELS.resolve(model + ".safetensors")).get(name);
    }

    @Test
    void embedWritesARowForEachLineAndCountsTheTruncated() throws IOException {
        write("texts", "\uFEFF" + TEXTS.replace("\n", "\r\n") + "long ".repeat(50));
        assertThat(succeed("embed #bert @texts --out @v.npy").err())
                .contains("1 of 6 texts were truncated to 40 tokens");
        assertThat(Npy.load(folder.resolve("v.npy")).slice(0, 0, 5).toFloatArray())
                .containsExactly(expected("bert", "vectors").toFloatArray(), within(2e-6f));
    }

    @ParameterizedTest
    @ValueSource(strings = {"int8", "e4m3", "mxfp8", "mxfp4"})
    void aConvertedFolderGivesWhatNarrowingWhileLoadingGives(String format) throws IOException {
        write("texts", TEXTS);
        succeed("convert #bert-classifier @narrow --weights " + format);
        assertThat(succeed("predict @narrow @texts").out())
                .isEqualTo(succeed("predict #bert-classifier @texts --weights " + format)
                        .out())
                .isNotEqualTo(succeed("predict #bert-classifier @texts").out());
        assertThat(run("convert @narrow @narrow --weights int8").err()).contains("change the input");
    }

    @Tag("heavy")
    @Test
    void tuneSavesAPolicyUnderWhichEmbedKeepsTheTolerance() throws IOException {
        write("texts", TEXTS);

        assertThat(succeed(
                                "tune #bert @texts --precision bf16 --weights int8,mxfp4 --tolerance 0.05 --save @p --plot @p.png")
                        .out())
                .containsPattern("stays int8: in mxfp4")
                .containsPattern("after +0.0[0-4]");
        succeed("embed #bert @texts --policy @p --out @v.npy");

        Tensor exact = expected("bert", "vectors");
        assertThat(Npy.load(folder.resolve("v.npy")).sub(exact).norm().item()
                        / exact.norm().item())
                .isBetween(0.01, 0.075);
        assertThat(Pictures.colors(folder.resolve("p.png"), 0, 900)).contains(Pictures.BLUE, Pictures.ORANGE);
        assertThat(Pictures.colors(folder.resolve("p.png"), 900, 1500)).contains(Pictures.BLUE, Pictures.ORANGE);
        assertThat(run("generate #llama3 --policy @p").err()).contains("which no", "of this model matches");

        assertThat(run("embed #bert @texts --policy @texts --out @v.npy").err())
                .contains("texts: line 1 of the policy");
        assertThat(run("tune #llama3 @texts --tolerance 0 --save @none").err()).contains("nothing could be lowered");
        assertThat(folder.resolve("none")).doesNotExist();
    }

    @ParameterizedTest
    @CsvSource({"predict #bert-classifier @texts, bert", "generate #llama3 --length 40 --prompt a, *"})
    void aPolicyGivesWhatTheSameFlagsGive(String command, String path) throws IOException {
        write("texts", TEXTS);
        write("off", "mezzo-policy 1\nprecision bf16\nexcept *\nrule add NEVER in .");
        write(
                "narrow",
                "mezzo-policy 1\nweights mxfp4 in "
                        + (path.equals("*") ? "*" : "bert.encoder\nweights mxfp4 in bert.*.word_embeddings"));

        assertThat(succeed(command + " --policy @off").out())
                .isEqualTo(succeed(command).out());
        assertThat(succeed(command + " --policy @narrow").out())
                .isEqualTo(succeed(command + " --weights mxfp4").out())
                .isNotEqualTo(succeed(command).out());
    }

    private double errorOf(String arguments) throws IOException {
        succeed("embed " + arguments + " @texts --out @v.npy --overwrite");
        Tensor exact = expected("bert", "vectors");
        return Npy.load(folder.resolve("v.npy")).sub(exact).norm().item()
                / exact.norm().item();
    }

    @Test
    void calibrationBringsAConvertedModelNearer() throws IOException {
        write("texts", TEXTS);
        succeed("convert #bert @plain --weights int4 --keep *embeddings*");
        succeed("convert #bert @calibrated --weights int4 --keep *embeddings* --calibrate @texts");
        assertThat(errorOf("@calibrated")).isLessThan(0.7 * errorOf("@plain"));
        assertThat(run("convert #bert @x.npz --to bf16 --calibrate @texts").err())
                .contains("--calibrate does not go with --to");
    }

    @Tag("heavy")
    @Test
    void aCalibratedPolicyServesOnlyTheModelThatConvertWrites() throws IOException {
        write("texts", TEXTS);
        assertThat(succeed("tune #bert-classifier @texts --weights int8,int4 --tolerance 0.1 --save @p")
                        .out())
                .containsPattern("labels: \\d of 4 texts get another one")
                .contains("mezzo convert");
        assertThat(run("predict #bert-classifier @texts --policy @p").err())
                .contains("calibrated weights", "mezzo convert");
        assertThat(run("convert #bert-classifier @tuned --policy @p").err()).contains("--calibrate");
        succeed("convert #bert-classifier @tuned --policy @p --calibrate @texts");
        assertThat(Safetensors.load(folder.resolve("tuned/model.safetensors")).keySet())
                .anyMatch(name -> name.endsWith("weight_packed"));
        assertThat(succeed("predict @tuned @texts --policy @p").out())
                .hasLineCount(5)
                .isEqualTo(succeed("predict @tuned @texts").out());
    }

    @Test
    void trainingFollowsAPolicyAndResumesUnderIt() throws IOException {
        write("text", TEXTS.repeat(20));
        write("train.csv", CSV);
        write("wide", "mezzo-policy 1\nprecision f16\nexcept *");
        write("narrow", "mezzo-policy 1\nweights int8 in *");
        String train = "train @text --context 8 --width 16 --layers 1 --backend java ";
        succeed(train + "--steps 2 --policy @wide --save @a");
        succeed(train + "--steps 4 --resume @a --save @a");
        succeed(train + "--steps 4 --precision f32 --save @b");

        assertThat(Safetensors.load(folder.resolve("a")).get("curve.losses").toFloatArray())
                .isEqualTo(Safetensors.load(folder.resolve("b"))
                        .get("curve.losses")
                        .toFloatArray());
        assertThat(run(train + "--steps 6 --resume @b --policy @wide").err()).contains("another policy");
        for (String command : List.of(
                train + "--policy @narrow",
                "compare --policy @narrow --plot @c.png",
                "finetune #bert @train.csv --policy @narrow")) {
            assertThat(run(command).err()).contains("do not learn");
        }
        write("narrow", "mezzo-policy 1\nweights int8 in bert");
        assertThat(succeed(
                                "finetune #bert @train.csv --test @train.csv --epochs 20 --learning-rate 0.01 --lora 4 --policy @narrow")
                        .out())
                .startsWith("test accuracy 100.00%");
    }

    @Test
    void narrowWeightsLearnOnlyThroughLora() throws IOException {
        write("train.csv", CSV);
        String command = "finetune #bert @train.csv --test @train.csv --epochs 20 --learning-rate 0.01 ";
        assertThat(succeed(command + "--weights mxfp4 --lora 4 --activations e4m3 --optimizer-bits 8 --recompute")
                        .out())
                .startsWith("test accuracy 100.00%");
        assertThat(run(command + "--weights mxfp4").err()).contains("add --lora");
        succeed("convert #bert @narrow --weights int8 --keep *.query.weight");
        assertThat(Safetensors.load(folder.resolve("narrow/model.safetensors")).keySet())
                .anyMatch(name -> name.endsWith("key.weight_scale"))
                .noneMatch(name -> name.endsWith("query.weight_scale"));
        assertThat(run("finetune @narrow @train.csv").err()).contains("pass --lora");
    }

    @Test
    void predictPrintsEachLabelAndItsProbability() throws IOException {
        write("texts", TEXTS);
        Tensor probabilities = expected("bert-classifier", "probabilities");
        assertThat(succeed("predict #bert-classifier @texts").out().lines())
                .containsExactlyElementsOf(probabilities.unbind(0).stream()
                        .map(row -> String.format(
                                Locale.ROOT,
                                "%s\t%.4f",
                                List.of("memory", "other", "speed")
                                        .get((int) row.argmax(0).item()),
                                row.max().item()))
                        .toList());
    }

    @Test
    void generatePrintsThePromptAndWhatFollows() throws IOException {
        long[] greedy = expected("llama3", "greedy").toLongArray();
        Tokenizer tokenizer = Tokenizer.from(MODELS.resolve("llama3"));
        String command = "generate #llama3 --prompt a_tensor --temperature 0 --length 24";
        assertThat(succeed(command).out())
                .isEqualTo(tokenizer.decode(
                                LongStream.of(greedy).takeWhile(id -> id != 2).toArray()) + "\n");
        String next = tokenizer.token(greedy[greedy.length - 24]).orElseThrow();
        assertThat(succeed(command + " --stop " + next).out()).isEqualTo("a tensor\n");
        assertThat(succeed("generate #qwen2 --top-p 0.9 --precision bf16 --length 9 --seed 1")
                        .out())
                .isNotEqualTo(succeed("generate #qwen2 --top-p 0.9 --precision bf16 --length 9 --seed 2")
                        .out());
    }

    @ParameterizedTest
    @ValueSource(strings = {"#bert", "#llama --lora 4"})
    void finetuneLearnsLabelsThatPredictThenGives(String model) throws IOException {
        write("train.csv", CSV);
        write("texts", "a tensor\nfast, and \"small\" steps");
        assertThat(succeed(
                                "finetune " + model
                                        + " @train.csv --test @train.csv --epochs 20 --learning-rate 0.01 --save @new/model --plot @p.png")
                        .out())
                .matches("test accuracy 100\\.00%  [\\d.]+ texts/s  peak \\d+ MiB\n");
        assertThat(succeed("predict @new/model @texts").out()).matches("memory\t.*\nspeed\t.*\n");
        assertThat(Pictures.colors(folder.resolve("p.png"), 0, 900)).contains(Pictures.BLUE);
    }

    @Test
    void finetuneResumesFromTheCheckpointInItsFolder() throws IOException {
        String story = "the loss falls as the model learns. ".repeat(6);
        write("story.txt", story);
        String command = "finetune #qwen3 @story.txt --test @story.txt --max-length 8 --batch 4 --save ";
        assertThat(succeed(command + "@whole").out())
                .matches("validation loss [\\d.]+  [\\d.]+ windows/s  peak \\d+ MiB\n");
        Path checkpoint = Files.createDirectory(folder.resolve("parts")).resolve("finetune-checkpoint.safetensors");
        try (FineTuning run = FineTuning.onText(
                Decoder.load(MODELS.resolve("qwen3")),
                story,
                FineTuningOptions.DEFAULT.withMaxLength(8).withBatchSize(4))) {
            run.step();
            run.save(checkpoint);
        }
        write("wide.policy", Policy.standard().exceptLayer("lm_head").toText());
        Map.of(
                        "--seed 3",
                        "seed is 0 there and 3 here",
                        "--activations e4m3",
                        "activations is exact there and e4m3 here",
                        "--optimizer-bits 8",
                        "optimizer-bits is 32 there and 8 here",
                        "--policy @wide.policy",
                        "policy differs")
                .forEach((flag, message) ->
                        assertThat(run(command + "@parts " + flag).err()).contains(message));
        assertThat(succeed(command + "@parts").err()).contains("resuming after step 1");
        assertThat(folder.resolve("parts/model.safetensors"))
                .hasSameBinaryContentAs(folder.resolve("whole/model.safetensors"));
        assertThat(checkpoint).doesNotExist();
    }

    @Test
    void finetuneNamesItsLabelsAndTakesEnoughStepsForASmallFile() throws IOException {
        String family = "👩\u200d👧";
        write(
                "t.csv",
                "text;label\n"
                        + "a tensor;Delivery\nthe loss;delivery\nfast steps;%s\n"
                                .formatted(family)
                                .repeat(3));

        CommandRun run = succeed("finetune #bert @t.csv --test @t.csv --learning-rate 0.01 --save @model");

        assertThat(run.err())
                .contains(
                        "texts from column 'text', labels from column 'label'",
                        "3 labels: Delivery (3), delivery (3), " + family,
                        "'Delivery' and 'delivery' differ only in case");
        assertThat(run.out()).startsWith("test accuracy 100.00%");
        assertThat(succeed("predict @model @t.csv").out()).hasLineCount(9).contains(family + "\t");
    }

    @ParameterizedTest
    @CsvSource({"x, 1 different labels", "answer %d, 60 different labels in 60 rows", "%2$d.5, no regression"})
    void finetuneRefusesAColumnThatHoldsNoLabels(String label, String message) throws IOException {
        write(
                "t.csv",
                IntStream.range(0, 60)
                        .mapToObj(i -> "text " + i + "," + label.formatted(i, i / 2))
                        .collect(Collectors.joining("\n", "text,label\n", "")));

        assertThat(run("finetune #bert @t.csv --save @model").err()).contains("t.csv", message);
        assertThat(folder.resolve("model")).doesNotExist();
    }

    @Test
    void aTextReachesTheModelAsItIs() throws IOException {
        List<String> texts = List.of("cafe\u0301", "caf\u00e9", " caf\u00e9 ");
        write("texts", String.join("\n", texts));
        succeed("embed #gpt2 @texts --out @v.npy");

        Tensor vectors = Npy.load(folder.resolve("v.npy"));
        float[][] expected = Embedder.load(MODELS.resolve("gpt2")).embed(texts);
        assertThat(vectors.unbind(0)).extracting(Tensor::toFloatArray).containsExactly(expected);
        assertThat(expected[1]).isNotEqualTo(expected[0]).isNotEqualTo(expected[2]);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            embed nobody/nothing @t.csv --out @v.npy | mezzo pull nobody/nothing
            embed #bert @t.csv --out @v.txt | end its name with .npy
            generate #bert | is an encoder
            generate #gpt2 --stop two_words | pass a single one
            predict #bert @texts | mezzo finetune
            finetune #bert @t.csv --lora 0 | --lora cannot be 0
            """)
    void misuseIsToldInOneLine(String command, String message) throws IOException {
        write("t.csv", CSV);
        write("texts", TEXTS);

        CommandRun run = run(command);
        assertThat(run.err()).contains(message).hasLineCount(1);
        assertThat(run.out()).isEmpty();
        assertThat(run.status()).isOne();
    }

    @Test
    void finetuneCanBeProfiled() throws IOException {
        write("train.csv", CSV);
        assertThat(succeed("finetune #bert @train.csv --epochs 1 --profile @steps.json --tensorboard @board")
                        .out())
                .contains("profile of steps 1 to", "backward");
    }
}
