package dev.mezzo.text.internal.pipeline;

import static dev.mezzo.text.internal.model.Vocabulary.ABSENT;

import dev.mezzo.text.internal.json.Field;
import dev.mezzo.text.internal.model.Vocabulary;
import dev.mezzo.text.internal.words.Normalizer;
import dev.mezzo.text.internal.words.Piece;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** All the tokens of a tokenizer: the model's, and the added ones. */
public final class Tokens {
    /** A search for added tokens looks this far ahead at most. */
    private static final int MAX_ADDED_LENGTH = 1024;

    private final Vocabulary vocabulary;
    private final Map<String, Integer> addedIds = new HashMap<>();
    private final Map<Long, String> addedById = new HashMap<>();
    private final Set<String> specials;
    private final AddedTokenFinder inRawText;
    private final AddedTokenFinder inNormalizedText;
    private final int idLimit;

    Tokens(Field added, Vocabulary vocabulary, Normalizer normalizer) throws IOException {
        this.vocabulary = vocabulary;
        Map<String, Field> specialEntries = new LinkedHashMap<>();
        List<Field> otherEntries = new ArrayList<>();
        Map<Integer, Field> lastEntries = new HashMap<>();
        int nextId = vocabulary.count();
        for (Field entry : added.isPresent() ? added.list() : List.<Field>of()) {
            // The package numbers new tokens in their order, whatever ids the file states.
            entry.object().get("id").integer(Vocabulary.MAX_ID);
            String content = entry.get("content").text(MAX_ADDED_LENGTH);
            if (content.isEmpty()) {
                continue;
            }
            int id = id(content) == ABSENT ? nextId++ : id(content);
            addedIds.put(content, id);
            addedById.put((long) id, content);
            lastEntries.put(id, entry);
            if (entry.get("special").flag()) {
                specialEntries.putIfAbsent(content, entry);
            } else {
                otherEntries.add(entry);
            }
        }
        specials = new HashSet<>(specialEntries.keySet());
        idLimit = Math.max(vocabulary.idLimit(), nextId);

        // Special tokens come first, so that they win over others that normalize alike.
        List<Field> sought = new ArrayList<>(specialEntries.values());
        for (Field entry : otherEntries) {
            if (!isSpecial(entry.get("content").text())) {
                sought.add(entry);
            }
        }
        List<AddedToken> raw = new ArrayList<>();
        List<AddedToken> normalized = new ArrayList<>();
        for (Field entry : sought) {
            Field content = entry.get("content");
            int id = id(content.text());
            // A token that is listed twice treats its neighbours as its last entry says.
            Field last = Objects.requireNonNull(lastEntries.get(id));
            if (entry.get("normalized").flag()) {
                normalized.add(AddedToken.read(id, normalizedSpelling(content, normalizer), last));
            } else {
                raw.add(AddedToken.read(id, content.text(), last));
            }
        }
        inRawText = new AddedTokenFinder(raw);
        inNormalizedText = new AddedTokenFinder(normalized);
    }

    private static String normalizedSpelling(Field content, Normalizer normalizer) throws IOException {
        String spelling;
        try {
            spelling = normalizer.normalize(Piece.whole(content.text())).text();
        } catch (IllegalArgumentException e) {
            throw content.refusal("cannot be normalized: " + e.getMessage());
        }
        if (spelling.isEmpty() || spelling.length() > MAX_ADDED_LENGTH) {
            throw content.refusal("has %d characters once it is normalized, and must have 1 to %d"
                    .formatted(spelling.length(), MAX_ADDED_LENGTH));
        }
        return spelling;
    }

    /** Returns {@link Vocabulary#ABSENT} if there is no such token. */
    public int id(String token) {
        return addedIds.getOrDefault(token, vocabulary.id(token));
    }

    public @Nullable String token(long id) {
        String added = addedById.get(id);
        return added == null ? vocabulary.token(id) : added;
    }

    public boolean isSpecial(String token) {
        return specials.contains(token);
    }

    /** The largest id plus one. */
    public int idLimit() {
        return idLimit;
    }

    AddedTokenFinder inRawText() {
        return inRawText;
    }

    AddedTokenFinder inNormalizedText() {
        return inNormalizedText;
    }
}
