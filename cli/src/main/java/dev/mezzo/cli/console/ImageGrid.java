package dev.mezzo.cli.console;

import dev.mezzo.io.Output;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.awt.image.BufferedImage;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import javax.imageio.ImageIO;
import javax.imageio.stream.ImageOutputStream;
import javax.imageio.stream.MemoryCacheImageOutputStream;

/** Writes small grey images side by side, as one PNG file. */
public final class ImageGrid {
    /** The side of the square that each pixel becomes. */
    private static final int ZOOM = 2;

    private ImageGrid() {}

    /** Takes u8 images [rows, columns, height, width], and gives each a black border of one pixel. */
    public static void write(Output file, Tensor images) throws IOException {
        try (var _ = MemoryScope.open()) {
            Tensor grid = images.pad(1, 1, 1, 1).transpose(1, 2).flatten(2, 3).flatten(0, 1);
            int height = (int) grid.size(0) * ZOOM;
            int width = (int) grid.size(1) * ZOOM;
            Tensor zoomed = grid.unsqueeze(1).unsqueeze(3).expand(grid.size(0), ZOOM, grid.size(1), ZOOM);
            BufferedImage picture = new BufferedImage(width, height, BufferedImage.TYPE_BYTE_GRAY);
            picture.getRaster().setPixels(0, 0, width, height, zoomed.toIntArray());
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            // ImageIO's own cache wants a shutdown hook, which cannot be had after Ctrl-C.
            try (ImageOutputStream stream = new MemoryCacheImageOutputStream(bytes)) {
                ImageIO.write(picture, "png", stream);
            }
            file.write(bytes.toByteArray());
        }
    }
}
