package dev.mezzo.cli;

import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import javax.imageio.ImageIO;

/** Looks at what a command has drawn. */
public final class Pictures {
    public static final int BLUE = 0x0072B2;
    public static final int ORANGE = 0xE69F00;
    public static final int GREEN = 0x009E73;

    private Pictures() {}

    /** Returns the colours between two columns, above the legend, which has them even when no data does. */
    public static int[] colors(Path file, int from, int to) throws IOException {
        BufferedImage image = ImageIO.read(file.toFile());
        return Arrays.stream(image.getRGB(from, 0, to - from, image.getHeight() * 9 / 10, null, 0, to - from))
                .map(pixel -> pixel & 0xFFFFFF)
                .distinct()
                .toArray();
    }
}
