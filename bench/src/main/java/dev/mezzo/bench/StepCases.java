package dev.mezzo.bench;

import dev.mezzo.core.DType;
import dev.mezzo.models.examples.gpt.Gpt;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Whole training steps. */
final class StepCases {
    /** The models that are timed in every precision. */
    static final Map<String, Supplier<Training>> MODELS = new TreeMap<>(Map.of(
            "mlp", () -> Training.mlp(128),
            "gpt", () -> Training.gpt(Training.GPT, 8),
            "lstm", () -> Training.lstm(64),
            "resnet", () -> Training.resNet(32, 32),
            "mobilenet", Training::mobileNet,
            "unet", Training::uNet));

    /** How many times the work is to be done, for each way in which it can grow. */
    static final Map<String, Growth> GROWTHS = new TreeMap<>(Map.of(
            "mlp", new Growth(times -> Training.mlp(128L * times), 10),
            "gpt", new Growth(times -> Training.gpt(Training.GPT, 8L * times), 10),
            "gpt-length",
                    new Growth(
                            times -> Training.gpt(new Gpt.Size(96, 128 * times, 256, 4, 4), 2),
                            gptTerms(1280) / gptTerms(128)),
            "lstm-length", new Growth(times -> Training.lstm(32L * times), 10),
            "resnet-area", new Growth(times -> times == 1 ? Training.resNet(32, 16) : Training.resNet(64, 80), 10)));

    /** A model at one or ten times its size, and how much more arithmetic the second takes. */
    record Growth(IntFunction<Training> scaled, double arithmetic) {}

    private StepCases() {}

    /** Returns the multiply-adds of one block for a window, in units of its width. Causal attention sees half the keys. */
    private static double gptTerms(double length) {
        return length * (12 * Training.GPT.width() + length);
    }

    static List<Case> cases() {
        List<Case> cases = new ArrayList<>();
        MODELS.forEach((name, model) -> cases.addAll(besideF32(name, model, "bf16", "f16")));
        cases.addAll(besideF32("gpt-512", () -> Training.gpt(Training.WIDE_GPT, 4), "bf16", "int8"));
        GROWTHS.forEach((name, growth) ->
                cases.add(step("tenfold/" + name, growth.arithmetic, () -> growth.scaled.apply(10), "f32")
                        .against(step("tenfold/" + name, 1, () -> growth.scaled.apply(1), "f32"))));
        return cases;
    }

    private static List<Case> besideF32(String name, Supplier<Training> model, String... precisions) {
        Case full = step("step/" + name, 1, model, "f32");
        return Stream.concat(
                        Stream.of(full),
                        Stream.of(precisions)
                                .map(precision -> step("step/" + name, 1, model, precision)
                                        .against(full)))
                .toList();
    }

    private static Case step(String name, double steps, Supplier<Training> model, String precision) {
        return new Case(
                name + "/" + precision, steps, "step/s", () -> model.get().step(DType.parse(precision)));
    }
}
