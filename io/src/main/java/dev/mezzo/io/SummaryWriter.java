package dev.mezzo.io;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.mezzo.tensor.Tensor;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.UUID;
import java.util.zip.CRC32C;

/**
 * Writes scalars and histograms for TensorBoard. Each record goes to the operating system at once, so a kill loses at most
 * the one that was being written. Any thread may call it.
 *
 * {@snippet :
 * try (SummaryWriter writer = SummaryWriter.open(Path.of("runs/first"))) {
 *     writer.addScalar("loss", loss, step);
 * }
 * }
 */
public final class SummaryWriter implements Closeable {
    // The fields of TensorBoard's Event, Summary and Summary.Value.
    private static final int WALL_TIME = 1;
    private static final int STEP = 2;
    private static final int FILE_VERSION = 3;
    private static final int SUMMARY = 5;
    private static final int VALUE = 1;
    private static final int TAG = 1;
    private static final int SIMPLE_VALUE = 2;
    private static final int HISTOGRAM = 5;

    private final Path file;
    private final OutputStream out;
    private boolean closed;

    private SummaryWriter(Path file) throws IOException {
        this.file = file;
        this.out = Files.newOutputStream(file, StandardOpenOption.CREATE_NEW);
    }

    /** Starts a new event file in a folder, which is made if need be. TensorBoard shows a folder's files as one run. */
    public static SummaryWriter open(Path folder) throws IOException {
        if (Files.exists(folder) && !Files.isDirectory(folder)) {
            throw new IOException(folder + ": this is a file; name a folder for TensorBoard's events");
        }
        // TensorBoard reads the files in the order of their names.
        long now = System.currentTimeMillis();
        String name = "events.out.tfevents." + now / 1000 + ".mezzo." + now + ".";
        Files.createDirectories(folder);
        SummaryWriter writer = new SummaryWriter(folder.resolve(name + UUID.randomUUID()));
        writer.write(event().text(FILE_VERSION, "brain.Event:2"));
        return writer;
    }

    /** Adds a point to a curve. TensorBoard stores it as f32, and groups tags by what precedes a slash. */
    public void addScalar(String tag, double value, long step) throws IOException {
        add(tagged("addScalar", tag).float32(SIMPLE_VALUE, (float) value), step);
    }

    /** Adds a histogram of a tensor's finite elements, in 30 buckets of equal width. */
    public void addHistogram(String tag, Tensor values, long step) throws IOException {
        add(tagged("addHistogram", tag).message(HISTOGRAM, SummaryHistogram.of(values)), step);
    }

    private static Protobuf tagged(String method, String tag) {
        if (tag.isBlank()) {
            throw new IllegalArgumentException("%s: the tag is blank; pass a name such as \"loss\"".formatted(method));
        }
        return new Protobuf().text(TAG, tag);
    }

    private void add(Protobuf value, long step) throws IOException {
        write(event().integer(STEP, step).message(SUMMARY, new Protobuf().message(VALUE, value)));
    }

    private static Protobuf event() {
        return new Protobuf().float64(WALL_TIME, (double) System.currentTimeMillis() / 1000);
    }

    /** A record is its length and its bytes, each followed by a checksum. */
    private synchronized void write(Protobuf event) throws IOException {
        if (closed) {
            throw new IllegalStateException("SummaryWriter: %s has been closed; open a new writer".formatted(file));
        }
        byte[] bytes = event.toBytes();
        ByteBuffer record = ByteBuffer.allocate(bytes.length + 16).order(LITTLE_ENDIAN);
        record.putLong(bytes.length).putInt(checksum(record.array(), Long.BYTES));
        record.put(bytes).putInt(checksum(bytes, bytes.length));
        try {
            out.write(record.array());
        } catch (IOException e) {
            // No reader would get past half a record.
            close();
            throw new IOException("%s: not written: %s".formatted(file, e.getMessage()), e);
        }
    }

    private static int checksum(byte[] bytes, int length) {
        CRC32C sum = new CRC32C();
        sum.update(bytes, 0, length);
        return Integer.rotateRight((int) sum.getValue(), 15) + 0xa282ead8;
    }

    /** Closes the file. Closing again does nothing. */
    @Override
    public synchronized void close() throws IOException {
        closed = true;
        out.close();
    }
}
