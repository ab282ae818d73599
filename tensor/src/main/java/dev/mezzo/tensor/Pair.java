package dev.mezzo.tensor;

/** A setting for each axis of an image. */
record Pair(int height, int width) {
    static final Pair ZEROS = new Pair(0, 0);
    static final Pair ONES = new Pair(1, 1);

    static Pair atLeast(int least, String setting, int height, int width) {
        if (height < least || width < least) {
            throw new IllegalArgumentException(
                    "%s: got %d by %d; pass %d or more for each axis".formatted(setting, height, width, least));
        }
        return new Pair(height, width);
    }
}
