package dev.mezzo.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Locale;

/** The formats, told apart by a file's first bytes, along with the files that are often mistaken for them. */
enum Format {
    SAFETENSORS,
    NPY,
    NPZ,
    TORCH,
    INDEX;

    private static final int BYTES_TO_TELL = 32;

    /** Returns the format to write a file in. */
    static Format byName(Path file) {
        String name = file.toString().toLowerCase(Locale.ROOT);
        if (name.endsWith(".npy")) {
            return NPY;
        }
        return name.endsWith(".npz") ? NPZ : SAFETENSORS;
    }

    static TensorFile openAny(Path path) throws IOException {
        Path file = Files.isDirectory(path) ? Shards.fileOf(path) : path;
        return byContent(file).read(file);
    }

    /** Opens a file that has to be of this format. */
    TensorFile open(Path file) throws IOException {
        Format found = byContent(file);
        if (found == this) {
            return read(file);
        }
        throw new Origin(file)
                .refusal("this file is %s, not %s; name another, or open it with TensorFile.open"
                        .formatted(found, this));
    }

    /** Opens one part of a model that is split. */
    static TensorFile openShard(Path file) throws IOException {
        return byContent(file) == TORCH ? TORCH.read(file) : SAFETENSORS.open(file);
    }

    private TensorFile read(Path file) throws IOException {
        return switch (this) {
            case SAFETENSORS -> Safetensors.open(file);
            case NPY -> Npy.open(file);
            case NPZ -> Npz.open(file);
            case TORCH -> TorchFile.open(file);
            case INDEX -> Shards.open(file);
        };
    }

    private static Format byContent(Path file) throws IOException {
        Origin origin = new Origin(file);
        BasicFileAttributes kind = Files.readAttributes(file, BasicFileAttributes.class);
        if (kind.isDirectory()) {
            throw origin.refusal("this is a folder; name a file of tensors in it");
        }
        if (!kind.isRegularFile()) {
            throw origin.refusal(
                    "this is a pipe or device, and tensors are not read in order; save it to a file first");
        }
        String head;
        try (InputStream in = Files.newInputStream(file)) {
            head = new String(in.readNBytes(BYTES_TO_TELL), ISO_8859_1);
        }
        if (head.startsWith(NpyHeader.MAGIC)) {
            return NPY;
        }
        // JSON can have a brace where safetensors has, but never the zeros of a length.
        boolean json = file.toString().toLowerCase(Locale.ROOT).endsWith(".json") && !head.startsWith("\0\0\0\0", 4);
        // Safetensors has no signature, and the length that it starts with can look like a pickle's.
        if (!json && head.matches("(?s)(.{8}|.{4}\\x00{4}\\s+)\\{.*")) {
            return SAFETENSORS;
        }
        if (head.matches("(?s)PK(\\x03\\x04|\\x05\\x06).*")) {
            return TorchFile.isArchive(file) ? TORCH : NPZ;
        }
        if (json) {
            return INDEX;
        }
        if (head.matches("(?s)\\x80[\\x02-\\x05].*")) {
            return TORCH;
        }
        throw origin.refusal(describe(head));
    }

    private static String describe(String head) {
        if (head.length() <= Long.BYTES) {
            return "truncated: it has only %d bytes; copy or download the file again".formatted(head.length());
        }

        if (head.startsWith("version https://git-lfs")) {
            return "this is a Git LFS pointer, not the tensors that it stands for; run 'git lfs pull'";
        }

        return "this is not a safetensors, PyTorch, npy or npz file, or an index whose name ends in .json; unpack it if it is compressed, or download the raw file";
    }

    @Override
    public String toString() {
        return this == INDEX ? "JSON" : this == TORCH ? "a PyTorch pickle" : name().toLowerCase(Locale.ROOT);
    }
}
