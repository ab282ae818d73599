package dev.mezzo.text.internal.model;

import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A model's tokens and their ids. */
public final class Vocab {
    /** Stands for the id of a token that is absent. */
    public static final int ABSENT = -1;

    /** Sixteen times the size of the largest vocabularies, and small enough for a table by id. */
    public static final int MAX_ID = (1 << 22) - 1;

    private final Map<String, Integer> ids;
    private final @Nullable String[] tokens;
    private final int count;

    Vocab(Field field) throws IOException {
        List<String> names = field.names();
        if (names.isEmpty()) {
            throw field.refusal("has no tokens");
        }
        ids = HashMap.newHashMap(names.size());
        for (String token : names) {
            ids.put(token, field.get(token).integer(MAX_ID));
        }
        tokens = new String[Collections.max(ids.values()) + 1];
        ids.forEach((token, id) -> tokens[id] = token);
        count = ids.size();
    }

    /** Numbers tokens in their order. Of two that are spelled alike, the later one is found. */
    Vocab(List<String> byId) {
        ids = HashMap.newHashMap(byId.size());
        tokens = new String[byId.size()];
        count = byId.size();
        for (int id = 0; id < count; id++) {
            tokens[id] = byId.get(id);
            ids.put(byId.get(id), id);
        }
    }

    public int id(String token) {
        return ids.getOrDefault(token, ABSENT);
    }

    /** The id of a token that a field needs. */
    int require(String token, Field field) throws IOException {
        int id = id(token);
        if (id == ABSENT) {
            throw field.refusal("needs the token %s, which model.vocab lacks".formatted(Field.quote(token)));
        }
        return id;
    }

    public @Nullable String token(long id) {
        return id >= 0 && id < tokens.length ? tokens[(int) id] : null;
    }

    /** The number of tokens, which is less than {@link #idLimit} if ids are skipped. */
    public int count() {
        return count;
    }

    /** The largest id plus one. */
    public int idLimit() {
        return tokens.length;
    }

    int longestToken() {
        return ids.keySet().stream().mapToInt(String::length).max().orElseThrow();
    }
}
