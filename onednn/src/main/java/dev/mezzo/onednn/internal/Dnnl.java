package dev.mezzo.onednn.internal;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.simd.Raw;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** oneDNN's C API, with the constants of {@code dnnl_types.h} and {@code dnnl_common_types.h}. Pointers are longs. */
final class Dnnl {
    static final int UNIMPLEMENTED = 3;

    static final int CPU_ENGINE = 1;
    static final int IN_ORDER_STREAM = 1;
    static final int USER_SCRATCHPAD = 1;
    static final int STRICT_MATH = 0;
    static final int QUERY_IMPLEMENTATION = 8;
    static final int QUERY_WEIGHTS = 131;
    static final int QUERY_WEIGHTS_GRADIENT = 132;
    static final int QUERY_SCRATCHPAD = 136;
    static final int FORWARD_TRAINING = 64;
    static final int DIRECT_CONVOLUTION = 1;
    static final int ANY_LAYOUT = 1;
    static final int MAX_DIMENSIONS = 12;

    static final int ARG_SOURCE = 1;
    static final int ARG_DESTINATION = 17;
    static final int ARG_WEIGHTS = 33;
    static final int ARG_BIAS = 41;
    static final int ARG_SCRATCHPAD = 80;
    static final int ARG_SOURCE_GRADIENT = 129;
    static final int ARG_DESTINATION_GRADIENT = 145;
    static final int ARG_WEIGHTS_GRADIENT = 161;

    // The calls that every product makes. The others are rare enough to go through invokeWithArguments.
    private static final MethodHandle SET_DATA = link("dnnl_memory_set_data_handle", JAVA_INT, JAVA_LONG, JAVA_LONG);
    private static final MethodHandle EXECUTE =
            link("dnnl_primitive_execute", JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_LONG);
    private static final MethodHandle WAIT = link("dnnl_stream_wait", JAVA_INT, JAVA_LONG);
    private static final MethodHandle GET_THREADS = link("omp_get_max_threads", JAVA_INT);
    private static final MethodHandle SET_THREADS = Linker.nativeLinker()
            .downcallHandle(Library.symbols().findOrThrow("omp_set_num_threads"), FunctionDescriptor.ofVoid(JAVA_INT));

    private static final Map<String, MethodHandle> RARE = new ConcurrentHashMap<>();

    private Dnnl() {}

    private static MethodHandle link(String name, MemoryLayout result, MemoryLayout... parameters) {
        return Linker.nativeLinker()
                .downcallHandle(Library.symbols().findOrThrow(name), FunctionDescriptor.of(result, parameters));
    }

    static int dataType(DType dtype) {
        return switch (dtype) {
            case F16 -> 1;
            case BF16 -> 2;
            case F32 -> 3;
            case I32 -> 4;
            case I8 -> 5;
            case U8 -> 6;
            default -> throw new AssertionError(dtype);
        };
    }

    /** Calls a function that returns a status, and throws unless that is success. */
    static void call(String name, Object... arguments) {
        check(name, callForInt(name, arguments));
    }

    static int callForInt(String name, Object... arguments) {
        return (int) invoke(name, JAVA_INT, arguments);
    }

    static long callForLong(String name, Object... arguments) {
        return (long) invoke(name, JAVA_LONG, arguments);
    }

    /** Returns a plan's description of one of its arguments, which lasts as long as the plan. */
    static long description(long plan, int query) {
        return callForLong("dnnl_primitive_desc_query_md", plan, query, 0);
    }

    /** The arguments' Java types give the C signature. */
    private static Object invoke(String name, MemoryLayout result, Object[] arguments) {
        MethodHandle function = RARE.computeIfAbsent(
                name,
                _ -> link(
                        name,
                        result,
                        Arrays.stream(arguments).map(Dnnl::layoutOf).toArray(MemoryLayout[]::new)));
        try {
            int threads = swapThreads(1);
            Object value = function.invokeWithArguments(arguments);
            swapThreads(threads);
            return value;
        } catch (Throwable e) {
            throw unchecked(e);
        }
    }

    private static MemoryLayout layoutOf(Object argument) {
        return switch (argument) {
            case Integer _ -> JAVA_INT;
            case Long _ -> JAVA_LONG;
            case Float _ -> JAVA_FLOAT;
            default -> ADDRESS;
        };
    }

    static void check(String name, int status) {
        if (status != 0) {
            throw new IllegalStateException("oneDNN: %s failed with %s; choose the java back end"
                    .formatted(name, Raw.ALL.getString(callForLong("dnnl_status2str", status))));
        }
    }

    static void setData(long memory, long address) {
        try {
            check("dnnl_memory_set_data_handle", (int) SET_DATA.invokeExact(memory, address));
        } catch (Throwable e) {
            throw unchecked(e);
        }
    }

    static void execute(long primitive, long stream, int count, long arguments) {
        try {
            int threads = swapThreads(1);
            int status = (int) EXECUTE.invokeExact(primitive, stream, count, arguments);
            swapThreads(threads);
            check("dnnl_primitive_execute", status);
            check("dnnl_stream_wait", (int) WAIT.invokeExact(stream));
        } catch (Throwable e) {
            throw unchecked(e);
        }
    }

    /**
     * Mezzo's workers are the only pool, so oneDNN plans for one thread and runs on one. OpenMP keeps the count per
     * native thread, which a virtual thread leaves when it blocks: nothing between the two swaps may do so.
     */
    private static int swapThreads(int count) throws Throwable {
        int previous = (int) GET_THREADS.invokeExact();
        SET_THREADS.invokeExact(count);
        return previous;
    }

    private static RuntimeException unchecked(Throwable failure) {
        if (failure instanceof Error error) {
            throw error;
        }
        return failure instanceof RuntimeException exception ? exception : new IllegalStateException(failure);
    }
}
