package dev.mezzo.core.internal;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.Optional;

/** HotSpot's {@code -XX} flags, as the user or the JVM itself has set them. */
public final class JvmFlags {
    private JvmFlags() {}

    /** Returns a flag's value, or nothing if this JVM has no such flag, hides it, or is not HotSpot. */
    public static Optional<String> value(String name) {
        try {
            return Optional.ofNullable(ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class))
                    .map(hotSpot -> hotSpot.getVMOption(name).getValue());
        } catch (IllegalArgumentException _) {
            return Optional.empty();
        }
    }
}
