package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Generator;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** The labels of a classifier, and the layers of the head that scores them. */
public final class Labels implements Family.HeadLayers {
    private static final Pattern OTHER_HEADS = Pattern.compile("TokenClassif|MultipleChoice");

    private final Size count;
    private final List<String> names;
    private final double deviation;

    /** Draws the layers that are new. Without it, all are stored. */
    private final @Nullable Generator random;

    private Labels(Size count, List<String> names, double deviation, @Nullable Generator random) {
        this.count = count;
        this.names = names;
        this.deviation = deviation;
        this.random = random;
    }

    /** Tells whether the folder has a head that labels whole texts. Only their class tells two other heads from it. */
    public static boolean areStored(Loading loading) throws IOException {
        Field classes = loading.folder().config().get("architectures");
        return loading.root().has(loading.family().scores())
                && (!classes.isPresent()
                        || classes.list().isEmpty()
                        || !OTHER_HEADS
                                .matcher(classes.list().getFirst().text())
                                .find());
    }

    /** Tells whether the folder has a head that labels each token. */
    public static boolean areStoredForTokens(Loading loading) throws IOException {
        Field classes = loading.folder().config().get("architectures");
        return loading.root().has(loading.family().tokenScores())
                && classes.isPresent()
                && !classes.list().isEmpty()
                && classes.list().getFirst().text().contains("TokenClassif");
    }

    public static Labels stored(Config config) throws IOException {
        Field byId = config.get("id2label");
        if (!byId.isPresent()) {
            return new Labels(
                    config.size("num_labels", config.size("_num_labels", new Size(2, "num_labels"))),
                    List.of(),
                    0,
                    null);
        }
        int count = byId.names().size();
        List<String> names = new ArrayList<>();
        for (int id = 0; id < Math.max(count, 1); id++) {
            // Training scripts that have numbers for labels write numbers.
            Field name = byId.get(Integer.toString(id));
            names.add(
                    name.copy().isNumber() || name.copy().isBoolean()
                            ? name.copy().asText()
                            : name.text());
        }
        return new Labels(new Size(count, "the size of id2label"), List.copyOf(names), 0, null);
    }

    public static Labels drawn(List<String> names, Config config, Generator random) throws IOException {
        return new Labels(
                new Size(names.size(), "labels"),
                List.copyOf(names),
                config.fraction("initializer_range", 0.02),
                random);
    }

    public List<String> names() {
        return !names.isEmpty()
                ? names
                : LongStream.range(0, count.value())
                        .mapToObj(id -> "LABEL_" + id)
                        .toList();
    }

    @Override
    public boolean areDrawn() {
        return random != null;
    }

    @Override
    public Layer hidden(Assembly at, String name, Size width, boolean hasBias) throws IOException {
        return random == null || at.has(name)
                ? at.headLinear(name, width, width, hasBias)
                : at.drawnLinear(name, width, width, hasBias, deviation, random);
    }

    @Override
    public Layer scores(Assembly at, String name, Size width, boolean hasBias) throws IOException {
        return random == null
                ? at.headLinear(name, width, count, hasBias)
                : at.drawnLinear(name, width, count, hasBias, deviation, random);
    }
}
