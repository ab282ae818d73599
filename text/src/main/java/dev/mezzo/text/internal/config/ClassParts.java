package dev.mezzo.text.internal.config;

import com.fasterxml.jackson.databind.node.TextNode;
import dev.mezzo.text.internal.model.SubwordModel;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Replaces the parts of a {@code tokenizer.json} with those that a tokenizer class builds from its settings. */
final class ClassParts {
    private static final String NFC = "{'type': 'NFC'}";
    private static final String DIGITS = "{'type': 'Digits', 'individual_digits': true}";
    private static final String BYTE_LEVEL = "{'type': 'ByteLevel'}";
    private static final String UNDO_MARKERS =
            "{'type': 'Replace', 'pattern': {'String': '▁'}, 'content': ' '}, {'type': 'ByteFallback'}, {'type': 'Fuse'}";

    private static final String SPACES = "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+";
    private static final String QWEN_WORDS =
            "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|"
                    + SPACES;
    private static final String CLIP_WORDS =
            "<\\|startoftext\\|>|<\\|endoftext\\|>|'s|'t|'re|'ve|'m|'ll|'d|[\\p{L}]+|[\\p{N}]|[^\\s\\p{L}\\p{N}]+";
    private static final String MISTRAL_WORDS =
            "%1$s%2$s*%3$s+|%1$s%2$s+%3$s*|\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|%4$s"
                    .formatted(
                            "[^\\r\\n\\p{L}\\p{N}]?",
                            "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]",
                            "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]",
                            SPACES);
    private static final Set<String> MISTRAL_TYPES = Set.of("ministral", "mistral", "mistral3", "pixtral", "voxtral");

    private final TokenizerFiles files;
    private final Field file;
    private final Field settings;
    private final String unknownToken;

    ClassParts(TokenizerFiles files, @Nullable AddedToken unknown) {
        this.files = files;
        this.file = files.tokenizer();
        this.settings = files.settings();
        this.unknownToken = unknown == null ? "null" : quoted(unknown.content());
    }

    /**
     * Whether a class is made for the file's kind of vocabulary. DeepSeek V3 names Llama's class for a byte-level
     * vocabulary, and transformers then drops every space.
     */
    static boolean fit(TokenizerClass type, TokenizerFiles files) throws IOException {
        Field file = files.tokenizer();
        Field model = file.get("model").object();
        boolean bpe = SubwordModel.type(model).equals("BPE");
        boolean byteLevel = false;
        for (Field step : file.get("pre_tokenizer").steps("pretokenizers")) {
            byteLevel |= step.type().equals("ByteLevel");
        }
        return switch (type) {
            case GENERIC -> true;
            case BERT, DISTILBERT, MPNET ->
                SubwordModel.type(model).equals("WordPiece")
                        && model.get("continuing_subword_prefix").textOr("##").equals("##")
                        && hasDefaultTokens(type, files);
            case GPT2, ROBERTA, GPT_NEOX, QWEN2, COHERE, CLIP -> bpe && byteLevel;
            case XLM_ROBERTA, T5 ->
                SubwordModel.type(model).equals("Unigram")
                        && !model.get("byte_fallback").flagOr(false);
            case LLAMA, CODE_LLAMA, GEMMA ->
                bpe && !byteLevel && model.get("vocab").get("▁").isPresent();
        };
    }

    /** Whether the vocabulary has the tokens that a WordPiece class puts into rows, where the folder names no others. */
    private static boolean hasDefaultTokens(TokenizerClass type, TokenizerFiles files) {
        Field vocab = files.tokenizer().get("model").get("vocab");
        return Stream.of("unk_token", "cls_token", "sep_token")
                .allMatch(role -> files.settings().get(role).isPresent()
                        || files.specialTokens().get(role).isPresent()
                        || vocab.get(type.defaultTokens().getOrDefault(role, ""))
                                .isPresent());
    }

    /** Returns the content of {@code tokenizer.json} as the class would save it. */
    Field build(TokenizerClass type) throws IOException {
        return switch (type) {
            case GENERIC -> generic();
            case BERT, DISTILBERT, MPNET -> wordPiece();
            case GPT2, ROBERTA -> byteLevel("null", byteLevelStep(true));
            case GPT_NEOX -> byteLevel(NFC, byteLevelStep(true));
            case QWEN2 -> byteLevel(NFC, split(QWEN_WORDS, "Isolated", false), byteLevelStep(false));
            case COHERE -> byteLevel(NFC, DIGITS, byteLevelStep(true));
            case CLIP -> clip();
            case LLAMA ->
                llama(settings.get("legacy").flagOr(false) ? "always" : "first", "null", addsPrefixSpace(true));
            case CODE_LLAMA -> llama("first", unknownToken, true);
            case GEMMA -> gemma();
            case XLM_ROBERTA -> unigram(addsPrefixSpace(true));
            case T5 -> unigram(true);
        };
    }

    private Field generic() throws IOException {
        if (settings.get("fix_mistral_regex").flagOr(false)
                && MISTRAL_TYPES.contains(files.modelConfig().get("model_type").textOr(""))
                && !splittingRules(file).isEmpty()) {
            return file.with(
                    "pre_tokenizer",
                    sequence(
                            "pretokenizers",
                            split(MISTRAL_WORDS, "Isolated", false),
                            "{'type': 'ByteLevel', 'add_prefix_space': false, 'use_regex': false}"));
        }
        return file;
    }

    private Field wordPiece() throws IOException {
        boolean lowercase = settings.get("do_lower_case").flagOr(true);
        String normalizer =
                "{'type': 'BertNormalizer', 'clean_text': true, 'handle_chinese_chars': %s, 'strip_accents': %s, 'lowercase': %s}"
                        .formatted(
                                settings.get("tokenize_chinese_chars").flagOr(true),
                                settings.get("strip_accents").flagOr(lowercase),
                                lowercase);
        Field model = file.get("model")
                .with("unk_token", unknownToken)
                .with("continuing_subword_prefix", "'##'")
                .with("max_input_chars_per_word", "100");
        return file.with("model", model)
                .with("normalizer", normalizer)
                .with("pre_tokenizer", "{'type': 'BertPreTokenizer'}")
                .with("decoder", "{'type': 'WordPiece', 'prefix': '##', 'cleanup': true}");
    }

    /**
     * A file keeps rules of its own for splitting words, since the model was trained with them. SmolLM, StarCoder and
     * OLMo name GPT-2's class, and transformers then drops their rules.
     */
    private Field byteLevel(String normalizer, String... preTokenizers) throws IOException {
        Field built = bpe("null", false)
                .with("normalizer", normalizer)
                .with("pre_tokenizer", sequence("pretokenizers", preTokenizers));
        List<String> ownRules = splittingRules(file);
        return (ownRules.isEmpty() || ownRules.equals(splittingRules(built)) ? built : file)
                .with("decoder", BYTE_LEVEL);
    }

    private static List<String> splittingRules(Field tokenizer) throws IOException {
        List<String> rules = new ArrayList<>();
        for (Field step : tokenizer.get("pre_tokenizer").steps("pretokenizers")) {
            if (!step.type().equals("ByteLevel")) {
                rules.add(step.get("pattern").get("Regex").textOr(step.type()));
            }
        }
        return rules;
    }

    private Field clip() throws IOException {
        Field built = byteLevel(
                sequence(
                        "normalizers",
                        NFC,
                        "{'type': 'Replace', 'pattern': {'Regex': '\\\\s+'}, 'content': ' '}",
                        "{'type': 'Lowercase'}"),
                split(CLIP_WORDS, "Removed", true),
                "{'type': 'ByteLevel', 'add_prefix_space': false}");
        return built.with(
                        "model",
                        built.get("model").with("unk_token", unknownToken).with("end_of_word_suffix", "'</w>'"))
                .with(
                        "decoder",
                        sequence(
                                "decoders",
                                BYTE_LEVEL,
                                "{'type': 'Replace', 'pattern': {'String': '</w>'}, 'content': ' '}",
                                "{'type': 'Strip', 'content': ' ', 'start': 64, 'stop': 64}"));
    }

    private Field llama(String prependScheme, String unknown, boolean stripsFirstSpace) throws IOException {
        String strip = "{'type': 'Strip', 'content': ' ', 'start': %d, 'stop': 0}".formatted(stripsFirstSpace ? 1 : 0);
        return bpe(unknown, true)
                .with("normalizer", "null")
                .with(
                        "pre_tokenizer",
                        "{'type': 'Metaspace', 'replacement': '▁', 'prepend_scheme': '%s', 'split': false}"
                                .formatted(addsPrefixSpace(true) ? prependScheme : "never"))
                .with("decoder", sequence("decoders", UNDO_MARKERS, strip));
    }

    private Field gemma() throws IOException {
        return bpe(unknownToken, true)
                .with("normalizer", "{'type': 'Replace', 'pattern': {'String': ' '}, 'content': '▁'}")
                .with("pre_tokenizer", "null")
                .with("decoder", sequence("decoders", UNDO_MARKERS));
    }

    private Field unigram(boolean addsPrefixSpace) throws IOException {
        String spaces = "{'type': 'Metaspace', 'replacement': '▁', 'add_prefix_space': %s}".formatted(addsPrefixSpace);
        Field built = file.with("pre_tokenizer", sequence("pretokenizers", "{'type': 'WhitespaceSplit'}", spaces))
                .with("decoder", spaces);
        for (Field step : file.get("normalizer").steps("normalizers")) {
            if (step.type().equals("Precompiled")) {
                return built.with("normalizer", step);
            }
        }
        return built.with("normalizer", "null");
    }

    private Field bpe(String unknown, boolean byteFallback) throws IOException {
        Field model = file.get("model")
                .with("unk_token", unknown)
                .with("byte_fallback", String.valueOf(byteFallback))
                .with("fuse_unk", String.valueOf(byteFallback));
        for (String unset : List.of("dropout", "ignore_merges", "continuing_subword_prefix", "end_of_word_suffix")) {
            model = model.with(unset, "null");
        }
        return file.with("model", model);
    }

    private boolean addsPrefixSpace(boolean byDefault) throws IOException {
        return settings.get("add_prefix_space").flagOr(byDefault);
    }

    private String byteLevelStep(boolean splitsWords) throws IOException {
        return "{'type': 'ByteLevel', 'add_prefix_space': %s, 'use_regex': %s}"
                .formatted(addsPrefixSpace(false), splitsWords);
    }

    private static String split(String regex, String behavior, boolean invert) {
        return "{'type': 'Split', 'pattern': {'Regex': %s}, 'behavior': '%s', 'invert': %s}"
                .formatted(quoted(regex), behavior, invert);
    }

    private static String sequence(String listName, String... steps) {
        return "{'type': 'Sequence', '%s': [%s]}".formatted(listName, String.join(", ", steps));
    }

    private static String quoted(String text) {
        return TextNode.valueOf(text).toString();
    }
}
