package dev.mezzo.amp;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.Conv2d;
import dev.mezzo.nn.Flatten;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.LayerNorm;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A gradient penalty on a small critic, against what scripts/fixtures/gradient_penalty.py got from PyTorch in f32. */
final class GradientPenaltyTest {
    @ParameterizedTest
    @CsvSource({"F32, 1e-5", "F16, 0.005", "BF16, 0.04", "I8, 0.08"})
    void itsGradientsArePyTorchs(DType precision, double tolerance) throws IOException {
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> expected = new HashMap<>();
            for (String line : Files.readAllLines(Path.of("src/test/resources/dev/mezzo/amp/gradient-penalty.txt"))) {
                List<String> words = List.of(line.split(" ", -1));
                expected.put(
                        words.getFirst(),
                        Tensor.of(words.stream()
                                        .skip(1)
                                        .mapToDouble(Double::parseDouble)
                                        .toArray())
                                .to(DType.F32));
            }
            Generator random = Generator.seeded(0);
            Layer critic = new Sequential(
                    new Conv2d(1, 3, 3, ConvOptions.DEFAULT.withStride(2).withPadding(1), random),
                    Activation.leakyRelu(0.2),
                    new Flatten(),
                    new Linear(27, 8, random),
                    new LayerNorm(8),
                    Activation.gelu(),
                    new Linear(8, 1, random));
            critic.state()
                    .forEach((name, weight) -> weight.copyInPlace(
                            expected.get(name).reshape(weight.shape().toArray())));

            Tensor images = expected.get("images").reshape(4, 1, 6, 6).requiresGrad(true), penalty;
            try (var _ = Autocast.to(precision)) {
                Tensor slopes = Autograd.gradients(critic.forward(images).sum(), List.of(images))
                        .getFirst();
                penalty = slopes.flatten(1, 3).norm(2, 1).sub(1).pow(2).mean();
            }
            GradScaler.of(precision).backward(penalty.div(64));

            List<Tensor> found = new ArrayList<>(), wanted = new ArrayList<>();
            critic.namedParameters().forEach((name, weight) -> {
                found.add((weight.grad() == null ? weight.zerosLike() : weight.grad())
                        .flatten()
                        .mul(64));
                wanted.add(expected.get(name + ".grad"));
            });
            Tensor exact = Tensor.cat(wanted, 0);
            assertThat(Tensor.cat(found, 0).sub(exact).norm().item())
                    .isLessThan(tolerance * exact.norm().item());
            critic.free();
        }
    }
}
