package dev.mezzo.models;

import dev.mezzo.models.TokenClassifier.Aggregation;
import dev.mezzo.models.TokenClassifier.Entity;
import dev.mezzo.models.internal.texts.TextEncoder;
import dev.mezzo.models.internal.texts.TokenWindows;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.IntPredicate;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Joins labelled tokens into words and those into entities, as transformers' pipeline for token classification does. */
final class EntityGrouping {
    private static final String OUTSIDE = "O";
    private static final String CONTINUATION = "##";

    private final TextEncoder encoder;
    private final List<String> labels;
    private final Aggregation aggregation;

    /** Whether the tokens themselves show where words go on, as WordPiece's do. */
    private final boolean marksWords;

    private record Word(String label, double probability, int start, int end) {
        String kind() {
            return label.startsWith("B-") || label.startsWith("I-") ? label.substring(2) : label;
        }

        boolean continues(Word previous) {
            return !label.startsWith("B-") && kind().equals(previous.kind());
        }
    }

    EntityGrouping(TextEncoder encoder, List<String> labels, Aggregation aggregation) {
        this.encoder = encoder;
        this.labels = labels;
        this.aggregation = aggregation;
        marksWords = IntStream.rangeClosed('a', 'z')
                .anyMatch(letter ->
                        encoder.tokenizer().id(CONTINUATION + (char) letter).isPresent());
    }

    /** Takes the probabilities of the labels for each of a text's tokens. */
    List<Entity> entities(TokenWindows text, float[][] probabilities) {
        List<Word> words = runs(
                probabilities.length,
                token -> aggregation != Aggregation.SIMPLE && continuesWord(text, token),
                (first, end) ->
                        word(Arrays.copyOfRange(probabilities, first, end), text.start(first), text.end(end - 1)));
        return runs(
                        words.size(),
                        i -> words.get(i).continues(words.get(i - 1)),
                        (first, end) -> entity(text.text(), words.subList(first, end)))
                .stream()
                .filter(entity ->
                        !entity.label().equals(OUTSIDE) && !entity.text().isEmpty())
                .toList();
    }

    /** Splits the indices below a count before each that does not continue a run, and makes something of each run's bounds. */
    private static <T> List<T> runs(int count, IntPredicate continues, BiFunction<Integer, Integer, T> make) {
        List<T> runs = new ArrayList<>();
        for (int first = 0, end = 1; first < count; end++) {
            if (end == count || !continues.test(end)) {
                runs.add(make.apply(first, end));
                first = end;
            }
        }
        return runs;
    }

    private boolean continuesWord(TokenWindows text, int token) {
        if (marksWords) {
            return encoder.tokenizer().token(text.id(token)).orElse("").startsWith(CONTINUATION);
        }
        int start = text.start(token);
        return start > 0
                && !isSpace(text.text(), start - 1)
                && !isSpace(text.text(), start)
                && !encoder.isSpecial(text.id(token));
    }

    private static boolean isSpace(String text, int index) {
        return index < text.length()
                && (Character.isWhitespace(text.charAt(index)) || Character.isSpaceChar(text.charAt(index)));
    }

    private Word word(float[][] tokens, int start, int end) {
        double[] probabilities = IntStream.range(0, labels.size())
                .mapToDouble(label -> {
                    DoubleStream ofTokens = Stream.of(tokens).mapToDouble(token -> token[label]);
                    return (switch (aggregation) {
                                case SIMPLE, FIRST -> ofTokens.findFirst();
                                case AVERAGE -> ofTokens.average();
                                case MAX -> ofTokens.max();
                            })
                            .orElseThrow();
                })
                .toArray();
        int best = 0;
        for (int label = 1; label < probabilities.length; label++) {
            best = probabilities[label] > probabilities[best] ? label : best;
        }
        return new Word(labels.get(best), probabilities[best], start, end);
    }

    private static Entity entity(String text, List<Word> words) {
        int start = words.getFirst().start();
        int end = Math.max(start, words.getLast().end());
        // Some tokenizers count the space before a word as a part of it.
        while (start < end && isSpace(text, start)) {
            start++;
        }
        while (start < end && isSpace(text, end - 1)) {
            end--;
        }
        String label = words.getFirst().label();
        return new Entity(
                label.substring(label.indexOf('-') + 1),
                text.substring(start, end),
                start,
                end,
                words.stream().mapToDouble(Word::probability).average().orElseThrow());
    }
}
