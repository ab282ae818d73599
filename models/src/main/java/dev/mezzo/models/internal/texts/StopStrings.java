package dev.mezzo.models.internal.texts;

import java.util.Comparator;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** Passes a text on up to its first stop string. It holds back whatever may turn out to be the start of one. */
final class StopStrings {
    private final List<String> stops;
    private final Consumer<String> receiver;
    private final StringBuilder held = new StringBuilder();
    private boolean found;

    StopStrings(List<String> stops, Consumer<String> receiver) {
        // Of two that end at one place, the longer starts first.
        this.stops = stops.stream()
                .sorted(Comparator.comparingInt(String::length).reversed())
                .toList();
        this.receiver = receiver;
    }

    boolean found() {
        return found;
    }

    /** Goes by characters, so that how the text is divided changes nothing. */
    void add(String piece) {
        for (int i = 0; i < piece.length() && !found; i++) {
            held.append(piece.charAt(i));
            for (String stop : stops) {
                if (!found && held.length() >= stop.length() && restStarts(held.length() - stop.length(), stop)) {
                    held.setLength(held.length() - stop.length());
                    found = true;
                }
            }
        }
        pass(
                found
                        ? held.length()
                        : IntStream.range(0, held.length())
                                .filter(from -> stops.stream().anyMatch(stop -> restStarts(from, stop)))
                                .findFirst()
                                .orElse(held.length()));
    }

    void finish() {
        pass(held.length());
    }

    private boolean restStarts(int from, String stop) {
        return stop.startsWith(held.substring(from));
    }

    private void pass(int count) {
        if (count > 0) {
            String piece = held.substring(0, count);
            held.delete(0, count);
            receiver.accept(piece);
        }
    }
}
