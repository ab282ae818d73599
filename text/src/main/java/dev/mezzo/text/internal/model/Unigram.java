package dev.mezzo.text.internal.model;

import static dev.mezzo.text.internal.model.Vocab.ABSENT;

import dev.mezzo.text.internal.search.PrefixSearch;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** The model of XLM-RoBERTa and T5: of all ways to cut a word into tokens, takes the one whose scores have the largest sum. */
final class Unigram implements SubwordModel {
    /** Each position may be the start of a token of every length. */
    private static final int MAX_TOKEN_LENGTH = 256;

    /** By how much an unknown character scores below the worst token. */
    private static final double UNKNOWN_PENALTY = 10;

    private final Vocab vocabulary;
    private final double[] scores;
    private final List<String> sortedTokens;
    private final PrefixSearch search;
    private final int unknown;
    private final double unknownScore;
    private final ByteTokens byteTokens;
    private final WordCache cache = new WordCache();

    Unigram(Field model) throws IOException {
        List<Field> entries = model.get("vocab").list(1, Vocab.MAX_ID);
        List<String> tokens = new ArrayList<>(entries.size());
        scores = new double[entries.size()];
        for (int id = 0; id < scores.length; id++) {
            List<Field> entry = entries.get(id).list(2, 2);
            tokens.add(entry.getFirst().text(MAX_TOKEN_LENGTH));
            scores[id] = entry.getLast().number();
            if (!Double.isFinite(scores[id])) {
                throw entry.getLast().mismatch("a finite number");
            }
        }
        vocabulary = new Vocab(tokens);
        sortedTokens = tokens.stream()
                .filter(token -> !token.isEmpty())
                .sorted()
                .distinct()
                .toList();
        search = new PrefixSearch(sortedTokens);
        unknown = model.get("unk_id").integer(scores.length - 1);
        unknownScore = Arrays.stream(scores).min().orElseThrow() - UNKNOWN_PENALTY;
        byteTokens = new ByteTokens(vocabulary, model.get("byte_fallback").flagOr(false));
    }

    @Override
    public Vocab vocabulary() {
        return vocabulary;
    }

    @Override
    public int[] encode(String word) {
        return cache.get(word, _ -> new Lattice(word).tokens());
    }

    /** For each prefix of a word, the last token of the best way to cut it. This is Viterbi's algorithm. */
    private final class Lattice {
        private final String word;
        private final int[] ids;
        private final int[] starts;
        private final double[] sums;

        Lattice(String word) {
            this.word = word;
            ids = new int[word.length() + 1];
            starts = new int[ids.length];
            sums = new double[ids.length];
            Arrays.fill(ids, ABSENT);
            for (int start = 0; start < word.length(); start += Character.charCount(word.codePointAt(start))) {
                extendFrom(start);
            }
        }

        private void extendFrom(int start) {
            search.find(word, start, index -> {
                String token = sortedTokens.get(index);
                int id = vocabulary.id(token);
                offer(id, scores[id], start, start + token.length());
            });
            // Where the character is a token, that has the better score.
            offer(unknown, unknownScore, start, start + Character.charCount(word.codePointAt(start)));
        }

        private void offer(int id, double score, int start, int end) {
            if (ids[end] == ABSENT || sums[start] + score > sums[end]) {
                ids[end] = id;
                starts[end] = start;
                sums[end] = sums[start] + score;
            }
        }

        int[] tokens() {
            int[] ends = IntStream.iterate(word.length(), end -> end > 0, this::startOfToken)
                    .toArray();
            IntStream.Builder tokens = IntStream.builder();
            for (int i = ends.length - 1, start = 0; i >= 0; start = ends[i--]) {
                for (int id :
                        ids[ends[i]] == unknown ? spell(word.substring(start, ends[i])) : new int[] {ids[ends[i]]}) {
                    tokens.add(id).add(start).add(ends[i]);
                }
            }
            return tokens.build().toArray();
        }

        /** A run of unknown characters is one token. */
        private int startOfToken(int end) {
            int start = starts[end];
            while (ids[end] == unknown && ids[start] == unknown) {
                start = starts[start];
            }
            return start;
        }
    }

    private int[] spell(String unknownRun) {
        int id = vocabulary.id(unknownRun);
        int[] bytes = id == ABSENT ? byteTokens.spell(unknownRun) : null;
        return bytes != null ? bytes : new int[] {id == ABSENT ? unknown : id};
    }
}
