package dev.mezzo.cli.input;

import java.util.List;
import java.util.stream.Stream;

/** The usual names of two columns of texts that belong together, and what those names say of them. */
record PairNames(String first, String second, Kind kind) {
    enum Kind {
        /** The two texts match. */
        MATCH,
        /** The second is a reply to the first. */
        REPLY,
        /** A label may say how the two relate. */
        ANY,
        /** The first is a better reply than the second. */
        PREFERENCE
    }

    private static final List<PairNames> USUAL = Stream.of(
                    of(Kind.ANY, "text text_pair", "text1 text2", "text_1 text_2", "text_a text_b"),
                    of(Kind.ANY, "sentence1 sentence2", "sentence_1 sentence_2", "sentence_a sentence_b"),
                    of(Kind.MATCH, "anchor positive", "query positive"),
                    of(
                            Kind.REPLY,
                            "prompt completion",
                            "prompt response",
                            "instruction output",
                            "instruction response"),
                    of(Kind.ANY, "question1 question2", "question sentence", "question passage", "question context"),
                    of(Kind.ANY, "premise hypothesis", "query passage", "query document"),
                    of(Kind.PREFERENCE, "chosen rejected"))
            .flatMap(List::stream)
            .toList();

    private static List<PairNames> of(Kind kind, String... pairs) {
        return Stream.of(pairs)
                .map(pair -> List.of(pair.split(" ")))
                .map(names -> new PairNames(names.getFirst(), names.getLast(), kind))
                .toList();
    }

    static Stream<PairNames> replies() {
        return USUAL.stream().filter(pair -> pair.kind == Kind.REPLY);
    }

    static Stream<PairNames> in(List<String> header) {
        List<String> keys = header.stream().map(ColumnNames::key).toList();
        return USUAL.stream().filter(pair -> keys.contains(pair.first) && keys.contains(pair.second));
    }
}
