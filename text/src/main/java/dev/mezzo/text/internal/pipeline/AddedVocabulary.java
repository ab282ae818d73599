package dev.mezzo.text.internal.pipeline;

import static dev.mezzo.text.internal.model.Vocab.ABSENT;

import dev.mezzo.text.internal.config.AddedToken;
import dev.mezzo.text.internal.model.SubwordModel;
import dev.mezzo.text.internal.model.Vocab;
import dev.mezzo.text.internal.pipeline.AddedTokenFinder.Target;
import dev.mezzo.text.internal.words.Normalizer;
import dev.mezzo.text.internal.words.Segment;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The model's vocabulary, extended by the added tokens. */
public final class AddedVocabulary {
    private final Vocab vocabulary;
    private final Map<String, Integer> addedIds = new HashMap<>();
    private final Map<Long, String> addedById = new HashMap<>();
    private final Map<Long, String> literals = new HashMap<>();
    private final Set<String> specials;
    private final BitSet specialIds = new BitSet();
    private final BitSet addedIdSet = new BitSet();
    private final AddedTokenFinder inRawText;
    private final AddedTokenFinder inNormalizedText;
    private final int idLimit;

    /** @param source the field that a refusal names */
    AddedVocabulary(List<AddedToken> added, SubwordModel model, Normalizer normalizer, Field source)
            throws IOException {
        vocabulary = model.vocabulary();
        Map<String, AddedToken> firstSpecial = new LinkedHashMap<>();
        Map<String, AddedToken> last = new HashMap<>();
        int nextId = vocabulary.count();
        for (AddedToken token : added) {
            if (token.content().isEmpty()) {
                continue;
            }
            // The tokenizers package numbers new tokens in their order, whatever ids the files state.
            int id = id(token.content()) == ABSENT ? nextId++ : id(token.content());
            addedIds.put(token.content(), id);
            addedById.put((long) id, token.content());
            addedIdSet.set(id);
            last.put(token.content(), token);
            if (token.special()) {
                firstSpecial.putIfAbsent(token.content(), token);
                specialIds.set(id);
            }
        }
        specials = Set.copyOf(firstSpecial.keySet());
        idLimit = Math.max(vocabulary.idLimit(), nextId);

        // Special tokens come first, so that they win over others that normalize alike.
        List<AddedToken> sought = new ArrayList<>(firstSpecial.values());
        added.stream()
                .filter(token -> !token.content().isEmpty() && !isSpecial(token.content()))
                .forEach(sought::add);
        List<Target> raw = new ArrayList<>();
        List<Target> normalized = new ArrayList<>();
        for (AddedToken token : sought) {
            String content = token.content();
            String spelling = spelling(token, normalizer, source);
            // A token that is listed twice treats its neighbours as its last entry says.
            Target target = new Target(id(content), spelling, Objects.requireNonNull(last.get(content)));
            (token.normalized() ? normalized : raw).add(target);
            if (!isMadeBy(model, content)) {
                // Llama's normalizer makes the space before a token part of it, so decoding must give the space back.
                boolean takesSpace = !token.special() && spelling.equals("▁" + content);
                literals.put((long) target.id(), takesSpace ? spelling : content);
            }
        }
        inRawText = new AddedTokenFinder(raw);
        inNormalizedText = new AddedTokenFinder(normalized);
    }

    private boolean isMadeBy(SubwordModel model, String token) {
        int[] made = model.encode(token);
        return made.length == 3 && made[0] == id(token);
    }

    private static String spelling(AddedToken token, Normalizer normalizer, Field source) throws IOException {
        String spelling;
        try {
            spelling = token.normalized()
                    ? normalizer.normalize(Segment.whole(token.content())).text()
                    : token.content();
        } catch (IllegalArgumentException e) {
            throw source.refusal("%s cannot be normalized: %s".formatted(Field.quote(token.content()), e.getMessage()));
        }
        if (spelling.isEmpty() || spelling.length() > AddedToken.MAX_LENGTH) {
            throw source.refusal("%s has %d characters once it is normalized, and must have 1 to %d"
                    .formatted(Field.quote(token.content()), spelling.length(), AddedToken.MAX_LENGTH));
        }
        return spelling;
    }

    /** Returns {@link Vocab#ABSENT} if there is no such token. */
    public int id(String token) {
        return addedIds.getOrDefault(token, vocabulary.id(token));
    }

    public @Nullable String token(long id) {
        String added = addedById.get(id);
        return added == null ? vocabulary.token(id) : added;
    }

    /** Returns the text of an added token that the model never makes itself, and which so is not spelled in bytes. */
    public @Nullable String literal(long id) {
        return literals.get(id);
    }

    public boolean isSpecial(String token) {
        return specials.contains(token);
    }

    public boolean isSpecial(int id) {
        return specialIds.get(id);
    }

    public boolean isAdded(int id) {
        return addedIdSet.get(id);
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
