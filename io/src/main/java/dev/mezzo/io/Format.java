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
    NPZ;

    static final String PICKLE = "this is a Python pickle, as torch.save writes to .pt, .pth, .bin and .ckpt files."
            + " Loading one can run code, so Mezzo never does; in Python, save the tensors with"
            + " safetensors.torch.save_file";

    private static final int BYTES_TO_TELL = 32;

    /** Returns the format to write a file in. */
    static Format byName(Path file) {
        String name = file.toString().toLowerCase(Locale.ROOT);
        if (name.endsWith(".npy")) {
            return NPY;
        }
        return name.endsWith(".npz") ? NPZ : SAFETENSORS;
    }

    static TensorFile openAny(Path file) throws IOException {
        return byContent(file).read(file);
    }

    /** Opens a file that has to be of this format. */
    TensorFile open(Path file) throws IOException {
        Format found = byContent(file);
        // Most archives that turn up in place of another format are pickles, which opening explains.
        TensorFile opened = found.read(file);
        if (found != this) {
            opened.close();
            throw new Origin(file)
                    .refusal("this file is %s, not %s; name another, or convert it".formatted(found, this));
        }
        return opened;
    }

    private TensorFile read(Path file) throws IOException {
        return switch (this) {
            case SAFETENSORS -> Safetensors.open(file);
            case NPY -> Npy.open(file);
            case NPZ -> Npz.open(file);
        };
    }

    private static Format byContent(Path file) throws IOException {
        Origin origin = new Origin(file);
        BasicFileAttributes kind = Files.readAttributes(file, BasicFileAttributes.class);
        if (kind.isDirectory()) {
            throw origin.refusal("this is a folder; name a safetensors, npy or npz file in it");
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
        // Safetensors has no signature, and the length that it starts with can look like a pickle's.
        if (head.matches("(?s)(.{8}|.{4}\\x00{4}\\s+)\\{.*")) {
            return SAFETENSORS;
        }
        if (head.matches("(?s)PK(\\x03\\x04|\\x05\\x06).*")) {
            return NPZ;
        }
        throw origin.refusal(describe(head));
    }

    private static String describe(String head) {
        if (head.length() <= Long.BYTES) {
            return "truncated: it has only %d bytes; copy or download the file again".formatted(head.length());
        }
        if (head.matches("(?s)\\x80[\\x02-\\x05].*")) {
            return PICKLE;
        }
        if (head.startsWith("version https://git-lfs")) {
            return "this is a Git LFS pointer, not the tensors that it stands for; run 'git lfs pull'";
        }
        if (head.matches("(?is)\\s*<(!doctype|html).*")) {
            return "this is a web page; download the raw file that the page shows";
        }
        if (head.matches("(?s)\\s*\\{\\s*\".*")) {
            return "this is JSON; if it is the index of a sharded checkpoint, name each shard in turn";
        }
        return "this is not a safetensors, npy or npz file; save the tensors in one of those formats";
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
