package dev.mezzo.io;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.Channels;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileChannel;
import java.nio.channels.ReadableByteChannel;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Supplier;
import java.util.zip.ZipException;

/** Bytes that are read in order, from a file or from an entry of an archive. */
final class Input {
    private interface Source {
        int read(ByteBuffer buffer, long position) throws IOException;
    }

    private final Origin origin;
    private final Source source;
    private long position;

    private Input(Origin origin, Source source, long position) {
        this.origin = origin;
        this.source = source;
        this.position = position;
    }

    /** Leaves the channel's own position alone, so that several tensors can be read at once. */
    static Input of(Origin origin, FileChannel channel, long position) {
        return new Input(origin, (buffer, at) -> readUninterruptibly(channel, buffer, at), position);
    }

    /** A channel closes for all its readers if one is interrupted, so it is read by a thread that nobody else knows. */
    private static int readUninterruptibly(FileChannel channel, ByteBuffer buffer, long position) throws IOException {
        Supplier<Integer> read = () -> {
            try {
                return channel.read(buffer, position);
            } catch (IOException e) {
                throw new CompletionException(e);
            }
        };
        try {
            return CompletableFuture.supplyAsync(read, Thread::startVirtualThread)
                    .join();
        } catch (CompletionException e) {
            throw e.getCause() instanceof IOException cause ? cause : new IOException(e.getCause());
        }
    }

    static Input of(Origin origin, InputStream stream) {
        ReadableByteChannel channel = Channels.newChannel(stream);
        return new Input(origin, (buffer, _) -> channel.read(buffer), 0);
    }

    long position() {
        return position;
    }

    ByteBuffer next(int count) throws IOException {
        ByteBuffer buffer = ByteBuffer.allocate(count).order(ByteOrder.LITTLE_ENDIAN);
        fill(buffer);
        return buffer.flip();
    }

    void fill(ByteBuffer buffer) throws IOException {
        try {
            while (buffer.hasRemaining()) {
                if (Thread.currentThread().isInterrupted()) {
                    throw interrupted();
                }
                int count = source.read(buffer, position);
                if (count < 0) {
                    throw origin.truncated(position + buffer.remaining(), position);
                }
                position += count;
            }
        } catch (ClosedByInterruptException _) {
            throw interrupted();
        } catch (ZipException | EOFException e) {
            throw origin.refusal("the compressed data is damaged (" + e.getMessage() + "); copy the file again");
        }
    }

    private InterruptedIOException interrupted() {
        return new InterruptedIOException(origin.file() + ": not read, since the thread was interrupted");
    }
}
