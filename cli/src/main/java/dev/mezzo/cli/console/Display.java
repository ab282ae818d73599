package dev.mezzo.cli.console;

import dev.mezzo.core.DType;
import dev.mezzo.io.TensorFile;
import java.util.Locale;

/** How the commands spell dtypes. */
public final class Display {
    private Display() {}

    public static String name(DType dtype) {
        return dtype.name().toLowerCase(Locale.ROOT);
    }

    /** Names a dtype as {@code --precision} does. */
    public static String precision(DType dtype) {
        return dtype == DType.I8 ? "int8" : name(dtype);
    }

    public static String type(TensorFile file, String tensor) {
        return file.typeName(tensor).toLowerCase(Locale.ROOT);
    }
}
