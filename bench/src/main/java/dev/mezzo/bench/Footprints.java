package dev.mezzo.bench;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import java.io.IOException;
import java.util.Locale;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The tables of memory that forward passes hold for backward. */
final class Footprints {
    private static final double MIB = 1 << 20;

    private Footprints() {}

    static void print(@Nullable ScriptedPeer pytorch) throws IOException {
        System.out.println(
                "| Model | MiB held in f32 | In bf16 | PyTorch, f32 | PyTorch, bf16 |\n|---|---|---|---|---|");
        for (Map.Entry<String, Supplier<Training>> model : StepCases.MODELS.entrySet()) {
            String step = "step/" + model.getKey();
            System.out.printf(
                    Locale.ROOT,
                    "| %s | %.2f | %.2f | %.2f | %.2f |%n",
                    model.getKey(),
                    held(model.getValue(), DType.F32),
                    held(model.getValue(), DType.BF16),
                    pytorch == null ? Double.NaN : pytorch.heldBytes(step + "/f32") / MIB,
                    pytorch == null ? Double.NaN : pytorch.heldBytes(step + "/bf16") / MIB);
        }
        System.out.println("\n| At ten times the size | Times the arithmetic | Times the memory held |\n|---|---|---|");
        StepCases.GROWTHS.forEach((name, growth) -> System.out.printf(
                Locale.ROOT,
                "| %s | %.1f | %.1f |%n",
                name,
                growth.arithmetic(),
                held(() -> growth.scaled().apply(10), DType.F32)
                        / held(() -> growth.scaled().apply(1), DType.F32)));
    }

    private static double held(Supplier<Training> model, DType precision) {
        try (var _ = MemoryScope.open()) {
            Training training = model.get();
            long bytes = training.heldForBackward(precision);
            training.model().free();
            return (double) bytes / MIB;
        }
    }
}
