package dev.mezzo.kernels.internal.conv;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.reduce.Finite;
import dev.mezzo.kernels.internal.simd.Simd;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Two-dimensional convolution and its gradients, summed in f32. No operand is empty. Images and results are [batch,
 * height, width, channels], and contiguous where they are written. Weights are contiguous [filters, channels * taps].
 *
 * @param channels the input channels in one group
 * @param outputs the output channels in one group
 */
public record Convolution(Axis down, Axis across, long groups, int channels, int outputs) {
    int taps() {
        return down.kernel() * across.kernel();
    }

    /** Returns the number of weights in one filter. */
    public int weights() {
        return channels * taps();
    }

    public int positions() {
        return down.outputs() * across.outputs();
    }

    boolean isDepthwise() {
        return channels == 1 && outputs == 1;
    }

    private Stencil stencil() {
        return new Stencil(down.forward(), across.forward(), across.kernel());
    }

    public void forward(Operand images, Operand weights, @Nullable Operand bias, Operand result) {
        if (!Offloading.forward(this, images, weights, bias, result)) {
            write(List.of(stencil()), false, images, weights, bias, result);
        }
    }

    /** With a bias for each channel of the images, this is a transposed convolution. */
    public void imageGradient(Operand ofResult, Operand weights, @Nullable Operand bias, Operand ofImages) {
        if (!Offloading.imageGradient(this, ofResult, weights, bias, ofImages)) {
            List<Sweep> columns = across.backward();
            List<Stencil> phases = down.backward().stream()
                    .flatMap(rows -> columns.stream().map(sweep -> new Stencil(rows, sweep, across.kernel())))
                    .toList();
            try (Workspace space = Workspace.borrow()) {
                // Each phase reads all of the gradient, which is best transposed once.
                Operand source = phases.size() > 1 && ofResult.liesAcross()
                        ? ofResult.packed(ofResult.dtype(), space)
                        : ofResult;
                write(phases, true, source, weights, bias, ofImages);
            }
        }
    }

    private void write(
            List<Stencil> stencils,
            boolean transposed,
            Operand source,
            Operand weights,
            @Nullable Operand bias,
            Operand target) {
        Matrix matrix = Matrix.of(weights, 0);
        if (isDepthwise()) {
            stencils.forEach(stencil -> new Depthwise(stencil, (int) groups).write(source, matrix, bias, target));
            return;
        }
        int read = transposed ? outputs : channels;
        int written = transposed ? channels : outputs;
        try (Workspace space = Workspace.borrow()) {
            List<Lowering> lowerings = stencils.stream()
                    .map(stencil -> lowering(stencil, read, written))
                    .toList();
            for (FilterPanels filters : FilterPanels.pack(this, matrix, transposed, lowerings, space)) {
                if (!ImageProducts.run(filters, written, source, bias, target)) {
                    List<Lowering> direct = List.of(new Direct(filters.lowering().stencil, read));
                    ImageProducts.run(
                            FilterPanels.pack(this, matrix, transposed, direct, space)
                                    .getFirst(),
                            written,
                            source,
                            bias,
                            target);
                }
            }
        }
    }

    private static Lowering lowering(Stencil stencil, int read, int written) {
        return Winograd.serves(stencil, read, written) ? new Winograd(stencil, read) : new Direct(stencil, read);
    }

    /** Writes contiguous f32 in the order of the weights. */
    public void filterGradient(Operand ofResult, Operand images, Operand ofWeights) {
        if (isDepthwise()) {
            new Depthwise(stencil(), (int) groups).writeFilterGradient(images, ofResult, ofWeights);
        } else if (!Offloading.filterGradient(this, ofResult, images, ofWeights)) {
            Lowering lowering = lowering(stencil(), channels, outputs);
            FilterProducts.run(this, lowering, images, ofResult, ofWeights);
            if (lowering instanceof Winograd && !Finite.all(ofWeights)) {
                FilterProducts.run(this, new Direct(stencil(), channels), images, ofResult, ofWeights);
            }
        }
    }

    /** Returns whole panels of filters. Where other items are too few for the threads, those share out the filters too. */
    static int filtersAtOnce(int filters, int most, long items) {
        int threads = Workers.threads();
        int pieces = Math.ceilDiv(filters, most);
        while (items * pieces % threads != 0 && items * pieces < 2L * threads && pieces * COLUMNS < filters) {
            pieces++;
        }
        return Simd.roundUp(Math.ceilDiv(filters, pieces), COLUMNS);
    }

    /** So much work, in the units of {@link Workers#split}, is a sign of more to come. */
    static boolean isWorthPriming(long cost) {
        return cost >= 1 << 17;
    }
}
