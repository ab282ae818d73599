package dev.mezzo.onednn.internal;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** oneDNN's generated code for one job, and the objects that hand it addresses. One thread uses it at a time. */
final class Primitive implements AutoCloseable {
    static final long NULL = 0;
    static final long ENGINE = createEngine();

    /** A {@code dnnl_exec_arg_t} is an int and, after padding, a pointer. */
    private static final int ARGUMENT_BYTES = 16;

    /** The memory that an argument stands for: the caller's, or scratch. */
    enum Buffer {
        A,
        B,
        BIAS,
        C,
        /** Filters in the layout that a convolution asks for. */
        BLOCKED,
        SCRATCHPAD
    }

    /** An argument, by its role in a step and its description. */
    record Binding(int role, long description, Buffer buffer) {}

    private record Owned(String kind, long handle) {}

    private record Argument(int role, long memory, Buffer buffer) {}

    private record Step(long primitive, List<Argument> arguments) {}

    private final List<Owned> owned = new ArrayList<>();
    private final List<Step> steps = new ArrayList<>();
    private long stream = NULL;
    private long blockedBytes;
    private long scratchpadBytes;

    private Primitive() {}

    private static long createEngine() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG);
            Dnnl.call("dnnl_engine_create", out, Dnnl.CPU_ENGINE, 0L);
            return out.get(JAVA_LONG, 0);
        }
    }

    static Primitive of(Consumer<Builder> steps) {
        Primitive primitive = new Primitive();
        try (Arena arena = Arena.ofConfined()) {
            steps.accept(primitive.new Builder(arena));
            return primitive;
        } catch (RuntimeException | Error e) {
            primitive.close();
            throw e;
        }
    }

    /** Tells whether oneDNN has optimised code for the job. If not, this object only remembers that. */
    boolean isUsable() {
        return !steps.isEmpty();
    }

    /** Creates oneDNN's objects, which the primitive then owns. */
    final class Builder {
        final Arena arena;
        private final MemorySegment out;

        private Builder(Arena arena) {
            this.arena = arena;
            this.out = arena.allocate(JAVA_LONG);
        }

        /** Calls a function whose first parameter receives the new object. */
        long create(String kind, String function, Object... arguments) {
            Dnnl.call(function, afterOut(arguments));
            return own(kind);
        }

        private Object[] afterOut(Object[] arguments) {
            return Stream.concat(Stream.of(out), Stream.of(arguments)).toArray();
        }

        private long own(String kind) {
            owned.add(new Owned(kind, out.get(JAVA_LONG, 0)));
            return owned.getLast().handle;
        }

        /** Returns the plan of an operation, or {@link #NULL} if oneDNN has no quick one. */
        long plan(String operation, Object... arguments) {
            String function = "dnnl_" + operation + "_primitive_desc_create";
            int status = Dnnl.callForInt(function, afterOut(arguments));
            if (status == Dnnl.UNIMPLEMENTED) {
                return NULL;
            }
            Dnnl.check(function, status);
            long plan = own("primitive_desc");
            Dnnl.call("dnnl_primitive_desc_query", plan, Dnnl.QUERY_IMPLEMENTATION, 0, out);
            // The reference implementation is a scalar loop, far slower than Mezzo's own.
            return Raw.ALL.getString(out.get(JAVA_LONG, 0)).startsWith("ref") ? NULL : plan;
        }

        MemorySegment dimensions(List<Long> sizes) {
            return arena.allocateFrom(
                    JAVA_LONG,
                    Arrays.copyOf(sizes.stream().mapToLong(size -> size).toArray(), Dnnl.MAX_DIMENSIONS));
        }

        long describe(List<Long> sizes, DType dtype, String tag) {
            return create(
                    "memory_desc",
                    "dnnl_memory_desc_create_with_string_tag",
                    sizes.size(),
                    dimensions(sizes),
                    Dnnl.dataType(dtype),
                    arena.allocateFrom(tag));
        }

        /** Scratch comes from Mezzo's workspace, so that a cached primitive holds none. */
        long attributes() {
            long attributes = create("primitive_attr", "dnnl_primitive_attr_create");
            Dnnl.call("dnnl_primitive_attr_set_scratchpad_mode", attributes, Dnnl.USER_SCRATCHPAD);
            // ONEDNN_DEFAULT_FPMATH_MODE could otherwise lower f32 products.
            Dnnl.call("dnnl_primitive_attr_set_fpmath_mode", attributes, Dnnl.STRICT_MATH);
            return attributes;
        }

        /** Adds a step. A binding without a description is left out. */
        void add(long plan, Binding... bindings) {
            List<Argument> arguments = new ArrayList<>();
            Binding scratchpad =
                    new Binding(Dnnl.ARG_SCRATCHPAD, Dnnl.description(plan, Dnnl.QUERY_SCRATCHPAD), Buffer.SCRATCHPAD);
            for (Binding binding :
                    Stream.concat(Stream.of(bindings), Stream.of(scratchpad)).toList()) {
                long bytes = binding.description == NULL
                        ? 0
                        : Dnnl.callForLong("dnnl_memory_desc_get_size", binding.description);
                if (bytes > 0) {
                    arguments.add(new Argument(
                            binding.role,
                            create("memory", "dnnl_memory_create", binding.description, ENGINE, NULL),
                            binding.buffer));
                }
                blockedBytes = Math.max(blockedBytes, binding.buffer == Buffer.BLOCKED ? bytes : 0);
                scratchpadBytes = Math.max(scratchpadBytes, binding.buffer == Buffer.SCRATCHPAD ? bytes : 0);
            }
            if (stream == NULL) {
                stream = create("stream", "dnnl_stream_create", ENGINE, Dnnl.IN_ORDER_STREAM);
            }
            steps.add(new Step(create("primitive", "dnnl_primitive_create", plan), arguments));
        }
    }

    void run(long a, long b, long bias, long c, Workspace space) {
        long blocked = space.take(blockedBytes);
        long scratchpad = space.take(scratchpadBytes);
        for (Step step : steps) {
            long list = space.take((long) ARGUMENT_BYTES * step.arguments.size());
            long entry = list;
            for (Argument argument : step.arguments) {
                Dnnl.setData(
                        argument.memory,
                        switch (argument.buffer) {
                            case A -> a;
                            case B -> b;
                            case BIAS -> bias;
                            case C -> c;
                            case BLOCKED -> blocked;
                            case SCRATCHPAD -> scratchpad;
                        });
                Raw.ALL.set(JAVA_INT, entry, argument.role);
                Raw.ALL.set(JAVA_LONG, entry + Long.BYTES, argument.memory);
                entry += ARGUMENT_BYTES;
            }
            Dnnl.execute(step.primitive, stream, step.arguments.size(), list);
        }
    }

    @Override
    public void close() {
        while (!owned.isEmpty()) {
            Owned last = owned.removeLast();
            Dnnl.call("dnnl_" + last.kind + "_destroy", last.handle);
        }
    }
}
