package dev.mezzo.bench;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.models.examples.gpt.Gpt;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;

/** Measures what autocast saves in memory. */
final class Footprint {
    private Footprint() {}

    /** Returns the bytes that a GPT's forward pass and loss leave live. */
    static long heldForBackward(Gpt.Size size, DType precision, long batch) {
        Gpt model = new Gpt(size, Generator.seeded(0));
        try (var _ = MemoryScope.open();
                var _ = Autocast.to(precision)) {
            Tensor tokens = Tensor.zeros(DType.I64, batch, size.context());
            Memory.trim();
            long before = Memory.liveBytes();
            var _ = model.forward(tokens).crossEntropy(tokens);
            return Memory.liveBytes() - before;
        } finally {
            model.free();
        }
    }
}
