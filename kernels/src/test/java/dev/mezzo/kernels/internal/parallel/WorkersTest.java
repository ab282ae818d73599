package dev.mezzo.kernels.internal.parallel;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.lang.ref.WeakReference;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class WorkersTest {
    private final int threads = Workers.threads();

    @BeforeEach
    void useOneWorker() {
        Workers.setThreads(2);
    }

    @AfterEach
    void restore() {
        Workers.setThreads(threads);
    }

    /** Neither piece ends before both have begun, so the worker takes one. */
    private static void runOnBothThreads(Runnable piece) {
        Phaser begun = new Phaser(2);
        Workers.split(2, Workers.GRAIN, (_, _, _) -> {
            begun.arriveAndAwaitAdvance();
            piece.run();
        });
    }

    private static WeakReference<?> arrayOfAFinishedTask() {
        float[] array = new float[1];
        runOnBothThreads(() -> array[0] = 1);
        return new WeakReference<>(array);
    }

    /** The JVM itself may keep what a thread last caught, so only the caller throws, and that thread then ends. */
    private static WeakReference<?> failureOfAFinishedTask() throws InterruptedException {
        IllegalStateException failure = new IllegalStateException();
        AtomicReference<Throwable> caught = new AtomicReference<>();
        Thread.ofPlatform()
                .start(() -> {
                    long caller = Thread.currentThread().threadId();
                    caught.set(catchThrowable(() -> runOnBothThreads(() -> {
                        if (Thread.currentThread().threadId() == caller) {
                            throw failure;
                        }
                    })));
                })
                .join();
        assertThat(caught.get()).isSameAs(failure);
        return new WeakReference<>(failure);
    }

    /** The worker may still be leaving the task when its caller goes on, so one collection can be too early. */
    private static void assertCollected(WeakReference<?> reference) {
        for (int i = 0; i < 100 && !reference.refersTo(null); i++) {
            System.gc();
        }
        assertThat(reference.get()).isNull();
    }

    @Test
    void keepNothingThatAFinishedTaskUsed() {
        assertCollected(arrayOfAFinishedTask());
    }

    @Test
    void keepNothingThatAFinishedTaskThrew() throws InterruptedException {
        assertCollected(failureOfAFinishedTask());
    }
}
