package dev.mezzo.core.internal;

import java.lang.foreign.MemorySegment;
import java.lang.ref.Cleaner;

/** A user's segment that a {@link Storage} lies in. Its arena stays open until this is released or dropped. */
final class WrappedMemory {
    private static final Cleaner CLEANER = Cleaner.create();

    final MemorySegment segment;
    private final Cleaner.Cleanable hold;

    WrappedMemory(MemorySegment segment) {
        this.segment = segment;
        this.hold = CLEANER.register(this, ArenaHold.take(segment));
    }

    void release() {
        hold.clean();
    }
}
