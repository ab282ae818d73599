package dev.mezzo.cli.input;

import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flag of every command that reads pairs of texts. */
public final class PairOption {
    @Option(
            names = "--pair-column",
            order = 121,
            paramLabel = "NAME",
            description =
                    "A table's column of second texts. Default: one with a usual name, such as text_pair, if there is one.")
    @Nullable
    String column;

    public boolean isGiven() {
        return column != null;
    }
}
