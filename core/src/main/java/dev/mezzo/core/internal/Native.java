package dev.mezzo.core.internal;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import com.sun.management.OperatingSystemMXBean;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;
import java.lang.management.ManagementFactory;
import org.jspecify.annotations.Nullable;

/** Memory from the C library. Unlike an arena's it is not zeroed, and any thread can free it cheaply. */
final class Native {
    private static final MethodHandle MALLOC = function("malloc", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG));
    private static final MethodHandle FREE = function("free", FunctionDescriptor.ofVoid(JAVA_LONG));
    private static final boolean LINUX = "Linux".equals(System.getProperty("os.name"));
    private static final long HUGE_PAGE = 2 << 20;

    private Native() {}

    private static MethodHandle function(String name, FunctionDescriptor signature) {
        Linker linker = Linker.nativeLinker();
        return linker.downcallHandle(linker.defaultLookup().findOrThrow(name), signature);
    }

    /** Returns the address of fresh memory, or 0 if the system has none. */
    static long allocate(long bytes) {
        try {
            long address = (long) MALLOC.invokeExact(bytes);
            if (LINUX && address != 0 && bytes >= 2 * HUGE_PAGE) {
                long start = (address + HUGE_PAGE - 1) & -HUGE_PAGE;
                var _ = (int) Linux.MADVISE.invokeExact(start, (address + bytes - start) & -HUGE_PAGE, Linux.HUGE);
            }
            return address;
        } catch (Throwable e) {
            throw new LinkageError("malloc failed", e);
        }
    }

    static void free(long address) {
        try {
            FREE.invokeExact(address);
        } catch (Throwable e) {
            throw new LinkageError("free failed", e);
        }
    }

    /** Has the C library return its free pages to the system. On its own, glibc returns only those at its heap's end. */
    static void returnFreePages() {
        try {
            if (Glibc.TRIM != null) {
                var _ = (int) Glibc.TRIM.invokeExact(0L);
            }
        } catch (Throwable e) {
            throw new LinkageError("malloc_trim failed", e);
        }
    }

    static long physicalBytes() {
        return Machine.BYTES;
    }

    /** Huge pages make the first touch of a large tensor cheaper, and spare the TLB. */
    private static final class Linux {
        static final int HUGE = 14;
        static final MethodHandle MADVISE =
                function("madvise", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT));
    }

    private static final class Glibc {
        static final @Nullable MethodHandle TRIM =
                Linker.nativeLinker().defaultLookup().find("malloc_trim").isPresent()
                        ? function("malloc_trim", FunctionDescriptor.of(JAVA_INT, JAVA_LONG))
                        : null;
    }

    private static long askPhysicalBytes() {
        return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalMemorySize();
    }

    /** Held apart because the management classes are slow to load. Interrupted, they overlook a container's limit. */
    private static final class Machine {
        static final long BYTES = Uninterrupted.call(Native::askPhysicalBytes);
    }
}
