package dev.mezzo.cli.files;

import dev.mezzo.cli.console.Display;
import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.tensor.Tensor;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** The cast of {@code convert}: it refuses to overflow, and notes the tensors whose infinities it turns into NaN. */
final class CheckedCast {
    private final DType target;
    private final Rounding rounding;
    private final Set<String> lostInfinities = new LinkedHashSet<>();

    CheckedCast(DType target, Rounding rounding) {
        this.target = target;
        this.rounding = rounding;
    }

    Set<String> lostInfinities() {
        return lostInfinities;
    }

    Tensor apply(String name, Tensor piece, long firstIndex) {
        Tensor result = piece.to(target, rounding.startingAt(firstIndex));
        if (allFinite(result)) {
            return result;
        }
        double[] before = piece.toDoubleArray();
        double[] after = result.toDoubleArray();
        for (int i = 0; i < before.length; i++) {
            if (Double.isFinite(before[i]) && !Double.isFinite(after[i])) {
                throw overflow(name, before[i], piece.dtype());
            }
            if (Double.isInfinite(before[i]) && Double.isNaN(after[i])) {
                lostInfinities.add(name);
            }
        }
        return result;
    }

    private static boolean allFinite(Tensor piece) {
        // There is no arithmetic in fp8.
        Tensor wide = piece.dtype().byteSize() == 1 ? piece.to(DType.F32) : piece;
        return wide.isFinite().all().item() != 0;
    }

    private IllegalArgumentException overflow(String name, double value, DType source) {
        DType wider = List.of(DType.F16, DType.BF16, DType.F32).stream()
                .filter(dtype -> dtype != target
                        && allFinite(Tensor.scalar(value, DType.F64).to(dtype)))
                .findFirst()
                .orElse(DType.F64);
        return new IllegalArgumentException(
                ("tensor '%1$s' holds %2$s, which overflows %3$s, so nothing was written; clamp it with --saturate,"
                                + " leave it alone with --keep '%1$s', or use --to %4$s")
                        .formatted(
                                Display.printable(name),
                                Survey.shortest(value, source),
                                Display.name(target),
                                Display.name(wider)));
    }
}
