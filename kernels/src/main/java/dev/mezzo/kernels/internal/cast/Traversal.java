package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.core.internal.Layout;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import java.util.Arrays;
import java.util.List;

/**
 * Walks operands of one shape together, in an order that suits their strides, for work in which the order does not
 * matter. Where some lie across the others, each tile is a band of rows, so that all use whole cache lines.
 */
public final class Traversal {
    private static final int BAND_ELEMENTS = 8 * TILE;
    private static final int BAND_WIDTH = 512;
    private static final int CACHE_LINE = 64;

    private Traversal() {}

    /** Handles the elements from {@code from} up to {@code to} of rearranged operands, {@code tile} at a time. */
    public interface Task {
        void run(Operand[] operands, long from, long to, int tile, Workspace space);
    }

    /** The cost is that of an element, as in {@link Workers#split}. */
    public static void run(Operand[] operands, int cost, Task task) {
        if (operands[0].count() <= 64 || !liesOutOfOrder(operands)) {
            split(operands, TILE, cost, task);
            return;
        }
        Operand[] ordered = inOrderOfMost(operands);
        int last = ordered[0].layout().rank() - 1;
        for (Operand operand : ordered) {
            int fastest = operand.layout().fastestDim();
            if (fastest >= 0 && fastest != last && operand.layout().stride(last) > 1) {
                inBands(
                        ordered,
                        fastest,
                        Math.max(16, CACHE_LINE / operand.stored().byteSize()),
                        cost,
                        task);
                return;
            }
        }
        split(ordered, TILE, cost, task);
    }

    private static boolean liesOutOfOrder(Operand[] operands) {
        for (Operand operand : operands) {
            if (!operand.layout().isInOrder()) {
                return true;
            }
        }
        return false;
    }

    /** Follows the memory order that most operands have, and else that of the first. Broadcast ones have no say. */
    private static Operand[] inOrderOfMost(Operand[] operands) {
        Layout leader = operands[0].layout();
        int most = 0;
        for (Operand candidate : operands) {
            int votes = 0;
            for (Operand other : operands) {
                votes += !other.layout().overlapsItself()
                                && other.layout().fastestDim()
                                        == candidate.layout().fastestDim()
                        ? 1
                        : 0;
            }
            if (votes > most && !candidate.layout().overlapsItself()) {
                most = votes;
                leader = candidate.layout();
            }
        }
        int[] order = leader.memoryOrder();
        Layout[] layouts = new Layout[operands.length];
        Arrays.setAll(layouts, i -> operands[i].layout().permute(order));
        Layout[] merged = Layout.mergedAlike(layouts);
        Operand[] ordered = new Operand[operands.length];
        Arrays.setAll(ordered, i -> operands[i].with(merged[i]));
        return ordered;
    }

    /** Cuts the plane of one dimension and the last into whole bands, and into what those leave at its two edges. */
    private static void inBands(Operand[] operands, int dim, int leastRows, int cost, Task task) {
        int last = operands[0].layout().rank() - 1;
        long height = operands[0].size(dim);
        long width = operands[0].size(last);
        long columns = Math.min(width, Math.max(BAND_WIDTH, (BAND_ELEMENTS / height) & -16));
        long rows = Math.min(height, Math.max(leastRows, (BAND_ELEMENTS / columns) & -16));
        for (Cut down : Cut.of(dim, height, rows)) {
            for (Cut across : Cut.of(last, width, columns)) {
                Operand[] bands = new Operand[operands.length];
                Arrays.setAll(bands, i -> operands[i].with(across.apply(down.apply(operands[i].layout()))));
                split(bands, (int) (down.size * across.size), cost, task);
            }
        }
    }

    /** So many pieces of one size along a dimension. */
    private record Cut(int dim, long start, long pieces, long size) {
        static List<Cut> of(int dim, long length, long size) {
            Cut whole = new Cut(dim, 0, length / size, size);
            return length % size == 0
                    ? List.of(whole)
                    : List.of(whole, new Cut(dim, length - length % size, 1, length % size));
        }

        Layout apply(Layout layout) {
            return layout.slice(dim, start, pieces * size, 1).inPieces(dim, size);
        }
    }

    private static void split(Operand[] operands, int tile, int cost, Task task) {
        long count = operands[0].count();
        Workers.split(
                Math.ceilDiv(count, tile),
                (long) cost * tile,
                (from, to, space) -> task.run(operands, from * tile, Math.min(to * tile, count), tile, space));
    }
}
