package dev.mezzo.text.internal.config;

import dev.mezzo.text.internal.model.SubwordModel;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;

/** What a folder's files say together. The table in {@code docs/tokenizers.md} lists the fields, and a test checks it. */
public final class TokenizerConfig {
    private final TokenizerFiles files;
    private final Field settings;
    private final TokenizerClass namedClass;

    /** The named class, unless that is made for another kind of vocabulary. */
    private final TokenizerClass builder;

    private final AddedTokenList addedTokens;

    public TokenizerConfig(Path fileOrFolder) throws IOException {
        files = TokenizerFiles.read(fileOrFolder);
        settings = files.settings();
        refuseWhatIsUnsupported();
        namedClass = TokenizerClass.of(files);
        builder = ClassParts.fit(namedClass, files) ? namedClass : TokenizerClass.GENERIC;
        if (files.onlyVocabulary() && builder == TokenizerClass.GENERIC) {
            throw files.tokenizer()
                    .refusal(
                            "does not suit the folder's tokenizer class, or lacks its special tokens; download it again, or"
                                    + " set tokenizer_class in tokenizer_config.json, or add the model's tokenizer.json");
        }
        addedTokens = new AddedTokenList(files, builder);
    }

    private void refuseWhatIsUnsupported() throws IOException {
        Field version = files.tokenizer().get("version");
        if (!version.textOr("1.0").equals("1.0")) {
            throw version.mismatch("'1.0'");
        }
        Field code = settings.get("auto_map");
        if (code.isList() || code.get("AutoTokenizer").isPresent()) {
            throw code.refusal("names a tokenizer in Python, which Mezzo cannot run; remove the field if"
                    + " tokenizer.json describes the whole tokenizer");
        }
        for (String name : List.of("fast_tokenizer_files", "init_inputs")) {
            if (settings.get(name).isPresent() && !settings.get(name).list().isEmpty()) {
                throw settings.get(name)
                        .refusal("is not supported; remove it if tokenizer.json describes the tokenizer");
            }
        }
    }

    /** Returns the content of {@code tokenizer.json}, with the parts that the tokenizer class replaces. */
    public Field parts() throws IOException {
        return new ClassParts(files, addedTokens.withRole("unk_token")).build(builder);
    }

    /** Returns the class's templates for one text and for a pair, as in "cls A sep B:1 sep:1", or none. */
    public List<String> templates() throws IOException {
        if (!files.onlyVocabulary() || !builder.templates().isEmpty()) {
            return builder.templates();
        }
        boolean bos = settings.get("add_bos_token").flagOr(false)
                && specialToken("bos").isPresent();
        boolean eos = settings.get("add_eos_token").flagOr(false)
                && specialToken("eos").isPresent();
        String single = (bos ? "bos " : "") + "A" + (eos ? " eos" : "");
        return List.of(single, single + (bos ? " bos:1" : "") + " B:1" + (eos ? " eos:1" : ""));
    }

    /** Whether the class's post-processor replaces that of {@code tokenizer.json}. */
    public boolean classSetsOffsets() throws IOException {
        return builder == TokenizerClass.GPT_NEOX || !templates().isEmpty();
    }

    /** Whether the class's post-processor leaves spaces out of the offsets. */
    public boolean classTrimsOffsets() throws IOException {
        return builder == TokenizerClass.MPNET
                || (builder == TokenizerClass.ROBERTA
                        && settings.get("trim_offsets").flagOr(true));
    }

    public boolean classAddsPrefixSpace() throws IOException {
        return builder == TokenizerClass.ROBERTA
                && settings.get("add_prefix_space").flagOr(false);
    }

    /** Returns the settings under which transformers, too, does without a class that does not fit the vocabulary. */
    public Map<String, Object> corrections() throws IOException {
        if (builder == namedClass) {
            return Map.of();
        }
        return Map.of(
                "tokenizer_class", "PreTrainedTokenizerFast",
                "padding_side", padsLeft() ? "left" : "right",
                "model_input_names",
                        givesTypeIds()
                                ? List.of("input_ids", "token_type_ids", "attention_mask")
                                : List.of("input_ids", "attention_mask"));
    }

    public List<AddedToken> addedTokens() throws IOException {
        return addedTokens.all();
    }

    /** Returns the token that has a role such as "pad". */
    public Optional<String> specialToken(String role) {
        return Optional.ofNullable(addedTokens.withRole(role + "_token"))
                .map(AddedToken::content)
                .filter(content -> !content.isEmpty());
    }

    /** Returns the special tokens by names such as "bos_token". */
    public Map<String, String> specialTokensByRole() {
        return addedTokens.contentsByRole();
    }

    public ChatSource chat() {
        return files.chat();
    }

    public String requireSpecialToken(String role) throws IOException {
        return specialToken(role)
                .orElseThrow(() -> settings.get(role + "_token").mismatch("a token"));
    }

    public boolean padsLeft() throws IOException {
        return isLeft("padding", namedClass.padsLeft());
    }

    public boolean truncatesLeft() throws IOException {
        return isLeft("truncation", false);
    }

    private boolean isLeft(String part, boolean byDefault) throws IOException {
        Field setting = settings.get(part + "_side");
        Field side = setting.isPresent() ? setting : files.tokenizer().get(part).get("direction");
        if (!side.isPresent()) {
            return byDefault;
        }
        return switch (side.text()) {
            case "left", "Left" -> true;
            case "right", "Right" -> false;
            default -> throw side.mismatch("left or right");
        };
    }

    /** Whether the model gets type ids. Without any config, they are those of {@code tokenizer.json}. */
    public boolean givesTypeIds() throws IOException {
        Field inputs = settings.get("model_input_names");
        if (!inputs.isPresent()) {
            return namedClass == TokenizerClass.BERT
                    || !(settings.isPresent() || files.modelConfig().isPresent());
        }
        for (Field input : inputs.list()) {
            if (input.text().equals("token_type_ids")) {
                return true;
            }
        }
        return false;
    }

    /** Whether a special token that a text spells out is encoded as ordinary text. */
    public boolean splitsSpecialTokens() throws IOException {
        return settings.get("split_special_tokens").flagOr(false);
    }

    /** Whether decoding removes the spaces before punctuation. */
    public boolean cleansUpSpaces() throws IOException {
        return settings.get("clean_up_tokenization_spaces").flagOr(false)
                && (!SubwordModel.type(files.tokenizer().get("model")).equals("BPE")
                        || settings.get("clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output")
                                .flagOr(false));
    }

    /** transformers writes 1e30 for no limit. */
    public OptionalInt maxLength() throws IOException {
        Field stated = settings.get(settings.get("model_max_length").isPresent() ? "model_max_length" : "max_len");
        if (stated.isPresent() && !(stated.number() >= 1)) {
            throw stated.mismatch("at least 1");
        }
        return stated.isPresent() && stated.number() < Integer.MAX_VALUE
                ? OptionalInt.of((int) stated.number())
                : OptionalInt.empty();
    }
}
