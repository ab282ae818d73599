package dev.mezzo.io;

import dev.mezzo.core.Shape;
import dev.mezzo.io.TensorStream.Receiver;
import dev.mezzo.tensor.Tensor;
import java.io.BufferedOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.CheckedOutputStream;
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

    /** Where a member's checksum is, from the start of its header. */
    private static final int CHECKSUM_FIELD = 14;

    private static final ElementType OTHER_FILE = ElementType.opaque(
            "file", "this member of the archive is not an npy array; read the arrays one by one, with TensorFile");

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
                    new ZipFile(file.toFile()),
                    zip -> new TensorFile(List.of(file), zip, index(origin, zip), Map.of()));
        } catch (ZipException | EOFException | IllegalArgumentException e) {
            throw origin.refusal(
                    "the archive is truncated, damaged, encrypted or not packed with deflate (%s); copy it again, or save it with numpy.savez"
                            .formatted(e.getMessage()));
        }
    }

    private static Map<String, TensorStream> index(Origin archive, ZipFile zip) throws IOException {
        List<? extends ZipEntry> entries =
                zip.stream().filter(entry -> !entry.isDirectory()).toList();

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
            tensors.put(name, member(origin, zip, entry));
        }
        if (!tensors.isEmpty()
                && tensors.values().stream().allMatch(member -> member.type().equals(OTHER_FILE))) {
            throw archive.refusal("this zip archive holds no npy array; unpack it, and name a file of tensors in it");
        }
        return tensors;
    }

    private static TensorStream member(Origin origin, ZipFile zip, ZipEntry entry) throws IOException {
        TensorStream.Source elements = receiver -> readEntry(origin, zip, entry, receiver);
        if (!isArray(origin, zip, entry)) {
            return new TensorStream(origin, OTHER_FILE, Shape.of(), elements);
        }
        try (InputStream in = zip.getInputStream(entry)) {
            NpyHeader header = NpyHeader.read(origin, Input.of(origin, in), entry.getSize());
            return new TensorStream(origin, header.type(), header.shape(), elements);
        }
    }

    /** A member that is named as an array has to be one, but for the "._NAME" that macOS adds beside each file. */
    private static boolean isArray(Origin origin, ZipFile zip, ZipEntry entry) throws IOException {
        if (entry.getName().endsWith(SUFFIX) && !entry.getName().matches("(.*/)?\\._[^/]*")) {
            return true;
        }
        try (InputStream in = zip.getInputStream(entry)) {
            return entry.getSize() >= NpyHeader.MAGIC.length() && NpyHeader.readMagic(Input.of(origin, in));
        }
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
        Output.to(file).withOverwrite(true).writeFile(channel -> {
            try (ZipOutputStream zip = new ZipOutputStream(leftOpen(channel))) {
                for (var named : tensors.entrySet()) {
                    store(zip, channel, named.getKey(), NpyHeader.encode(file, named.getValue()), named.getValue());
                }
            }
        });
    }

    /** A stored member's checksum precedes its bytes. A stream gives it only afterwards, so it is filled in then. */
    private static void store(
            ZipOutputStream zip, FileChannel file, String name, ByteBuffer header, TensorStream tensor)
            throws IOException {
        ZipEntry entry = new ZipEntry(name + SUFFIX);
        entry.setTimeLocal(DATE);
        entry.setMethod(ZipEntry.STORED);
        entry.setSize(header.remaining() + tensor.byteSize());
        entry.setCrc(0);
        long start = file.position();
        zip.putNextEntry(entry);
        CheckedOutputStream checked = new CheckedOutputStream(zip, new CRC32());
        WritableByteChannel out = Channels.newChannel(checked);
        RawElements.write(header, out);
        RawElements.write(tensor, out);
        entry.setCrc(checked.getChecksum().getValue());
        zip.closeEntry();
        zip.flush();
        long end = file.position();
        ByteBuffer checksum = ByteBuffer.allocate(Integer.BYTES)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putInt(0, (int) entry.getCrc());
        RawElements.write(checksum, file.position(start + CHECKSUM_FIELD));
        file.position(end);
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
