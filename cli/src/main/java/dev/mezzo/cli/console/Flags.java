package dev.mezzo.cli.console;

import dev.mezzo.core.DType;
import java.util.List;

/** What the commands' flags share: their help, and checks on their values that are made before any work starts. */
public final class Flags {
    public static final List<DType> PRECISIONS = List.of(DType.F32, DType.BF16, DType.F16, DType.I8);

    // Help that several commands share.
    public static final String DEFAULT = ". Default: ${DEFAULT-VALUE}.";
    public static final String PRECISION_HELP = "The dtype that autocast computes in. Default: bf16.";
    public static final String SEED_HELP = "Decides the first weights and the batches" + DEFAULT;
    public static final String PRECISION_NAMES = "f32|bf16|f16|int8";
    public static final String FORMATS = "int8|int4|e4m3|mxfp8|mxfp4";
    public static final String THREADS_HELP = "Default: one per processor.";

    private Flags() {}

    public static void requirePrecision(DType precision) {
        if (!PRECISIONS.contains(precision)) {
            throw new IllegalArgumentException(
                    "--precision cannot be %s; use f32, bf16, f16 or int8".formatted(Display.name(precision)));
        }
    }

    public static void requireWithin(String flag, Number value, int least, int most) {
        if (!(value.doubleValue() >= least && value.doubleValue() <= most)) {
            throw new IllegalArgumentException("%s cannot be %s; use %d to %d".formatted(flag, value, least, most));
        }
    }
}
