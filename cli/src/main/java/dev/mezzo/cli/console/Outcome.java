package dev.mezzo.cli.console;

/** What {@code compare} measures of one precision. */
@SuppressWarnings("ArrayRecordComponent") // Never compared or hashed, and up to millions long.
public record Outcome(
        String precision, float[] losses, double validationLoss, double stepsPerSecond, double peakMebibytes) {}
