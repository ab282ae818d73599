package dev.mezzo.bench;

import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;

/** Chains that users write by hand, each fused and in turns with the same chain unfused. */
final class FusedCases {
    private static final Map<String, Function<List<Tensor>, List<Tensor>>> CHAINS = new TreeMap<>(Map.of(
            "gelu", x -> List.of(gelu(x.getFirst())),
            "swiglu", x -> List.of(x.get(0).mul(x.get(0).sigmoid()).mul(x.get(1))),
            "adam", x -> adam(x.get(0), x.get(1), x.get(2), x.get(3)),
            "focal", x -> List.of(focalLoss(x.get(0), x.get(3)))));

    private FusedCases() {}

    static List<Case> cases() {
        List<Case> cases = new ArrayList<>();
        for (String size : List.of("16", "64K", "16M")) {
            long n = size.equals("16") ? 16 : size.equals("64K") ? 1 << 16 : 1 << 24;
            for (String dtype : List.of("f32", "bf16")) {
                CHAINS.forEach((name, chain) -> {
                    String path = "fused/%s/%s/%s".formatted(name, dtype, size);
                    cases.add(timed(path, dtype, n, false, fused(chain)).against(timed(path, dtype, n, false, chain)));
                    if (n > 1 << 16 && !name.equals("adam")) {
                        cases.add(timed(path + "/backward", dtype, n, true, fused(chain))
                                .against(timed(path, dtype, n, true, chain)));
                    }
                });
                if (n > 16) {
                    String path = "fused/gelu/%s/%s/built-in".formatted(dtype, size);
                    cases.add(timed(path, dtype, n, false, fused(x -> List.of(gelu(x.getFirst()))))
                            .against(timed(
                                    path,
                                    dtype,
                                    n,
                                    false,
                                    x -> List.of(x.getFirst().geluTanh()))));
                }
            }
        }
        return cases;
    }

    private static Function<List<Tensor>, List<Tensor>> fused(Function<List<Tensor>, List<Tensor>> chain) {
        return inputs -> Fusion.runMany(() -> chain.apply(inputs));
    }

    /** The chain gets four tensors, of which the last lies between 0 and 1. */
    private static Case timed(
            String name, String dtype, long n, boolean backward, Function<List<Tensor>, List<Tensor>> chain) {
        return new Case(name, (double) n / 1e9, "Gelem/s", () -> {
            Tensor first = Cases.values(dtype, n).requiresGrad(backward);
            List<Tensor> inputs = List.of(
                    first,
                    Cases.values(dtype, n),
                    Cases.values(dtype, n),
                    Cases.values(dtype, n).sigmoid());
            return Cases.repeating(() -> chain.apply(inputs).getFirst(), backward ? List.of(first) : List.of());
        });
    }

    private static Tensor gelu(Tensor x) {
        Tensor inner = x.add(x.pow(3).mul(0.044715)).mul(Math.sqrt(2 / Math.PI));
        return x.mul(0.5).mul(inner.tanh().add(1));
    }

    private static List<Tensor> adam(Tensor weight, Tensor gradient, Tensor mean, Tensor square) {
        Tensor nextMean = mean.mul(0.9).add(gradient.mul(0.1));
        Tensor nextSquare = square.mul(0.999).add(gradient.mul(gradient).mul(0.001));
        Tensor step = nextMean.div(0.65).div(nextSquare.div(0.01).sqrt().add(1e-8));
        return List.of(weight.sub(step.mul(1e-3)), nextMean, nextSquare);
    }

    private static Tensor focalLoss(Tensor logits, Tensor targets) {
        Tensor p = logits.sigmoid();
        Tensor ofTruth = Tensor.where(targets.gt(0.5), p, p.neg().add(1));
        return ofTruth.neg()
                .add(1)
                .pow(2)
                .mul(ofTruth.add(1e-6).log())
                .mul(-0.25)
                .mean();
    }
}
