package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.tensor.Tensor;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Prints a tensor as nested, aligned rows, showing only the edges of a large one. */
final class Printer {
    private static final int SHOWN_WHOLE = 1000;
    private static final int EDGE = 3;
    private static final int MOST_CELLS = 10_000;
    private static final MathContext DIGITS = new MathContext(5);

    private final Handle tensor;
    private final List<String> cells = new ArrayList<>();

    /** The brackets and commas, with {@code %s} for each cell. */
    private final StringBuilder frame = new StringBuilder();

    private Printer(Handle tensor) {
        this.tensor = tensor;
    }

    static String print(Handle tensor) {
        String heading = tensor.dtype() + " " + tensor.shape() + (tensor.requiresGrad() ? ", requires grad" : "");
        if (tensor.shape().numel() == 0) {
            return heading + "\n[]";
        }
        try (var _ = Scope.open()) {
            Printer printer = new Printer(tensor.pin("toString"));
            printer.walk(printer.tensor.layout(), 0);
            int width = printer.cells.stream().mapToInt(String::length).max().orElse(1);
            String frame = printer.frame.toString().replace("%s", "%" + width + "s");
            return heading + "\n" + frame.formatted(printer.cells.toArray());
        }
    }

    private void walk(Layout part, int dim) {
        if (dim == part.rank()) {
            frame.append("%s");
            cells.add(cell(tensor.view(part)));
            return;
        }
        String separator =
                dim == part.rank() - 1 ? ", " : "," + "\n".repeat(part.rank() - 1 - dim) + " ".repeat(dim + 1);
        long size = part.size(dim);
        frame.append('[');
        for (long i = 0; i < size; i++) {
            frame.append(i == 0 ? "" : separator);
            if (cells.size() >= MOST_CELLS) {
                frame.append("...");
                break;
            } else if (i == EDGE && size > 2 * EDGE && tensor.shape().numel() > SHOWN_WHOLE) {
                frame.append("...");
                i = size - EDGE - 1;
            } else {
                walk(part.slice(dim, i, 1, 1), dim + 1);
            }
        }
        frame.append(']');
    }

    private static String cell(Tensor element) {
        if (!element.dtype().isFloating()) {
            long whole = element.toLongArray()[0];
            return element.dtype() == DType.BOOL ? Boolean.toString(whole != 0) : Long.toString(whole);
        }
        double value = element.item();
        if (value == 0 || !Double.isFinite(value)) {
            return Double.toString(value);
        }
        if (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e5) {
            return String.format(Locale.ROOT, "%.4e", value);
        }
        String digits = new BigDecimal(value, DIGITS).stripTrailingZeros().toPlainString();
        return digits.contains(".") ? digits : digits + ".0";
    }
}
