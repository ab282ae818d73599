package dev.mezzo.models.examples.cnn;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.zip.GZIPInputStream;
import java.util.zip.ZipException;

/** Reads MNIST's file format: a type code, a rank and the sizes, all big-endian, and then the elements. */
final class Idx {
    private static final int UNSIGNED_BYTES = 0x0800;
    private static final long MOST_BYTES = 1 << 30;

    private Idx() {}

    /** Returns the u8 tensor of this rank in a file, which may be gzipped whatever its name. */
    static Tensor read(Path file, int rank) throws IOException {
        try (InputStream raw = new BufferedInputStream(Files.newInputStream(file));
                DataInputStream in = new DataInputStream(isGzipped(raw) ? new GZIPInputStream(raw) : raw)) {
            int magic = in.readInt();
            if (magic != (UNSIGNED_BYTES | rank)) {
                throw new IOException("%s is no MNIST-format file of %s: it starts with 0x%08x, not 0x%08x"
                        .formatted(file, rank == 1 ? "labels" : "images", magic, UNSIGNED_BYTES | rank));
            }
            long[] shape = new long[rank];
            double count = 1;
            for (int dim = 0; dim < rank; dim++) {
                shape[dim] = Integer.toUnsignedLong(in.readInt());
                count *= (double) shape[dim];
            }
            if (count == 0 || count > MOST_BYTES) {
                throw new IOException("%s declares the sizes %s; it must hold from 1 byte to 1 GiB"
                        .formatted(file, Arrays.toString(shape)));
            }
            byte[] bytes = in.readNBytes((int) count);
            if (bytes.length < count) {
                throw new EOFException();
            }
            // Reading to the end is also what verifies gzip's checksum.
            if (in.read() >= 0) {
                throw new IOException("%s holds more than its sizes %s declare; get a fresh copy"
                        .formatted(file, Arrays.toString(shape)));
            }
            return Tensor.copyOf(MemorySegment.ofArray(bytes), DType.U8, shape);
        } catch (EOFException e) {
            throw new IOException(file + " is cut short; get a fresh copy", e);
        } catch (ZipException e) {
            throw new IOException("%s is damaged (%s); get a fresh copy".formatted(file, e.getMessage()), e);
        }
    }

    private static boolean isGzipped(InputStream in) throws IOException {
        in.mark(2);
        int magic = in.read() | in.read() << 8;
        in.reset();
        return magic == GZIPInputStream.GZIP_MAGIC;
    }
}
