package dev.mezzo.cli.gpt;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;

/** Continues a text by drawing one token after another from a model. */
public final class Sampler {
    private Sampler() {}

    /** Returns the prompt's tokens followed by {@code count} new ones. */
    public static Tensor continued(Gpt model, Tensor prompt, int count, Generator random) {
        Tensor tokens = Tensor.zeros(DType.I64, prompt.numel() + count);
        for (long next = 0; next < tokens.numel(); next++) {
            try (var _ = MemoryScope.open();
                    var _ = Autograd.off()) {
                Tensor seen = tokens.slice(0, Math.max(next - model.size().context(), 0), next);
                Tensor token = next < prompt.numel()
                        ? prompt.select(0, next)
                        : random.multinomial(model.forward(seen.unsqueeze(0))
                                .select(0, 0)
                                .select(0, -1)
                                .softmax(0));
                tokens.select(0, next).copyInPlace(token);
            }
        }
        return tokens;
    }
}
