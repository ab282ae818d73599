package dev.mezzo.nn;

/** How a {@link DataLoader} forms its batches, and on how many threads. Immutable. */
public final class DataLoaderOptions {
    private static final int MAX_WORKERS = 256;

    final int batchSize;
    final boolean shuffles;
    final long seed;
    final boolean dropsLast;
    final int workers;

    private DataLoaderOptions(int batchSize, boolean shuffles, long seed, boolean dropsLast, int workers) {
        this.batchSize = batchSize;
        this.shuffles = shuffles;
        this.seed = seed;
        this.dropsLast = dropsLast;
        this.workers = workers;
    }

    /** Returns options for batches of this many examples, in their own order, with the seed 0 and one worker. */
    public static DataLoaderOptions batchesOf(int size) {
        if (size < 1) {
            throw new IllegalArgumentException("batchesOf: the size is %d; pass 1 or more".formatted(size));
        }
        return new DataLoaderOptions(size, false, 0, false, 1);
    }

    /** Gives each epoch a random order of its own. */
    public DataLoaderOptions withShuffle(boolean shuffles) {
        return new DataLoaderOptions(batchSize, shuffles, seed, dropsLast, workers);
    }

    /** Sets the seed of the shuffling, and of the examples' generators. */
    public DataLoaderOptions withSeed(long seed) {
        return new DataLoaderOptions(batchSize, shuffles, seed, dropsLast, workers);
    }

    /** Leaves out an epoch's last batch if it would be smaller than the others. */
    public DataLoaderOptions withDropLast(boolean dropsLast) {
        return new DataLoaderOptions(batchSize, shuffles, seed, dropsLast, workers);
    }

    /**
     * Sets the number of threads that load batches, each of which works up to two ahead. With none, nothing is loaded before
     * it is asked for, though still on a thread of the loader's. The batches are the same for any number.
     */
    public DataLoaderOptions withWorkers(int workers) {
        if (workers < 0 || workers > MAX_WORKERS) {
            throw new IllegalArgumentException(
                    "withWorkers: cannot have %d workers; pass from 0 to %d".formatted(workers, MAX_WORKERS));
        }
        return new DataLoaderOptions(batchSize, shuffles, seed, dropsLast, workers);
    }
}
