package dev.mezzo.kernels.internal.conv;

import dev.mezzo.kernels.internal.simd.Simd;

/**
 * Weighted sums along one axis of a source of some size. Sum {@code i} of {@code count} goes to place {@code first + i *
 * step} of the target. Its term {@code j} of {@code terms} is pixel {@code start + i * stride + j * spacing}, or zero
 * outside the source, times tap {@code firstTap + j * tapStep} of the filter.
 */
record Sweep(
        int size,
        int count,
        int stride,
        int start,
        int spacing,
        int terms,
        int firstTap,
        int tapStep,
        int first,
        int step) {
    /** Returns the sweep that takes each of so many pixels alone. */
    static Sweep over(int size) {
        return new Sweep(size, size, 1, 0, 1, 1, 0, 1, 0, 1);
    }

    /** Returns the same with further sums, to a multiple of some number. */
    Sweep filledUp(int multiple) {
        return new Sweep(
                size, Simd.roundUp(count, multiple), stride, start, spacing, terms, firstTap, tapStep, first, step);
    }

    int tap(int term) {
        return firstTap + term * tapStep;
    }

    /** Returns the pixels from a sum's first term to its last. */
    int reach() {
        return Math.max(terms - 1, 0) * spacing;
    }

    int paddingBefore() {
        return Math.max(-start, 0);
    }

    /** Returns the size of the source with all the padding that the sums need. */
    int paddedSize() {
        return paddingBefore() + Math.max(size, start + (count - 1) * stride + reach() + 1);
    }

    /** Returns where a sum's first term lies in the padded source. */
    int place(int sum) {
        return paddingBefore() + start + sum * stride;
    }
}
