package dev.mezzo.nn.internal;

import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Tensors;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** Makes consecutive batches on threads of its own, a bounded number ahead of the one thread that takes them. */
public final class Prefetcher implements AutoCloseable {
    private static final int AHEAD_PER_WORKER = 2;

    /** So that the threads of a loader which is never closed end too. */
    private static final long IDLE_SECONDS = 10;

    /** Makes the batch of a number. It may give up by throwing, once that batch is no longer wanted. */
    public interface Job {
        List<Tensor> batch(long number, BooleanSupplier abandoned);
    }

    private final Job job;
    private final int ahead;
    private final ThreadPoolExecutor pool;

    /** None is ever cancelled, since its batch would then have nobody to free it. */
    private final Deque<Future<List<Tensor>>> pending = new ArrayDeque<>();

    private long position;

    public Prefetcher(Job job, long first, int workers) {
        this.job = job;
        this.position = first;
        this.ahead = AHEAD_PER_WORKER * workers;
        int threads = Math.max(workers, 1);
        this.pool = new ThreadPoolExecutor(
                threads,
                threads,
                IDLE_SECONDS,
                TimeUnit.SECONDS,
                new LinkedBlockingQueue<>(),
                Thread.ofPlatform().daemon().name("mezzo-loader-", 1).factory());
        pool.allowCoreThreadTimeOut(true);
    }

    /** Returns the number of the next batch. */
    public long position() {
        return position;
    }

    /** Returns the next batch in the caller's memory scope, or throws what its job threw. Either moves on by one. */
    public List<Tensor> take() {
        requestUpTo(1 + ahead);
        List<Tensor> batch;
        try {
            batch = pending.getFirst().get();
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            throw new CancellationException(
                    "next: the thread was interrupted while it waited for a batch; close the loader, or clear the interrupt and call again");
        } catch (ExecutionException e) {
            moveOn();
            switch (e.getCause()) {
                case RuntimeException failure -> throw failure;
                case Error error -> throw error;
                case null, default -> throw new IllegalStateException("next: a batch failed; fix its cause", e);
            }
        }
        moveOn();
        try {
            return newHandles(batch);
        } finally {
            batch.forEach(Tensor::free);
        }
    }

    private void moveOn() {
        var _ = pending.removeFirst();
        position++;
    }

    private void requestUpTo(int count) {
        while (pending.size() < count) {
            long number = position + pending.size();
            pending.add(pool.submit(() -> {
                try (var _ = Autograd.off()) {
                    return Tensors.inScope(() -> newHandles(job.batch(number, pool::isShutdown)));
                }
            }));
        }
    }

    /** A job may return a tensor that its source still needs, which must not be freed with the batch. */
    private static List<Tensor> newHandles(List<Tensor> tensors) {
        return Tensors.inScope(() -> tensors.stream().map(Tensor::detach).toList());
    }

    /**
     * Waits for the jobs to give up, and frees what they have made. It interrupts them only if this thread is interrupted,
     * since that would close any channel which they are reading.
     */
    @Override
    public void close() {
        pool.close();
        for (Future<List<Tensor>> batch : pending) {
            if (batch.state() == Future.State.SUCCESS) {
                batch.resultNow().forEach(Tensor::free);
            }
        }
        pending.clear();
    }
}
