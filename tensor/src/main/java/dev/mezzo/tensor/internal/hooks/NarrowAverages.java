package dev.mezzo.tensor.internal.hooks;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.kernels.internal.cast.ScaledMatrix;
import dev.mezzo.kernels.internal.nn.Kept;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Blocks;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.ops.layout.Scaled;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Adam's two averages in 8 bits: the codes and the scales of the gradient's, and those of the root of its square's. Each is
 * one row of E4M3. Every step rounds them stochastically, since it changes them by less than a code.
 */
public final class NarrowAverages {
    public static final List<String> NAMES =
            List.of("exp_avg_codes", "exp_avg_scales", "exp_avg_root_codes", "exp_avg_root_scales");

    private NarrowAverages() {}

    public static Map<String, Shape> shapes(Shape parameter) {
        Map<String, Shape> shapes = new LinkedHashMap<>();
        NAMES.forEach(name -> shapes.put(
                name,
                holdsCodes(name) ? parameter : Blocks.inRuns(parameter.numel()).ofScales()));
        return shapes;
    }

    public static boolean holdsCodes(String name) {
        return NAMES.indexOf(name) % 2 == 0;
    }

    static boolean are(List<Tensor> state) {
        return !state.isEmpty() && state.getFirst().dtype() == DType.F8_E4M3;
    }

    /** The random bits depend on the step alone, so a resumed run draws the same. */
    static List<Kept> kept(List<Tensor> parts, long step) {
        return List.of(
                Kept.scaled(row(parts, 0), false, Rounding.stochastic(2 * step + 1)),
                Kept.scaled(row(parts, 2), true, Rounding.stochastic(2 * step + 2)));
    }

    private static ScaledMatrix row(List<Tensor> parts, int first) {
        return Blocks.inRuns(parts.get(first).numel())
                .matrix(
                        Handle.of(parts.get(first)).pin("step").target(),
                        Handle.of(parts.get(first + 1)).pin("step").target());
    }

    /** Returns the four parts for the two averages. */
    public static List<Tensor> narrowed(Tensor mean, Tensor square) {
        Blocks blocks = Blocks.inRuns(mean.numel());
        Scaled first = Scaled.quantised(mean.flatten(), blocks, Rounding.NEAREST_EVEN);
        Scaled second = Scaled.quantised(square.flatten().to(DType.F32).sqrt(), blocks, Rounding.NEAREST_EVEN);
        Tensor neverZero = second.codes().to(DType.F32).maximum(0x1p-9).to(DType.F8_E4M3);
        long[] sizes = mean.shape().toArray();
        return List.of(first.codes().reshape(sizes), first.scales(), neverZero.reshape(sizes), second.scales());
    }

    /** Returns the two averages for the four parts. */
    public static List<Tensor> widened(List<Tensor> parts) {
        Blocks blocks = Blocks.inRuns(parts.getFirst().numel());
        long[] sizes = parts.getFirst().shape().toArray();
        Tensor mean =
                Scaled.checked(parts.get(0).flatten(), parts.get(1), blocks).widened();
        Tensor root =
                Scaled.checked(parts.get(2).flatten(), parts.get(3), blocks).widened();
        return List.of(mean.reshape(sizes), root.mul(root).reshape(sizes));
    }
}
