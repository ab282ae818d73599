package dev.mezzo.tests.releases;

import dev.mezzo.amp.GradScaler;
import dev.mezzo.amp.LossScale;
import dev.mezzo.core.DType;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.io.Safetensors;
import dev.mezzo.nn.Adam;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.BatchNorm;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Schedule;
import dev.mezzo.nn.Sequential;
import dev.mezzo.nn.Sgd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * A small training run that uses only the API of 0.1.0. Run on a release's jars, it writes that release's fixtures:
 * a checkpoint of each kind, and the weights that the release reached from there.
 */
final class ReleasedRun {
    static final int STEPS = 6;
    static final String CONTINUED = "continued.safetensors";

    static final List<String> KINDS = Stream.of("sgd", "momentum", "adam", "adamw")
            .flatMap(rule -> Stream.of(rule + "-f32", rule + "-bf16"))
            .toList();

    final Generator random;
    final Layer model;
    final Optimizer optimizer;
    final GradScaler scaler = GradScaler.of(DType.F16, LossScale.dynamic(1024, 1, 1 << 20, 4));

    ReleasedRun(String kind, long seed) {
        random = Generator.seeded(seed);
        Layer frozen = new Linear(3, 8, random);
        frozen.requiresGrad(false);
        // The two square layers could swap their optimizer's state without a change of shape.
        model = new Sequential(frozen, new Linear(8, 8, random), new BatchNorm(8), new Linear(8, 8, random));
        model.to(DType.parse(kind.substring(kind.indexOf('-') + 1)));
        optimizer = switch (kind.substring(0, kind.indexOf('-'))) {
            case "sgd" -> new Sgd(model.parameters(), 1e-3);
            case "momentum" -> new Sgd(model.parameters(), 1e-3, 0.9);
            case "adam" -> new Adam(model.parameters(), 1e-3);
            default -> new AdamW(model.parameters(), 1e-3);
        };
        optimizer.setSchedule(Schedule.cosine(4L * STEPS));
    }

    /** Writes the fixtures to the folder that the one argument names. */
    public static void main(String[] arguments) throws IOException {
        Path folder = Path.of(arguments[0]);
        Map<String, Tensor> continued = new TreeMap<>();
        for (String kind : KINDS) {
            ReleasedRun run = new ReleasedRun(kind, 1);
            run.train();
            Checkpoint.save(folder.resolve(kind + ".safetensors"), run.parts(), Map.of("kind", kind));
            run.train();
            run.model.namedParameters().forEach((name, value) -> continued.put(kind + "/" + name, value.detach()));
            run.scaler.state().forEach((name, value) -> continued.put(kind + "/" + name, value));
        }
        Safetensors.save(folder.resolve(CONTINUED), continued, Map.of());
    }

    Map<String, Stateful> parts() {
        return Map.of("model", model, "optimizer", optimizer, "scaler", scaler, "random", random);
    }

    /** Each gradient is drawn at random, so that no order of summation has a say in the weights. */
    void train() {
        for (int step = 0; step < STEPS; step++) {
            try (var _ = MemoryScope.open()) {
                var _ = model.forward(random.rand(4, 3));
                for (Tensor parameter : model.parameters()) {
                    if (parameter.requiresGrad()) {
                        Tensor slope = random.uniform(-1, 2, parameter.shape().toArray());
                        scaler.backward(parameter.to(DType.F32).mul(slope).sum());
                    }
                }
                scaler.step(optimizer);
                optimizer.zeroGrad();
            }
        }
    }
}
