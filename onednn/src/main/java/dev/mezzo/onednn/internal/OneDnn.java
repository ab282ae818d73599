package dev.mezzo.onednn.internal;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.matmul.Accelerator;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import java.io.BufferedReader;
import java.io.FileReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.function.Consumer;

/** Matrix products and convolutions through oneDNN's primitives. */
public final class OneDnn implements Accelerator {

    /** The service loader makes the instance. */
    public OneDnn() {}

    @Override
    public String load() {
        Library.symbols();
        long version = Dnnl.callForLong("dnnl_version");
        return "oneDNN %d.%d".formatted(Raw.ALL.get(JAVA_INT, version), Raw.ALL.get(JAVA_INT, version + Integer.BYTES));
    }

    @Override
    public boolean hasUnitsFor(DType dtype) {
        return switch (dtype) {
            case BF16 -> cpuHas("avx512_bf16") && mayUseUnitsFor(dtype);
            case F16 -> cpuHas("amx_tile") && mayUseUnitsFor(dtype);
            case I8 -> cpuHas("avx2") && mayUseUnitsFor(dtype);
            default -> false;
        };
    }

    @Override
    public boolean hasByteDotProducts() {
        return Vnni.PRESENT;
    }

    /** Asked once, when the library has loaded. */
    private static final class Vnni {
        static final boolean PRESENT = InstructionSets.hasVnni(Dnnl.callForInt("dnnl_get_effective_cpu_isa"));
    }

    /** Asks the system first, which spares other CPUs the unpacking and loading of 90 MB. */
    private static boolean cpuHas(String flag) {
        // Not Files.lines, whose channel an interrupt closes.
        try (BufferedReader cpus = new BufferedReader(new FileReader("/proc/cpuinfo", StandardCharsets.ISO_8859_1))) {
            return cpus.lines()
                    .filter(line -> line.startsWith("flags"))
                    .limit(1)
                    .anyMatch(line -> List.of(line.split(" ", -1)).contains(flag));
        } catch (IOException | UncheckedIOException e) {
            throw new IllegalStateException("mezzo-onednn is for Linux, and found no /proc/cpuinfo", e);
        }
    }

    /** The system may withhold AMX, and {@code ONEDNN_MAX_CPU_ISA} anything. */
    private static boolean mayUseUnitsFor(DType dtype) {
        Library.symbols();
        return InstructionSets.hasUnitsFor(Dnnl.callForInt("dnnl_get_effective_cpu_isa"), dtype);
    }

    @Override
    public boolean supports(DType dtype) {
        boolean bytes = dtype == DType.I8;
        Product product = new Product(
                square(bytes ? DType.U8 : dtype), square(dtype), square(bytes ? DType.I32 : dtype), Addend.NONE);
        try (Primitive probe = Primitive.of(builder -> ProductSteps.add(product, builder))) {
            return probe.isUsable();
        }
    }

    @Override
    public boolean multiply(Product product, long a, long b, long bias, long c, Workspace space) {

        return run(product, builder -> ProductSteps.add(product, builder), a, b, bias, c, space);
    }

    @Override
    public boolean convolve(Filtering filtering, long a, long b, long bias, long c, Workspace space) {
        return run(filtering, builder -> ConvolutionSteps.add(filtering, builder), a, b, bias, c, space);
    }

    private static boolean run(
            Record job, Consumer<Primitive.Builder> steps, long a, long b, long bias, long c, Workspace space) {
        Primitive primitive = PrimitiveCache.SHARED.take(job, steps);
        try {
            if (primitive.isUsable()) {
                primitive.run(a, b, bias, c, space);
            }
            return primitive.isUsable();
        } finally {
            PrimitiveCache.SHARED.giveBack(job, primitive);
        }
    }

    private static Form square(DType dtype) {
        return new Form(dtype, 64, 64, 64, 1);
    }
}
