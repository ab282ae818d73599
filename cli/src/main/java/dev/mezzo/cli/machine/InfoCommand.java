package dev.mezzo.cli.machine;

import dev.mezzo.cli.console.Display;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.core.DType;
import dev.mezzo.kernels.Backend;
import dev.mezzo.kernels.Machine;
import dev.mezzo.kernels.Threads;
import java.io.PrintWriter;
import java.util.Locale;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

/** The {@code mezzo info} command. */
@Command(name = "info", description = "Shows the CPU, the threads, and which back end multiplies each dtype.")
public final class InfoCommand implements Callable<Integer> {

    @Spec
    CommandSpec spec;

    @Override
    public Integer call() {
        PrintWriter out = spec.commandLine().getOut();
        out.println("CPU       " + Diagnostics.host());
        out.println("Java      " + Runtime.version());
        out.println("Vectors   " + Backend.vectorBits() + " bits");
        out.println("Kernels   " + Machine.slowdown().map("slow: "::concat).orElse("full speed"));
        out.println("Threads   " + Threads.count());
        out.println("Back end  " + lower(Backend.chosen()));
        for (DType dtype : Flags.PRECISIONS) {
            out.printf(
                    "  %-7s %s: %s%n", Display.precision(dtype), lower(Backend.serving(dtype)), Backend.explain(dtype));
        }
        out.flush();
        return 0;
    }

    private static String lower(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT);
    }
}
