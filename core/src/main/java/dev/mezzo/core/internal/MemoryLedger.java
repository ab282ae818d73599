package dev.mezzo.core.internal;

import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Books what one thread allocates to accounts, and knows what each held when the live bytes were at their peak. The
 * allocator calls it under its lock.
 *
 * @param <A> an account, which has equals and hashCode
 */
public final class MemoryLedger<A> {
    private final Thread thread = Thread.currentThread();
    private final IdentityHashMap<MemoryBlock.Claim, A> accounts = new IdentityHashMap<>();
    private final Map<A, long[]> held = new LinkedHashMap<>();
    private A current;
    private volatile long live;
    private long peak;

    /** Whether nothing has been freed since the peak. The balances are noted only then, once for a whole climb. */
    private boolean atPeak;

    /** The most bytes that were live, and the part of them that each account held. */
    public record Peak<A>(long bytes, Map<A, Long> held) {}

    private MemoryLedger(A first) {
        current = first;
    }

    public static <A> MemoryLedger<A> open(A first) {
        MemoryLedger<A> ledger = new MemoryLedger<>(first);
        synchronized (Allocator.SHARED) {
            ledger.live = Allocator.SHARED.liveBytes();
            ledger.peak = ledger.live;
            Allocator.SHARED.ledgers.add(ledger);
        }
        return ledger;
    }

    /** Books to this account from now on. Only for the thread that opened the ledger. */
    public void bookTo(A account) {
        current = account;
    }

    public long liveBytes() {
        return live;
    }

    void taken(MemoryBlock.Claim claim, long liveAfter) {
        live = liveAfter;
        if (thread.equals(Thread.currentThread())) {
            accounts.put(claim, current);
            held.computeIfAbsent(current, _ -> new long[2])[0] += claim.counted;
        }
        atPeak |= live > peak;
        peak = Math.max(peak, live);
    }

    void freed(MemoryBlock.Claim claim, long liveAfter) {
        noteBalances();
        live = liveAfter;
        long[] balance = held.get(accounts.remove(claim));
        if (balance != null) {
            balance[0] -= claim.counted;
        }
    }

    /** Each account has its balance now, and then that at the peak. */
    private void noteBalances() {
        if (atPeak) {
            held.values().forEach(balance -> balance[1] = balance[0]);
            atPeak = false;
        }
    }

    public Peak<A> peak() {
        synchronized (Allocator.SHARED) {
            noteBalances();
            Map<A, Long> shares = new LinkedHashMap<>();
            held.forEach((account, balance) -> shares.put(account, balance[1]));
            return new Peak<>(peak, shares);
        }
    }

    public void close() {
        synchronized (Allocator.SHARED) {
            Allocator.SHARED.ledgers.remove(this);
            accounts.clear();
        }
    }
}
