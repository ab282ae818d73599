package dev.mezzo.kernels.internal.conv;

import java.util.List;
import java.util.stream.IntStream;

/** How a filter moves along one axis of an image. */
public record Axis(int size, int kernel, int stride, int padding, int dilation) {
    public long padded() {
        return size + 2L * padding;
    }

    /** Returns the distance from the first pixel under the filter to the last, both included. */
    public long reach() {
        return (kernel - 1L) * dilation + 1;
    }

    public int outputs() {
        return (int) ((padded() - reach()) / stride + 1);
    }

    Sweep forward() {
        // A step that is never taken could be too long for an address.
        return new Sweep(
                size, outputs(), outputs() > 1 ? stride : 1, -padding, kernel > 1 ? dilation : 1, kernel, 0, 1, 0, 1);
    }

    /** Returns the sweeps over the result's gradient. Each gives the pixels that lie whole strides apart, and so meet the same taps. */
    List<Sweep> backward() {
        return IntStream.range(0, Math.min(stride, size))
                .mapToObj(this::backward)
                .toList();
    }

    private Sweep backward(int phase) {
        int[] taps = IntStream.range(0, kernel)
                .filter(tap -> (phase + padding - tap * dilation) % stride == 0)
                .toArray();
        int last = taps.length == 0 ? 0 : taps[taps.length - 1];
        int tapStep = taps.length < 2 ? 0 : taps[0] - taps[1];
        return new Sweep(
                outputs(),
                Math.ceilDiv(size - phase, stride),
                1,
                taps.length == 0 ? 0 : (phase + padding - last * dilation) / stride,
                Math.max(-tapStep * dilation / stride, 1),
                taps.length,
                last,
                tapStep,
                phase,
                stride);
    }
}
