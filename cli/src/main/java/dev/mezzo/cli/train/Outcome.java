package dev.mezzo.cli.train;

/** What {@code compare} measures of one precision. */
@SuppressWarnings("ArrayRecordComponent") // Never compared or hashed, and up to millions long.
record Outcome(String precision, float[] losses, double validationLoss, double stepsPerSecond, double peakMebibytes) {}
