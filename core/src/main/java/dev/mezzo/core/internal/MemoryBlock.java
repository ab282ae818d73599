package dev.mezzo.core.internal;

import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import org.jspecify.annotations.Nullable;

/**
 * A piece of native memory, referred to either by the pool or by one {@link Storage}. If that storage is dropped
 * unreleased the block becomes unreachable, which its {@link Claim} reports. Blocks are reused, so an allocation
 * registers nothing with the garbage collector.
 */
final class MemoryBlock {
    final Claim claim;

    /** The sweep during which this block last went into the pool. */
    long idleSince;

    MemoryBlock(long base, long capacity, ReferenceQueue<MemoryBlock> abandoned) {
        claim = new Claim(this, base, capacity, abandoned);
    }

    /** What outlives a block: enough to reuse or free its memory. */
    static final class Claim extends PhantomReference<MemoryBlock> {
        final long base;
        final long capacity;

        /** The bytes that count as live while a storage holds the block. */
        long counted;

        /** Decides only when to prompt the collector. */
        @Nullable
        MemoryOwner owner;

        private Claim(MemoryBlock block, long base, long capacity, ReferenceQueue<MemoryBlock> abandoned) {
            super(block, abandoned);
            this.base = base;
            this.capacity = capacity;
        }

        boolean isUnscoped() {
            MemoryOwner seen = owner;
            return seen == null || !seen.lasts();
        }
    }
}
