package dev.mezzo.tensor;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.Backend;
import dev.mezzo.tensor.spi.Mode;
import dev.mezzo.tensor.spi.Observer;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * Measures the operations that this thread runs, forward and backward, until it is closed. It changes no result, holds no
 * tensor, and can be read after closing. Warm the code up first: a kernel is very slow until the JVM has compiled it.
 *
 * {@snippet :
 * try (var profiler = Profiler.open()) {
 *     trainOneStep();
 *     System.out.println(profiler.table());
 *     Files.writeString(Path.of("step.json"), profiler.chromeTrace());
 * }
 * }
 */
public final class Profiler implements AutoCloseable {
    private static final int ROWS_ON_A_SCREEN = 30;

    private final ProfileRecorder recorder = new ProfileRecorder(Observer.CURRENT.get());
    private final Mode.Change change = Observer.CURRENT.set(recorder);

    /** All calls of one operation in one layer, direction and dtype. */
    public sealed interface Entry permits ProfileEntry {
        /** Returns the operation's name. Work of the runtime's own has one in brackets, such as "(accumulate)". */
        String operation();

        /** Returns the path of the layer that ran it; empty outside any child layer. */
        String layer();

        /** Tells whether this is a part of a backward pass. */
        boolean backward();

        /** Returns the dtype that it read its operands as; empty for the runtime's own work. */
        Optional<DType> dtype();

        /** Returns the back end that {@linkplain Backend#serving serves large products} in that dtype, if it has products. */
        Optional<Backend> backend();

        /** Returns how often it ran. */
        long calls();

        /** Returns the wall-clock time of all calls. */
        Duration time();

        /** Returns the multiply-adds of its matrix products, convolutions and attention, as their shapes give them. */
        long multiplyAdds();

        /** Returns the bytes of its arguments and results; backward, of the gradients and saved values. A view has none. */
        long bytes();
    }

    /** Memory that one operation in one layer had allocated, and that was live at the peak. */
    public sealed interface Allocation permits ProfileAllocation {
        /** Returns the operation's name; "(before the profile)" for older memory, such as weights, and for other threads'. */
        String operation();

        /** Returns the path of the layer that ran it; empty outside any child layer. */
        String layer();

        /** Tells whether a backward pass allocated it. */
        boolean backward();

        /** Returns the bytes. */
        long bytes();
    }

    private Profiler() {}

    /** Starts measuring. Profilers and traces nest. */
    public static Profiler open() {
        return new Profiler();
    }

    /** Returns what has run so far, the slowest first. */
    public List<Entry> entries() {
        return recorder.entries();
    }

    /** Returns the time from opening until closing, or until now. What the entries lack of it went by between operations. */
    public Duration elapsed() {
        return recorder.elapsed();
    }

    /** Returns what held the most memory that was live while this was open, the largest first. It adds up to that peak. */
    public List<Allocation> peak() {
        return recorder.peak();
    }

    /** Returns a table of the slowest entries, and one of what held the peak of memory. */
    public String table() {
        return table(ROWS_ON_A_SCREEN);
    }

    /** As {@link #table()}, with up to so many entries. The others are summed up in one row. */
    public String table(int rows) {
        if (rows < 1) {
            throw new IllegalArgumentException("Profiler.table: cannot show %d rows; pass 1 or more".formatted(rows));
        }
        return ProfileTable.format(entries(), elapsed(), peak(), rows);
    }

    /** Returns a timeline of the first 200,000 calls and of the live bytes, as JSON in Chrome's trace format. */
    public String chromeTrace() {
        return ChromeTrace.format(recorder.spans);
    }

    /** Stops measuring. Closing again does nothing. */
    @Override
    public void close() {
        change.close();
        recorder.stop();
    }
}
