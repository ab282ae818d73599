package dev.mezzo.models.examples.cnn;

import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** Grey u8 images [count, height, width] and their u8 labels [count]. */
public record Examples(Tensor images, Tensor labels) {
    /** Reads the pair of MNIST-format files whose names start with {@code part}: "train" or "t10k". */
    public static Examples read(Path folder, String part) throws IOException {
        if (!Files.isDirectory(folder)) {
            throw new IOException(folder + " is not a folder; name the one that holds the four MNIST-format files");
        }
        Path imageFile = find(folder, part + "-images", "idx3-ubyte");
        Path labelFile = find(folder, part + "-labels", "idx1-ubyte");
        Tensor images = Idx.read(imageFile, 3);
        Tensor labels = Idx.read(labelFile, 1);
        if (images.size(0) != labels.size(0)) {
            throw new IOException("%s has %d images, but %s has %d labels; use files of one data set"
                    .formatted(imageFile, images.size(0), labelFile, labels.size(0)));
        }
        return new Examples(images, labels);
    }

    /** The original archives record names with a dot before the format, which some unpackers restore. */
    private static Path find(Path folder, String name, String format) throws IOException {
        return Stream.of("-" + format, "-" + format + ".gz", "." + format, "." + format + ".gz")
                .map(ending -> folder.resolve(name + ending))
                .filter(Files::isRegularFile)
                .findFirst()
                .orElseThrow(() -> new IOException(
                        "%s has no file %s-%s, with or without .gz; check the folder".formatted(folder, name, format)));
    }

    public long count() {
        return labels.size(0);
    }
}
