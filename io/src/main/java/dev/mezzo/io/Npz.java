package dev.mezzo.io;

import dev.mezzo.io.TensorStream.Receiver;
import dev.mezzo.tensor.Tensor;
import java.io.BufferedOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.Deflater;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;

/** Loads and saves NumPy archives of named arrays. {@link TensorFile} reads some of the arrays, or streams them. */
public final class Npz {
    private static final String SUFFIX = ".npy";

    /** The most that deflate can make of one byte. */
    private static final int MAX_EXPANSION = 1032;

    /** Equal tensors give equal files only if every entry has the same date. */
    private static final LocalDateTime DATE = LocalDateTime.of(2000, 1, 1, 0, 0);

    private Npz() {}

    /**
     * Reads every array, compressed or not, in the file's order, into the caller's memory scope.
     *
     * @throws IOException also if a checksum is wrong, or Mezzo {@linkplain TensorFile#canRead cannot read} an array
     */
    public static Map<String, Tensor> load(Path file) throws IOException {
        try (TensorFile opened = Format.NPZ.open(file)) {
            return opened.readAll();
        }
    }

    /**
     * Writes tensors of any layout, uncompressed and in the map's order, and replaces the file atomically.
     *
     * @throws IllegalArgumentException for BF16 and the fp8 dtypes, which NumPy lacks
     */
    public static void save(Path file, Map<String, Tensor> tensors) throws IOException {
        writeStreams(file, TensorStream.ofEach(tensors));
    }

    static TensorFile open(Path file) throws IOException {
        Origin origin = new Origin(file);
        try {
            return TensorFile.adopt(
                    new ZipFile(file.toFile()), zip -> new TensorFile(file, zip, index(origin, zip), Map.of()));
        } catch (ZipException | EOFException | IllegalArgumentException e) {
            throw origin.refusal(
                    "the archive is truncated or damaged (%s); copy or download it again".formatted(e.getMessage()));
        }
    }

    private static Map<String, TensorStream> index(Origin archive, ZipFile zip) throws IOException {
        List<? extends ZipEntry> entries =
                zip.stream().filter(entry -> !entry.isDirectory()).toList();
        if (entries.stream().anyMatch(entry -> entry.getName().endsWith(".pkl"))) {
            throw archive.refusal(Format.PICKLE);
        }
        Map<String, TensorStream> tensors = new LinkedHashMap<>();
        long unclaimed = Files.size(archive.file());
        for (ZipEntry entry : entries) {
            String name = entry.getName().replaceFirst("\\.npy\\z", "");
            Origin origin = archive.tensor(name);
            long stored = entry.getCompressedSize();
            int expansion = entry.getMethod() == ZipEntry.STORED ? 1 : MAX_EXPANSION;
            if (stored < 0 || stored > unclaimed || entry.getSize() > stored * expansion) {
                throw origin.refusal(
                        "it claims %d bytes, more than the archive can hold; it is damaged".formatted(entry.getSize()));
            }
            unclaimed -= stored;
            if (tensors.containsKey(name)) {
                throw origin.refusal("the archive holds it twice; give each array its own name");
            }
            try (InputStream in = zip.getInputStream(entry)) {
                NpyHeader header = NpyHeader.read(origin, Input.of(origin, in), entry.getSize());
                TensorStream.Source elements = receiver -> readEntry(origin, zip, entry, receiver);
                tensors.put(name, new TensorStream(origin, header.type(), header.shape(), elements));
            }
        }
        return tensors;
    }

    private static void readEntry(Origin origin, ZipFile zip, ZipEntry entry, Receiver receiver) throws IOException {
        try (CheckedInputStream in = new CheckedInputStream(zip.getInputStream(entry), new CRC32())) {
            Input input = Input.of(origin, in);
            NpyHeader.read(origin, input, entry.getSize()).readElements(input, receiver);
            if (in.getChecksum().getValue() != entry.getCrc()) {
                throw origin.refusal("its checksum is wrong, so it is damaged; copy or download the file again");
            }
        }
    }

    static void writeStreams(Path file, Map<String, TensorStream> tensors) throws IOException {
        // Whatever the format cannot hold is refused before gigabytes are written.
        tensors.forEach((name, tensor) -> {
            NpyHeader.encode(file, tensor);
            new Origin(file).requireUnicode(name);
            if (name.indexOf('\0') >= 0) {
                throw new IllegalArgumentException(
                        "%s: NumPy cuts a name short at a NUL character; rename the tensor".formatted(file));
            }
        });
        AtomicFile.write(file, channel -> {
            try (ZipOutputStream zip = new ZipOutputStream(leftOpen(channel))) {
                // A STORED entry needs its checksum in advance, which a stream cannot give.
                zip.setLevel(Deflater.NO_COMPRESSION);
                WritableByteChannel out = Channels.newChannel(zip);
                for (var named : tensors.entrySet()) {
                    ZipEntry entry = new ZipEntry(named.getKey() + SUFFIX);
                    entry.setTimeLocal(DATE);
                    zip.putNextEntry(entry);
                    Elements.write(NpyHeader.encode(file, named.getValue()), out);
                    Elements.write(named.getValue(), out);
                }
            }
        });
    }

    private static OutputStream leftOpen(WritableByteChannel channel) {
        return new BufferedOutputStream(Channels.newOutputStream(channel), 1 << 16) {
            @Override
            public void close() throws IOException {
                flush();
            }
        };
    }
}
