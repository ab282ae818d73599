package dev.mezzo.cli.console;

import dev.mezzo.models.Savings;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags with which {@code train} and {@code finetune} save memory. */
public final class SavingsOptions {
    @Option(
            names = "--activations",
            order = 110,
            paramLabel = "e4m3|exact",
            description = "How values are held for the backward pass. Default: exact.")
    @Nullable
    String activations;

    @Option(
            names = "--optimizer-bits",
            order = 111,
            paramLabel = "8|32",
            description = "How AdamW's averages are held. Default: 32.")
    @Nullable
    Integer optimizerBits;

    @Option(
            names = "--recompute",
            order = 112,
            negatable = true,
            description = "Runs each block again in the backward pass, in place of holding its values.")
    @Nullable
    Boolean recompute;

    /** Returns what the flags choose, with {@code usual} for those that are absent. */
    public Savings over(Savings usual) {
        if (activations != null && !activations.matches("(?i)e4m3|exact")) {
            throw new IllegalArgumentException(
                    "--activations cannot be '%s'; use e4m3 or exact".formatted(activations));
        }
        return new Savings(
                activations == null ? usual.narrowActivations() : activations.equalsIgnoreCase("e4m3"),
                Objects.requireNonNullElse(optimizerBits, usual.optimizerBits()),
                Objects.requireNonNullElse(recompute, usual.recompute()));
    }
}
