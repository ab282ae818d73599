package dev.mezzo.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.mezzo.io.TensorStream.Receiver;
import dev.mezzo.io.TorchObjects.Storage;
import dev.mezzo.io.Unpickler.Sequence;
import java.io.BufferedInputStream;
import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;

/** The two kinds of file that {@code torch.save} writes: a zip archive, and before PyTorch 1.6 a run of pickles and storages. */
final class TorchFile {
    private static final String PICKLE = "data.pkl";

    /** The number with which the older kind starts, as a pickle spells it. */
    private static final String MAGIC = "\u008a\nl\u00fc\u009cF\u00f9 j\u00a8P\u0019";

    /** Tied weights and expanded views repeat what is stored. These limits keep a tiny file from standing for terabytes. */
    private static final long MAX_REPEATS = 64;

    private static final long FREE_BYTES_PER_TENSOR = 16 << 20;
    private static final long FREE_BYTES = 256 << 20;

    private interface ViewReader {
        void send(Origin origin, StorageView view, Receiver receiver) throws IOException;
    }

    private TorchFile() {}

    /** Tells PyTorch's archives from NumPy's. One that is damaged is told by its name. */
    static boolean isArchive(Path file) throws IOException {
        try (ZipFile zip = new ZipFile(file.toFile())) {
            return pickleOf(zip).isPresent();
        } catch (ZipException | EOFException | IllegalArgumentException _) {
            return file.toString().matches("(?is).*\\.(bin|pt|pth|ckpt)");
        }
    }

    private static Optional<? extends ZipEntry> pickleOf(ZipFile zip) {
        return zip.stream()
                .filter(entry -> entry.getName().matches("[^/]+/data\\.pkl"))
                .findFirst();
    }

    static TensorFile open(Path file) throws IOException {
        Origin origin = new Origin(file);
        String head;
        try (InputStream in = Files.newInputStream(file)) {
            head = new String(in.readNBytes(32), ISO_8859_1);
        }
        if (head.contains(MAGIC)) {
            return TensorFile.adopt(FileChannel.open(file), channel -> older(origin, channel));
        } else if (!head.startsWith("PK")) {
            throw origin.refusal("this is a Python pickle that torch.save did not write; " + TorchObjects.FIX);
        }
        try {
            return TensorFile.adopt(new ZipFile(file.toFile()), zip -> archive(origin, zip));
        } catch (ZipException | EOFException | IllegalArgumentException e) {
            throw damagedArchive(origin, e);
        }
    }

    private static IOException damagedArchive(Origin origin, Exception cause) {
        return origin.refusal("the archive is truncated or damaged (%s); copy or download the file again"
                .formatted(cause.getMessage()));
    }

    private static TensorFile archive(Origin origin, ZipFile zip) throws IOException {
        ZipEntry pickle = pickleOf(zip).orElseThrow(() -> new ZipException("no " + PICKLE));
        String folder = pickle.getName().substring(0, pickle.getName().length() - PICKLE.length());
        TorchObjects objects = new TorchObjects(origin);
        Object pickled;
        try (CheckedInputStream in = new CheckedInputStream(zip.getInputStream(pickle), new CRC32())) {
            pickled = new Unpickler(origin, new BufferedInputStream(in), objects).next();
            requireChecksum(origin, pickle, in);
        }
        Map<String, ZipEntry> entries = new HashMap<>();
        long unclaimed = Files.size(origin.file());
        for (Storage storage : objects.storages().values()) {
            ZipEntry entry = zip.getEntry(folder + "data/" + storage.key());
            if (entry == null || entry.getSize() != storage.byteSize()) {
                throw objects.damaged("a storage that the archive lacks, or holds with another size");
            }
            if (entry.getMethod() != ZipEntry.STORED) {
                throw origin.refusal(
                        "its tensors are compressed, which torch.save never does; pack it again with 'zip -0'");
            }
            unclaimed -= entry.getSize();
            objects.require(unclaimed >= 0, "more bytes than the archive can hold");
            entries.put(storage.key(), entry);
        }
        ByteOrder order = byteOrder(zip, folder);
        Set<String> checked = ConcurrentHashMap.newKeySet();
        return describe(origin, zip, pickled, (tensor, view, receiver) -> {
            ZipEntry entry = Objects.requireNonNull(entries.get(view.storage.key()));
            try (InputStream stored = zip.getInputStream(entry)) {
                // The first read of a storage goes through all of it, and later views of it read only their part.
                InputStream in = checked.contains(view.storage.key())
                        ? stored
                        : new CheckedInputStream(new BufferedInputStream(stored, 1 << 16), new CRC32());
                in.skipNBytes(view.firstByte());
                view.send(tensor, Input.of(tensor, in), order, receiver);
                if (in instanceof CheckedInputStream summed) {
                    requireChecksum(tensor, entry, summed);
                    checked.add(view.storage.key());
                }
            } catch (ZipException | EOFException e) {
                throw damagedArchive(tensor, e);
            }
        });
    }

    /** PyTorch can be told to leave the checksums 0. */
    private static void requireChecksum(Origin origin, ZipEntry entry, CheckedInputStream in) throws IOException {
        if (entry.getMethod() == ZipEntry.STORED && entry.getCrc() != 0) {
            in.transferTo(OutputStream.nullOutputStream());
            if (in.getChecksum().getValue() != entry.getCrc()) {
                throw origin.refusal("its checksum is wrong, so it is damaged; copy or download the file again");
            }
        }
    }

    private static ByteOrder byteOrder(ZipFile zip, String folder) throws IOException {
        ZipEntry entry = zip.getEntry(folder + "byteorder");
        if (entry == null) {
            return ByteOrder.LITTLE_ENDIAN;
        }
        try (InputStream in = zip.getInputStream(entry)) {
            return new String(in.readNBytes(3), ISO_8859_1).equals("big")
                    ? ByteOrder.BIG_ENDIAN
                    : ByteOrder.LITTLE_ENDIAN;
        }
    }

    /** After three pickles about the writer come the object, the keys of its storages, and each storage behind its length. */
    private static TensorFile older(Origin origin, FileChannel channel) throws IOException {
        TorchObjects objects = new TorchObjects(origin);
        Object pickled;
        List<Object> keys;
        long position;
        try (InputStream in = new BufferedInputStream(Files.newInputStream(origin.file()))) {
            Unpickler pickles = new Unpickler(origin, in, objects);
            for (int i = 0; i < 3; i++) {
                pickles.next();
            }
            pickled = pickles.next();
            keys = objects.as(Sequence.class, pickles.next()).items;
            position = pickles.position();
        }
        Map<String, Long> starts = new HashMap<>();
        for (Object key : keys) {
            Storage storage = objects.storages().get(objects.as(String.class, key));
            if (storage == null || starts.put(storage.key(), position + Long.BYTES) != null) {
                throw objects.damaged("a storage that belongs to nothing");
            }
            long end = position + Long.BYTES + storage.byteSize();
            if (end > channel.size()) {
                throw origin.truncated(end, channel.size());
            }
            long count = Input.of(origin, channel, position).next(Long.BYTES).getLong();
            objects.require(count == storage.count(), "two sizes for one storage");
            position = end;
        }
        objects.require(starts.size() == objects.storages().size(), "a storage that the file lacks");
        return describe(origin, channel, pickled, (tensor, view, receiver) -> {
            long start = Objects.requireNonNull(starts.get(view.storage.key())) + view.firstByte();
            view.send(tensor, Input.of(tensor, channel, start), ByteOrder.LITTLE_ENDIAN, receiver);
        });
    }

    private static TensorFile describe(Origin origin, Closeable resource, Object pickled, ViewReader reader)
            throws IOException {
        Map<String, TensorStream> tensors = new LinkedHashMap<>();
        long room = MAX_REPEATS * Files.size(origin.file()) + FREE_BYTES;
        for (Map.Entry<String, StorageView> named :
                StateDict.tensorsIn(origin, pickled).entrySet()) {
            Origin tensor = origin.tensor(named.getKey());
            StorageView view = named.getValue();
            long bytes = view.type.byteSize(view.shape);
            room -= Math.max(bytes, view.byteSpan());
            if (room < 0 || bytes > Math.max(view.storage.byteSize(), FREE_BYTES_PER_TENSOR)) {
                throw tensor.refusal(
                        "with the shape %s, it repeats the stored values too often; in Python, save a contiguous() copy of each tensor"
                                .formatted(view.shape));
            }
            tensors.put(
                    named.getKey(),
                    new TensorStream(tensor, view.type, view.shape, receiver -> reader.send(tensor, view, receiver)));
        }
        return new TensorFile(List.of(origin.file()), resource, tensors, Map.of());
    }
}
