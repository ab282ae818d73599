package dev.mezzo.onednn.internal;

import static dev.mezzo.onednn.internal.Primitive.ENGINE;
import static dev.mezzo.onednn.internal.Primitive.NULL;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.matmul.Accelerator.Filtering;
import dev.mezzo.onednn.internal.Primitive.Binding;
import dev.mezzo.onednn.internal.Primitive.Buffer;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.Stream;

/** Describes a convolution to oneDNN. It reads images where they lie, and filters after a step that reorders them. */
final class ConvolutionSteps {
    private static final String CHANNELS_LAST = "acdb";

    private final Filtering work;
    private final Primitive.Builder builder;
    private final List<Long> filters;
    private final MemorySegment strides;
    private final MemorySegment gaps;
    private final MemorySegment padding;
    private final long attributes;

    private ConvolutionSteps(Filtering work, Primitive.Builder builder) {
        this.work = work;
        this.builder = builder;
        this.filters = work.filters().getFirst() == 1 ? work.filters().subList(1, 5) : work.filters();
        this.strides = builder.dimensions(work.strides());
        this.gaps = builder.dimensions(
                work.dilations().stream().map(dilation -> dilation - 1).toList());
        this.padding = builder.dimensions(work.padding());
        this.attributes = builder.attributes();
    }

    static void add(Filtering work, Primitive.Builder builder) {
        ConvolutionSteps steps = new ConvolutionSteps(work, builder);
        switch (work.pass()) {
            case FORWARD -> steps.addForward();
            case IMAGE_GRADIENT -> steps.addImageGradient();
            case FILTER_GRADIENT -> steps.addFilterGradient();
        }
    }

    private void addForward() {
        long images = images(work.factors());
        long result = result(work.written());
        long bias = work.biased() ? builder.describe(List.of(work.result().get(1)), DType.F32, "a") : NULL;
        addAfterReordering(
                forwardPlan(images, bias, result),
                new Binding(Dnnl.ARG_SOURCE, images, Buffer.A),
                new Binding(Dnnl.ARG_BIAS, bias, Buffer.BIAS),
                new Binding(Dnnl.ARG_DESTINATION, result, Buffer.C));
    }

    private void addImageGradient() {
        long images = images(work.written());
        long result = result(work.factors());
        long hint = forwardPlan(images(work.factors()), NULL, result);
        long plan = hint == NULL
                ? NULL
                : builder.plan(
                        "convolution_backward_data",
                        ENGINE,
                        Dnnl.DIRECT_CONVOLUTION,
                        images,
                        anyFilters(work.factors()),
                        result,
                        strides,
                        gaps,
                        padding,
                        padding,
                        hint,
                        attributes);
        addAfterReordering(
                plan,
                new Binding(Dnnl.ARG_DESTINATION_GRADIENT, result, Buffer.A),
                new Binding(Dnnl.ARG_SOURCE_GRADIENT, images, Buffer.C));
    }

    private void addFilterGradient() {
        long images = images(work.factors());
        long result = result(work.factors());
        long hint = forwardPlan(images, NULL, result);
        long plan = hint == NULL
                ? NULL
                : builder.plan(
                        "convolution_backward_weights",
                        ENGINE,
                        Dnnl.DIRECT_CONVOLUTION,
                        images,
                        anyFilters(work.written()),
                        NULL,
                        result,
                        strides,
                        gaps,
                        padding,
                        padding,
                        hint,
                        attributes);
        if (plan != NULL) {
            long blocked = Dnnl.description(plan, Dnnl.QUERY_WEIGHTS_GRADIENT);
            builder.add(
                    plan,
                    new Binding(Dnnl.ARG_SOURCE, images, Buffer.A),
                    new Binding(Dnnl.ARG_DESTINATION_GRADIENT, result, Buffer.B),
                    new Binding(Dnnl.ARG_WEIGHTS_GRADIENT, blocked, Buffer.BLOCKED));
            addReordering(blocked, Buffer.BLOCKED, plainFilters(work.written()), Buffer.C);
        }
    }

    private long forwardPlan(long images, long bias, long result) {
        return builder.plan(
                "convolution_forward",
                ENGINE,
                Dnnl.FORWARD_TRAINING,
                Dnnl.DIRECT_CONVOLUTION,
                images,
                anyFilters(work.factors()),
                bias,
                result,
                strides,
                gaps,
                padding,
                padding,
                attributes);
    }

    private void addAfterReordering(long plan, Binding... others) {
        if (plan != NULL) {
            long blocked = Dnnl.description(plan, Dnnl.QUERY_WEIGHTS);
            addReordering(plainFilters(work.factors()), Buffer.B, blocked, Buffer.BLOCKED);
            builder.add(
                    plan,
                    Stream.concat(Stream.of(others), Stream.of(new Binding(Dnnl.ARG_WEIGHTS, blocked, Buffer.BLOCKED)))
                            .toArray(Binding[]::new));
        }
    }

    private void addReordering(long from, Buffer source, long to, Buffer target) {
        builder.add(
                builder.create(
                        "primitive_desc", "dnnl_reorder_primitive_desc_create", from, ENGINE, to, ENGINE, attributes),
                new Binding(Dnnl.ARG_SOURCE, from, source),
                new Binding(Dnnl.ARG_DESTINATION, to, target));
    }

    private long images(DType dtype) {
        return builder.describe(work.images(), dtype, CHANNELS_LAST);
    }

    private long result(DType dtype) {
        return builder.describe(work.result(), dtype, CHANNELS_LAST);
    }

    private long plainFilters(DType dtype) {
        return builder.describe(filters, dtype, "abcde".substring(0, filters.size()));
    }

    /** Leaves the layout to oneDNN. */
    private long anyFilters(DType dtype) {
        return builder.create(
                "memory_desc",
                "dnnl_memory_desc_create_with_tag",
                filters.size(),
                builder.dimensions(filters),
                Dnnl.dataType(dtype),
                Dnnl.ANY_LAYOUT);
    }
}
