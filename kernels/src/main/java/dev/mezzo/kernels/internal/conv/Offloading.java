package dev.mezzo.kernels.internal.conv;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Accelerator;
import dev.mezzo.kernels.internal.matmul.Accelerator.Filtering;
import dev.mezzo.kernels.internal.matmul.Accelerator.Pass;
import dev.mezzo.kernels.internal.matmul.Multiplier;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Hands a convolution to the accelerator, with a share of the batch for each thread. Each method returns false if the
 * Java kernels have to do the work.
 */
record Offloading(Convolution plan, Accelerator accelerator, DType precision, long batch, long shares) {
    /** With fewer channels on both sides, most of the units' lanes would be empty. */
    private static final int LEAST_CHANNELS = 16;

    private static final double FEWEST_TERMS = 1 << 20;

    /** The units are at most about this many times as fast, which idle threads must not outweigh. */
    private static final int MOST_THREADS_FOR_AN_IMAGE = 4;

    private static @Nullable Offloading of(Convolution plan, Operand images, Operand other) {
        Multiplier multiplier = Multiplier.of(images.dtype(), other.dtype());
        Accelerator accelerator = multiplier.accelerator();
        long batch = images.size(0);
        boolean large = Math.max(plan.channels(), plan.outputs()) >= LEAST_CHANNELS
                && (double) batch * plan.groups() * plan.positions() * plan.weights() * plan.outputs() >= FEWEST_TERMS
                && batch * MOST_THREADS_FOR_AN_IMAGE >= Workers.threads();
        return accelerator == null || plan.isDepthwise() || (multiplier.onlyIfLarge() && !large)
                ? null
                : new Offloading(plan, accelerator, multiplier.precision(), batch, Math.min(batch, Workers.threads()));
    }

    static boolean forward(Convolution plan, Operand images, Operand weights, @Nullable Operand bias, Operand result) {
        Offloading offloading = of(plan, images, weights);
        return offloading != null && offloading.writeImages(Pass.FORWARD, images, weights, bias, result);
    }

    /** The accelerator adds no bias to a gradient. */
    static boolean imageGradient(
            Convolution plan, Operand ofResult, Operand weights, @Nullable Operand bias, Operand ofImages) {
        Offloading offloading = of(plan, ofResult, weights);
        return offloading != null
                && bias == null
                && offloading.writeImages(Pass.IMAGE_GRADIENT, ofResult, weights, null, ofImages);
    }

    static boolean filterGradient(Convolution plan, Operand ofResult, Operand images, Operand ofWeights) {
        Offloading offloading = of(plan, images, ofResult);
        return offloading != null && offloading.writeFilters(ofResult, images, ofWeights);
    }

    private boolean writeImages(Pass pass, Operand source, Operand weights, @Nullable Operand bias, Operand target) {
        if (target.stored() != precision && target.stored() != DType.F32) {
            return false;
        }
        try (Workspace shared = Workspace.borrow()) {
            Operand images = source.packed(precision, shared);
            long filters = weights.packed(precision, shared).address(0);
            long addend = bias == null ? 0 : bias.packed(DType.F32, shared).address(0);
            return inShares(
                    pass,
                    target.stored(),
                    bias != null,
                    (work, _, image, space) -> accelerator.convolve(
                            work, address(images, image), filters, addend, address(target, image), space));
        }
    }

    private boolean writeFilters(Operand ofResult, Operand images, Operand ofWeights) {
        AtomicBoolean done = new AtomicBoolean();
        try (Workspace shared = Workspace.borrow()) {
            Operand pixels = images.packed(precision, shared);
            Operand gradients = ofResult.packed(precision, shared);
            PartialSums.inShares(
                    shares,
                    ofWeights,
                    partial -> done.set(inShares(
                            Pass.FILTER_GRADIENT,
                            DType.F32,
                            false,
                            (work, share, image, space) -> accelerator.convolve(
                                    work,
                                    address(pixels, image),
                                    address(gradients, image),
                                    0,
                                    partial.address(share * ofWeights.count()),
                                    space))));
        }
        return done.get();
    }

    private interface ShareTask {
        boolean run(Filtering work, long share, long firstImage, Workspace space);
    }

    private boolean inShares(Pass pass, DType result, boolean biased, ShareTask task) {
        AtomicBoolean done = new AtomicBoolean(true);
        Workers.split(shares, Workers.GRAIN, (from, to, space) -> {
            for (long share = from; share < to && done.get(); share++) {
                long first = batch * share / shares;
                long mark = space.mark();
                if (!task.run(
                        describe(pass, batch * (share + 1) / shares - first, result, biased), share, first, space)) {
                    done.set(false);
                }
                space.rewind(mark);
            }
        });
        return done.get();
    }

    private Filtering describe(Pass pass, long images, DType result, boolean biased) {
        Axis down = plan.down();
        Axis across = plan.across();
        return new Filtering(
                pass,
                precision,
                result,
                biased,
                sizes(images, plan.groups() * plan.channels(), down.size(), across.size()),
                sizes(plan.groups(), plan.outputs(), plan.channels(), down.kernel(), across.kernel()),
                sizes(images, plan.groups() * plan.outputs(), down.outputs(), across.outputs()),
                sizes(down.stride(), across.stride()),
                sizes(down.dilation(), across.dilation()),
                sizes(down.padding(), across.padding()));
    }

    private static List<Long> sizes(long... sizes) {
        return LongStream.of(sizes).boxed().toList();
    }

    private long address(Operand images, long image) {
        return images.address(images.count() / batch * image);
    }
}
