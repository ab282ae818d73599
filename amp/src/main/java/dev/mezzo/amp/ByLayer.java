package dev.mezzo.amp;

import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Values that a policy gives to layers. Where several paths cover a layer, the last one holds. */
record ByLayer<T>(List<Line<T>> lines) {
    record Line<T>(LayerPattern path, T value) {}

    static <T> ByLayer<T> none() {
        return new ByLayer<>(List.of());
    }

    ByLayer<T> with(LayerPattern path, T value) {
        return new ByLayer<>(Stream.concat(
                        lines.stream().filter(line -> !line.path().equals(path)), Stream.of(new Line<>(path, value)))
                .toList());
    }

    T find(Predicate<LayerPattern> covers, T otherwise) {
        for (int i = lines.size() - 1; i >= 0; i--) {
            if (covers.test(lines.get(i).path())) {
                return lines.get(i).value();
            }
        }
        return otherwise;
    }

    Stream<LayerPattern> paths() {
        return lines.stream().map(Line::path);
    }
}
