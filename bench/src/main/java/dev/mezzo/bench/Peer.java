package dev.mezzo.bench;

import java.io.IOException;

/** Another library, which uses no CPU while others are timed. */
interface Peer extends AutoCloseable {
    String name();

    /** Returns the seconds of one call of a case, measured for about so long, or NaN if it has no such case. */
    double time(String caseName, double seconds) throws IOException;

    @Override
    void close();
}
