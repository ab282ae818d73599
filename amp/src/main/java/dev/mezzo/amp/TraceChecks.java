package dev.mezzo.amp;

record TraceChecks(long values, double largest, long nonFinite, long overflowed, long flushed, double relativeError)
        implements Trace.Checks {}
