package dev.mezzo.text.internal.config;

import dev.mezzo.text.internal.model.Vocab;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Gathers the added tokens from all of a folder's files, in the order in which transformers numbers them. */
final class AddedTokenList {
    private static final List<String> STANDARD_ROLES =
            List.of("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token");

    private static final int MAX_EXTRA_IDS = 10_000;

    private final TokenizerFiles files;
    private final TokenizerClass type;

    /** The special tokens that have a role. A role without a token keeps its place in the order. */
    private final Map<String, @Nullable AddedToken> byRole = new LinkedHashMap<>();

    /** The special tokens that have none. */
    private final List<AddedToken> extras = new ArrayList<>();

    AddedTokenList(TokenizerFiles files, TokenizerClass type) throws IOException {
        this.files = files;
        this.type = type;
        STANDARD_ROLES.forEach(role -> byRole.put(role, null));
        String padding = files.tokenizer().get("padding").get("pad_token").textOr("");
        if (files.tokenizer().get("model").get("vocab").get(padding).isPresent()) {
            byRole.put("pad_token", AddedToken.of(padding, true));
        }
        type.defaultTokens().forEach((role, content) -> byRole.put(role, AddedToken.of(content, true)));
        readSpecialTokens(files.settings());
        readSpecialTokens(files.specialTokens());
        if (type == TokenizerClass.T5
                && extras.stream().noneMatch(token -> token.content().contains("<extra_id_"))) {
            Field count = files.settings().get("extra_ids");
            IntStream.range(0, count.isPresent() ? count.integer(MAX_EXTRA_IDS) : 100)
                    .forEach(i -> extras.add(AddedToken.of("<extra_id_" + i + ">", true)));
        }
    }

    private void readSpecialTokens(Field file) throws IOException {
        for (String name : file.namesOrNone()) {
            Field value = file.get(name);
            // Flags such as add_bos_token end alike.
            if (byRole.containsKey(name)
                    || (name.endsWith("_token")
                            && (value.isText() || value.get("content").isText()))) {
                assign(name, value);
            }
        }
        for (String name :
                List.of("extra_special_tokens", "additional_special_tokens", "model_specific_special_tokens")) {
            Field group = file.get(name);
            if (group.isList()) {
                for (Field token : group.list()) {
                    extras.add(AddedToken.read(token, true));
                }
            } else {
                for (String role : group.namesOrNone()) {
                    assign(role, group.get(role));
                }
            }
        }
    }

    private void assign(String role, Field token) throws IOException {
        byRole.put(role, token.isPresent() ? AddedToken.read(token, true).asSpecial() : null);
    }

    @Nullable
    AddedToken withRole(String role) {
        return byRole.get(role);
    }

    Map<String, String> contentsByRole() {
        Map<String, String> contents = new HashMap<>();
        byRole.forEach((role, token) -> {
            if (token != null) {
                contents.put(role, token.content());
            }
        });
        return Map.copyOf(contents);
    }

    /** A token may come twice, with other flags the second time. */
    List<AddedToken> all() throws IOException {
        List<AddedToken> inFile = new ArrayList<>();
        SortedMap<Integer, AddedToken> byId = new TreeMap<>();
        Set<String> named = contents(byRole.values());
        Set<String> extra = contents(extras);
        for (String content : files.addedTokens().namesOrNone()) {
            byId.put(
                    files.addedTokens().get(content).integer(Vocab.MAX_ID),
                    AddedToken.of(content, named.contains(content) || extra.contains(content)));
        }
        Field listed = files.tokenizer().get("added_tokens");
        for (Field entry : listed.isPresent() ? listed.list() : List.<Field>of()) {
            inFile.add(AddedToken.read(entry.object(), false));
            byId.put(entry.get("id").integer(Vocab.MAX_ID), inFile.getLast());
        }
        Field configured = files.settings().get("added_tokens_decoder");
        for (String id : configured.namesOrNone()) {
            if (!id.matches("\\d{1,9}")) {
                throw configured.refusal("has the key %s, which is not an id".formatted(Field.quote(id)));
            }
            byId.put(Integer.valueOf(id), AddedToken.read(configured.get(id).object(), false));
        }

        // The generic class adds to the file's tokens. Any other starts without them, so the config can rename one.
        List<AddedToken> tokens = new ArrayList<>(type == TokenizerClass.GENERIC ? inFile : List.of());
        Set<AddedToken> unchanged = new HashSet<>(tokens);
        for (AddedToken token : byId.values()) {
            if (!unchanged.contains(token)) {
                tokens.add(named.contains(token.content()) ? token.asSpecial() : token);
            }
        }
        Set<String> known = contents(tokens);
        List<@Nullable AddedToken> specials = new ArrayList<>(byRole.values());
        specials.addAll(extras);
        for (AddedToken token : specials) {
            if (token != null && !known.contains(token.content())) {
                tokens.add(token);
            }
            // Qwen's class adds each special token once more, without its flags.
            if (token != null && type == TokenizerClass.QWEN2) {
                tokens.add(AddedToken.of(token.content(), true));
            }
        }
        return tokens;
    }

    private static Set<String> contents(Collection<? extends @Nullable AddedToken> tokens) {
        Set<String> contents = new HashSet<>();
        for (AddedToken token : tokens) {
            if (token != null) {
                contents.add(token.content());
            }
        }
        return contents;
    }
}
