package dev.mezzo.tensor;

record ProfileAllocation(String operation, String layer, boolean backward, long bytes) implements Profiler.Allocation {}
