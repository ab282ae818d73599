package dev.mezzo.onednn.internal;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.matmul.Accelerator.Addend;
import dev.mezzo.kernels.internal.matmul.Accelerator.Form;
import dev.mezzo.kernels.internal.matmul.Accelerator.Product;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** oneDNN's generated code for one product, and the objects that hand it addresses. One thread uses it at a time. */
final class Primitive implements AutoCloseable {
    private static final long NULL = 0;

    /** A {@code dnnl_exec_arg_t} is an int and, after padding, a pointer. */
    private static final int ARGUMENT_BYTES = 16;

    private static final long ENGINE = createEngine();

    private record Owned(String kind, long handle) {}

    private record Argument(int role, long memory) {}

    private final List<Owned> owned = new ArrayList<>();
    private final List<Argument> arguments = new ArrayList<>();
    private long primitive = NULL;
    private long stream = NULL;
    private long scratchBytes;

    private Primitive() {}

    private static long createEngine() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG);
            Dnnl.call("dnnl_engine_create", out, Dnnl.CPU_ENGINE, 0L);
            return out.get(JAVA_LONG, 0);
        }
    }

    static Primitive of(Product product) {
        Primitive primitive = new Primitive();
        try (Arena arena = Arena.ofConfined()) {
            primitive.build(product, arena, arena.allocate(JAVA_LONG));
            return primitive;
        } catch (RuntimeException | Error e) {
            primitive.close();
            throw e;
        }
    }

    /** Tells whether oneDNN has optimised code for the product. If not, this object only remembers that. */
    boolean isUsable() {
        return primitive != NULL;
    }

    private void build(Product product, Arena arena, MemorySegment out) {
        long a = describe(product.a(), arena, out);
        long b = describe(product.b(), arena, out);
        long c = describe(product.c(), arena, out);
        long columns = product.c().columns();
        boolean biased = product.addend() == Addend.BIAS;
        long bias = biased ? describe(new Form(DType.F32, 1, columns, columns, 1), arena, out) : NULL;
        String creator = "dnnl_matmul_primitive_desc_create";
        int status = Dnnl.callForInt(creator, out, ENGINE, a, b, bias, c, attributes(product, out));
        if (status == Dnnl.UNIMPLEMENTED) {
            return;
        }
        Dnnl.check(creator, status);
        long plan = own("primitive_desc", out);
        Dnnl.call("dnnl_primitive_desc_query", plan, Dnnl.QUERY_IMPLEMENTATION, 0, out);
        // The reference implementation is a scalar loop, far slower than Mezzo's own.
        if (Raw.ALL.getString(out.get(JAVA_LONG, 0)).startsWith("ref")) {
            return;
        }
        addArgument(Dnnl.ARG_SOURCE, a, out);
        addArgument(Dnnl.ARG_WEIGHTS, b, out);
        addArgument(Dnnl.ARG_DESTINATION, c, out);
        if (biased) {
            addArgument(Dnnl.ARG_BIAS, bias, out);
        }
        long scratch = Dnnl.callForLong("dnnl_primitive_desc_query_md", plan, Dnnl.QUERY_SCRATCHPAD, 0);
        scratchBytes = Dnnl.callForLong("dnnl_memory_desc_get_size", scratch);
        if (scratchBytes > 0) {
            addArgument(Dnnl.ARG_SCRATCHPAD, scratch, out);
        }
        Dnnl.call("dnnl_stream_create", out, ENGINE, Dnnl.IN_ORDER_STREAM);
        stream = own("stream", out);
        Dnnl.call("dnnl_primitive_create", out, plan);
        primitive = own("primitive", out);
    }

    private long describe(Form form, Arena arena, MemorySegment out) {
        MemorySegment sizes = dimensions(arena, form.rows(), form.columns());
        int type = Dnnl.dataType(form.dtype());
        if (form.isPanels()) {
            MemorySegment tag = arena.allocateFrom(form.dtype() == DType.I8 ? "BA16a64b4a" : "BA16a64b2a");
            Dnnl.call("dnnl_memory_desc_create_with_string_tag", out, 2, sizes, type, tag);
        } else {
            MemorySegment strides = dimensions(arena, form.rowStride(), form.columnStride());
            Dnnl.call("dnnl_memory_desc_create_with_strides", out, 2, sizes, type, strides);
        }
        return own("memory_desc", out);
    }

    private static MemorySegment dimensions(Arena arena, long first, long second) {
        MemorySegment array = arena.allocate(JAVA_LONG, Dnnl.MAX_DIMENSIONS);
        array.setAtIndex(JAVA_LONG, 0, first);
        array.setAtIndex(JAVA_LONG, 1, second);
        return array;
    }

    /** Scratch comes from Mezzo's workspace, so that a cached primitive holds none. */
    private long attributes(Product product, MemorySegment out) {
        Dnnl.call("dnnl_primitive_attr_create", out);
        long attributes = own("primitive_attr", out);
        Dnnl.call("dnnl_primitive_attr_set_scratchpad_mode", attributes, Dnnl.USER_SCRATCHPAD);
        // ONEDNN_DEFAULT_FPMATH_MODE could otherwise lower f32 products.
        Dnnl.call("dnnl_primitive_attr_set_fpmath_mode", attributes, Dnnl.STRICT_MATH);
        if (product.addend() == Addend.RESULT) {
            Dnnl.call("dnnl_post_ops_create", out);
            long afterwards = own("post_ops", out);
            int resultType = Dnnl.dataType(product.c().dtype());
            Dnnl.call("dnnl_post_ops_append_sum", afterwards, /* scale */ 1f, /* zero point */ 0, resultType);
            Dnnl.call("dnnl_primitive_attr_set_post_ops", attributes, afterwards);
        }
        return attributes;
    }

    private void addArgument(int role, long description, MemorySegment out) {
        Dnnl.call("dnnl_memory_create", out, description, ENGINE, NULL);
        arguments.add(new Argument(role, own("memory", out)));
    }

    private long own(String kind, MemorySegment created) {
        owned.add(new Owned(kind, created.get(JAVA_LONG, 0)));
        return owned.getLast().handle;
    }

    void run(long a, long b, long bias, long c, Workspace space) {
        long list = space.take((long) ARGUMENT_BYTES * arguments.size());
        long entry = list;
        for (Argument argument : arguments) {
            Dnnl.setData(
                    argument.memory,
                    switch (argument.role) {
                        case Dnnl.ARG_SOURCE -> a;
                        case Dnnl.ARG_WEIGHTS -> b;
                        case Dnnl.ARG_BIAS -> bias;
                        case Dnnl.ARG_DESTINATION -> c;
                        default -> space.take(scratchBytes);
                    });
            Raw.ALL.set(JAVA_INT, entry, argument.role);
            Raw.ALL.set(JAVA_LONG, entry + Long.BYTES, argument.memory);
            entry += ARGUMENT_BYTES;
        }
        Dnnl.execute(primitive, stream, arguments.size(), list);
    }

    @Override
    public void close() {
        while (!owned.isEmpty()) {
            Owned last = owned.removeLast();
            Dnnl.call("dnnl_" + last.kind + "_destroy", last.handle);
        }
    }
}
