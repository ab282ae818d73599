package dev.mezzo.models.internal.tuning;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.models.internal.texts.Rows;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Anchors, each of which is to lie nearer to its positive than to the other positives and negatives of its batch. The loss is that of
 * sentence-transformers' MultipleNegativesRankingLoss, except that a text which is known to match an anchor never counts against it.
 */
public final class MatchingPairs implements TrainingSet {
    /** What the cosines are multiplied by, as in sentence-transformers. */
    private static final double SCALE = 20;

    /** The scores of a batch grow with its square. */
    public static final int MAX_BATCH_SIZE = 8192;

    /** The texts at one place of every example, and what gives them their vectors. */
    public record Column(Rows rows, Function<Inputs, Tensor> vectors) {}

    /** Some rows of a column that go through the model together. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared or hashed.
    private record Group(int column, int[] rows) {}

    private final List<Column> columns;
    private final Generator dropout;
    private final int maxPlaces;

    /** A number for each text of each column, which is the same for texts of the same tokens. */
    private final int[][] textIds;

    private final Set<Long> matches = new HashSet<>();

    /** Takes the anchors, the positives and then any negatives. */
    public MatchingPairs(List<Column> columns, Generator dropout, int maxPlaces) {
        this.columns = columns;
        this.dropout = dropout;
        this.maxPlaces = maxPlaces;
        Map<LongBuffer, Integer> known = new HashMap<>();
        textIds = columns.stream()
                .map(column -> column.rows().ids().stream()
                        .mapToInt(ids -> known.computeIfAbsent(LongBuffer.wrap(ids), _ -> known.size()))
                        .toArray())
                .toArray(int[][]::new);
        for (int row = 0; row < textIds[0].length; row++) {
            matches.add(pair(textIds[0][row], textIds[1][row]));
        }
    }

    /** Multiplying by an odd number keeps the pairs apart, and spreads their hash codes. */
    private static long pair(int a, int b) {
        return ((long) Math.min(a, b) << Integer.SIZE | Math.max(a, b)) * 0x9E3779B97F4A7C15L;
    }

    private boolean match(int anchor, int candidate) {
        return anchor == candidate || matches.contains(pair(anchor, candidate));
    }

    /** Tells whether any anchor has a text to be told apart from. */
    public boolean hasNegatives() {
        int[] candidates = Stream.of(textIds)
                .skip(1)
                .flatMapToInt(IntStream::of)
                .distinct()
                .toArray();
        return IntStream.of(textIds[0])
                .distinct()
                .anyMatch(anchor -> IntStream.of(candidates).anyMatch(other -> !match(anchor, other)));
    }

    @Override
    public int size() {
        return textIds[0].length;
    }

    @Override
    public int truncated() {
        return columns.stream().mapToInt(column -> column.rows().truncated()).sum();
    }

    @Override
    public Stream<long[]> contents() {
        return Stream.concat(
                Stream.of(new long[] {columns.size()}),
                columns.stream().flatMap(column -> column.rows().ids().stream()));
    }

    /**
     * The loss needs all the vectors at once. So if their graphs would not fit in one pass, the vectors are found without them, and each group runs
     * again with the same dropout to take its share of the gradient. This is the gradient cache of Gao and others, 2021.
     */
    @Override
    public double backward(int[] batch, Passes passes) {
        List<Group> groups = new ArrayList<>();
        long tokens = 0;
        for (int column = 0; column < columns.size(); column++) {
            Rows rows = columns.get(column).rows();
            tokens += IntStream.of(batch)
                    .mapToLong(row -> rows.ids().get(row).length)
                    .sum();
            for (int[] part : rows.batches(batch, maxPlaces)) {
                groups.add(new Group(column, part));
            }
        }
        boolean fits = tokens <= maxPlaces;
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> firstDraws = dropout.state();
            List<Tensor> parts = new ArrayList<>();
            for (Group group : groups) {
                parts.add(vectors(group, passes, fits));
            }
            Tensor vectors = Tensor.cat(parts, 0).detach().requiresGrad(true);
            Tensor loss = loss(vectors, groups, batch.length);
            loss.backward();
            Tensor gradient = Objects.requireNonNull(vectors.grad());
            if (!fits) {
                dropout.loadState(firstDraws);
            }
            long first = 0;
            for (int i = 0; i < groups.size(); i++) {
                try (var _ = MemoryScope.open()) {
                    Tensor part = fits ? parts.get(i) : vectors(groups.get(i), passes, true);
                    passes.backward(part.mul(gradient.slice(0, first, first + part.size(0)))
                            .sum());
                    first += part.size(0);
                }
            }
            return loss.item();
        }
    }

    private Tensor vectors(Group group, Passes passes, boolean recorded) {
        Column column = columns.get(group.column());
        try (var _ = MemoryScope.open()) {
            return passes.forward(() -> {
                        try (var _ = recorded ? Autograd.on() : Autograd.off()) {
                            return column.vectors()
                                    .apply(column.rows().inputs(group.rows()))
                                    .to(DType.F32);
                        }
                    })
                    .keep();
        }
    }

    /** Takes the vectors in the order of the groups, so the anchors come first, and then the positives in an order of their own. */
    private Tensor loss(Tensor vectors, List<Group> groups, int anchors) {
        int[] rows = groups.stream()
                .flatMapToInt(group -> IntStream.of(group.rows()))
                .toArray();
        int candidates = rows.length - anchors;
        long[] targets = new long[anchors];
        boolean[] hidden = new boolean[anchors * candidates];
        for (int i = 0; i < anchors; i++) {
            for (int j = 0; j < candidates; j++) {
                int row = rows[anchors + j];
                if (j < anchors && row == rows[i]) {
                    targets[i] = j;
                } else {
                    hidden[i * candidates + j] = match(textIds[0][rows[i]], textIds[1 + j / anchors][row]);
                }
            }
        }
        try (var _ = Autocast.off()) {
            Tensor units = vectors.normalize(1);
            return units.slice(0, 0, anchors)
                    .matmul(units.slice(0, anchors, rows.length).transpose(0, 1))
                    .mul(SCALE)
                    .maskedFill(Tensor.of(hidden, anchors, candidates), Double.NEGATIVE_INFINITY)
                    .crossEntropy(Tensor.of(targets));
        }
    }
}
