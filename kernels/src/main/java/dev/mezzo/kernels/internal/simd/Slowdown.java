package dev.mezzo.kernels.internal.simd;

import dev.mezzo.core.internal.JvmFlags;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Finds what keeps this JVM from compiling the Vector API to vector instructions. It then emulates every lane. */
final class Slowdown {
    private static final String NO_C2 = "the optimising compiler C2 is off, so remove ";

    private Slowdown() {}

    /** Returns every cause, each with its cure. */
    static Optional<String> find() {
        List<String> causes = new ArrayList<>();
        if (isOff("UseFMA")) {
            causes.add("the JVM uses no fused multiply-add, so remove -XX:-UseFMA or -XX:UseAVX=0,"
                    + " or give this virtual machine a CPU type with FMA, such as the host's");
        }
        if (isBelow("TieredStopAtLevel", 4) && !isOff("TieredCompilation")) {
            causes.add(NO_C2 + "-XX:TieredStopAtLevel, which IDEs and build plugins may add for a faster launch");
        } else if (isOff("UseCompiler")) {
            causes.add(NO_C2 + "-Xint, -XX:-UseCompiler or -XX:TieredStopAtLevel=0");
        } else if (System.getProperty("java.vm.info", "").contains("emulated-client")) {
            causes.add(NO_C2 + "-XX:CompilationMode=quick-only or -XX:+NeverActAsServerClassMachine");
        }
        if (isBelow("MaxVectorSize", 16) || isOff("EnableVectorSupport")) {
            causes.add("vector instructions are off, so remove -XX:MaxVectorSize or -XX:-EnableVectorSupport");
        }
        return causes.isEmpty() ? Optional.empty() : Optional.of(String.join("; ", causes));
    }

    private static boolean isOff(String flag) {
        return JvmFlags.value(flag).orElse("").equals("false");
    }

    private static boolean isBelow(String flag, long least) {
        return JvmFlags.value(flag).map(Long::parseLong).orElse(least) < least;
    }
}
