package dev.mezzo.kernels.internal.matmul;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Promotion;
import java.util.Locale;
import java.util.Map;
import java.util.ServiceLoader;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Decides which back end multiplies each dtype. It looks for an accelerator only when a product could use one. */
public final class Routing {
    /** What the user asked for. */
    public enum Choice {
        AUTO,
        JAVA,
        ACCELERATOR
    }

    private static volatile Routing current = new Routing(Choice.AUTO, Routing::installed);

    private final Choice choice;
    private final Supplier<Accelerator> finder;
    private final Map<DType, Multiplier> multipliers = new ConcurrentHashMap<>();

    private Routing(Choice choice, Supplier<Accelerator> finder) {
        this.choice = choice;
        this.finder = finder;
    }

    public static Choice chosen() {
        return current.choice;
    }

    public static void choose(Choice choice) {
        choose(choice, Routing::installed);
    }

    /** Takes the accelerator from a finder, through which tests stand in for units that their CPU lacks. */
    public static void choose(Choice choice, Supplier<Accelerator> finder) {
        if (choice == Choice.ACCELERATOR) {
            try {
                finder.get().load();
            } catch (IllegalStateException e) {
                throw new IllegalStateException(
                        "backend: onednn is unavailable, since %s; fix that, or choose auto or java"
                                .formatted(e.getMessage()),
                        e);
            }
        }
        current = new Routing(choice, finder);
    }

    public static Multiplier of(DType dtype) {
        Routing routing = current;
        Multiplier known = routing.multipliers.get(dtype);
        return known != null ? known : routing.multipliers.computeIfAbsent(dtype, routing::decide);
    }

    private static Accelerator installed() {
        return ServiceLoader.load(Accelerator.class, Accelerator.class.getClassLoader())
                .findFirst()
                .orElseThrow(() -> new IllegalStateException(
                        "dev.mezzo:mezzo-onednn, which is for x86-64 Linux, is not on the class path or module path"));
    }

    private Multiplier decide(DType dtype) {
        String name = dtype.name().toLowerCase(Locale.ROOT);
        if (choice == Choice.JAVA) {
            return route(dtype, null, "it was chosen");
        } else if (dtype != DType.F32 && dtype != DType.I8 && !Promotion.isHalf(dtype)) {
            return route(dtype, null, "oneDNN is not used for " + name);
        } else if (dtype == DType.F32 && choice == Choice.AUTO) {
            return route(dtype, null, "Java reaches the same f32 units, and gives the same bits everywhere");
        }
        try {
            Accelerator accelerator = finder.get();
            if (choice == Choice.AUTO && !accelerator.hasUnitsFor(dtype)) {
                return route(dtype, null, "this CPU has no units that multiply " + name);
            }
            String library = accelerator.load();
            if (!accelerator.supports(dtype)) {
                return route(dtype, null, "%s has no %s product for this CPU".formatted(library, name));
            }
            String why = choice == Choice.AUTO ? "reaches this CPU's %s units".formatted(name) : "was chosen";
            return route(dtype, accelerator, library + " " + why);
        } catch (IllegalStateException unavailable) {
            return route(dtype, null, String.valueOf(unavailable.getMessage()));
        }
    }

    private Multiplier route(DType dtype, @Nullable Accelerator accelerator, String reason) {
        return new Multiplier(dtype, accelerator, choice == Choice.AUTO, reason);
    }
}
