package dev.mezzo.text.internal.config;

import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The tokenizer classes of transformers 5. Each takes only the vocabulary and the post-processor from {@code
 * tokenizer.json}, and builds the other parts from its settings, as {@link ClassParts} does.
 */
enum TokenizerClass {
    /** Takes every part from {@code tokenizer.json}. Its model types do so whichever class their folder names. */
    GENERIC("TokenizersBackend PreTrainedTokenizer PythonBackend BloomTokenizer", """
            arctic chameleon chatlm cohere_asr deepseek_ocr deepseek_ocr2 deepseek_v2 deepseek_v3 deepseek_v4 deepseek_vl
            deepseek_vl_hybrid deepseek_vl_v2 flex_olmo fuyu glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe glm_image glmasr got_ocr2
            granite granitemoe granitemoehybrid granitemoeshared h2ovl_chat hyperclovax_vlm internlm2 internvl_chat jamba janus
            llava llava_next minicpmv minicpmv4_6 minimax_m2 ministral ministral3 mistral mistral3 mixtral modernbert molmo
            molmo2 nemotron nvfp4 olmo2 olmo3 olmo_hybrid opencua openvla phi3 phi3_v phimoe pixtral step3_vl step3p5 vipllava voxtral
            voxtral_realtime""", ""),
    BERT(
            "BertTokenizer ConvBertTokenizer ElectraTokenizer LayoutLMTokenizer LxmertTokenizer MobileBertTokenizer SqueezeBertTokenizer",
            "bert convbert distilbert electra ernie megatron-bert mobilebert nomic_bert squeezebert",
            "unk=[UNK] sep=[SEP] pad=[PAD] cls=[CLS] mask=[MASK]"),
    DISTILBERT("DistilBertTokenizer", "", "unk=[UNK] sep=[SEP] pad=[PAD] cls=[CLS] mask=[MASK]"),
    MPNET("MPNetTokenizer", "mpnet", "bos=<s> eos=</s> unk=[UNK] sep=</s> pad=<pad> cls=<s> mask=<mask>"),
    GPT2(
            "GPT2Tokenizer CodeGenTokenizer",
            "codegen dbrx gpt2 gpt_bigcode gpt_neo gptj jais2 opt phi starcoder2",
            "bos=<|endoftext|> eos=<|endoftext|> unk=<|endoftext|>"),
    ROBERTA(
            "RobertaTokenizer BartTokenizer LEDTokenizer LongformerTokenizer MvpTokenizer",
            "bart data2vec-text led longformer roberta roberta-prelayernorm",
            "bos=<s> eos=</s> unk=<unk> sep=</s> pad=<pad> cls=<s> mask=<mask>"),
    GPT_NEOX(
            "GPTNeoXTokenizer",
            "falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv stablelm xlstm",
            "bos=<|endoftext|> eos=<|endoftext|> unk=<|endoftext|> pad=<|padding|>"),
    QWEN2(
            "Qwen2Tokenizer Qwen3_5Tokenizer",
            "qwen2 qwen2_5_vl qwen2_moe qwen2_vl qwen3 qwen3_5 qwen3_5_moe qwen3_moe qwen3_next qwen3_vl qwen3_vl_moe",
            "eos=<|endoftext|> unk=<|endoftext|> pad=<|endoftext|>"),
    COHERE(
            "CohereTokenizer",
            "cohere cohere2",
            "bos=<BOS_TOKEN> eos=<|END_OF_TURN_TOKEN|> unk=<UNK> sep=<SEP> pad=<PAD> cls=<CLS> mask=<MASK_TOKEN>"),
    CLIP("CLIPTokenizer", "clip", "bos=<|startoftext|> eos=<|endoftext|> unk=<|endoftext|> pad=<|endoftext|>"),
    LLAMA("LlamaTokenizer Phi3Tokenizer", "", "bos=<s> eos=</s> unk=<unk>"),
    CODE_LLAMA(
            "CodeLlamaTokenizer",
            "",
            "bos=<s> eos=</s> unk=<unk> prefix=▁<PRE> middle=▁<MID> suffix=▁<SUF> eot=▁<EOT> fill=<FILL_ME>"),
    GEMMA(
            "GemmaTokenizer",
            "gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma t5gemma",
            "bos=<bos> eos=<eos> unk=<unk> pad=<pad> mask=<mask>"),
    XLM_ROBERTA(
            "XLMRobertaTokenizer",
            "xlm-roberta xmod",
            "bos=<s> eos=</s> unk=<unk> sep=</s> pad=<pad> cls=<s> mask=<mask>"),
    T5("T5Tokenizer", "mt5 switch_transformers t5", "eos=</s> unk=<unk> pad=<pad>");

    private final String names;
    private final String modelTypes;
    private final String defaultTokens;

    /** Each argument is a list of words. */
    TokenizerClass(String names, String modelTypes, String defaultTokens) {
        this.names = names;
        this.modelTypes = modelTypes;
        this.defaultTokens = defaultTokens;
    }

    /** Returns the class that {@code AutoTokenizer} picks. */
    static TokenizerClass of(TokenizerFiles files) throws IOException {
        String modelType = files.modelConfig().get("model_type").textOr("");
        Optional<TokenizerClass> implied = Stream.of(values())
                .filter(type -> words(type.modelTypes).contains(modelType))
                .findFirst();
        Field named = files.settings().get("tokenizer_class");
        if (named.isPresent()) {
            // transformers knows that many folders of these model types name the wrong class.
            boolean overruled = implied.equals(Optional.of(GENERIC)) || modelType.equals("qwen2");
            return overruled ? implied.orElseThrow() : named(named);
        }
        Field namedByModel = files.modelConfig().get("tokenizer_class");
        if (namedByModel.isPresent()) {
            return named(namedByModel);
        }
        // A vocabulary without any config is read as that of the model which brought in its format.
        if (files.onlyVocabulary() && modelType.isEmpty()) {
            return files.tokenizer().get("model").get("merges").isPresent() ? GPT2 : BERT;
        }
        return implied.orElse(GENERIC);
    }

    private static TokenizerClass named(Field field) throws IOException {
        String name = field.text().replaceFirst("Fast$", "");
        for (TokenizerClass type : values()) {
            if (words(type.names).contains(name)) {
                return type;
            }
        }
        throw field.refusal("%s is not supported; Mezzo has %s"
                .formatted(
                        Field.quote(field.text()),
                        Stream.of(values())
                                .map(type -> words(type.names).getFirst())
                                .collect(Collectors.joining(", "))));
    }

    /** Returns the special tokens that apply unless the folder names others, by roles such as "pad_token". */
    Map<String, String> defaultTokens() {
        Map<String, String> byRole = new LinkedHashMap<>();
        for (String word : words(defaultTokens)) {
            String[] roleAndToken = word.split("=", 2);
            byRole.put(roleAndToken[0] + "_token", roleAndToken[1]);
        }
        return byRole;
    }

    boolean padsLeft() {
        return this == LLAMA || this == CODE_LLAMA || this == GEMMA || this == COHERE;
    }

    /**
     * Returns the templates for one text and for a pair, or none if those of {@code tokenizer.json} apply. A word is a
     * text, A or B, or the role of a special token, and may end in a type id.
     */
    List<String> templates() {
        return switch (this) {
            case BERT, DISTILBERT -> List.of("cls A sep", "cls A sep B:1 sep:1");
            case MPNET -> List.of("cls A sep", "cls A sep sep B:1 sep:1");
            case ROBERTA -> List.of("cls A sep", "cls A sep sep B sep");
            case T5 -> List.of("A eos", "A eos B eos");
            case CLIP, XLM_ROBERTA -> List.of("bos A eos", "bos A eos eos B eos");
            case CODE_LLAMA -> List.of("bos A", "bos A bos:1 B:1");
            default -> List.of();
        };
    }

    private static List<String> words(String list) {
        return list.isEmpty() ? List.of() : List.of(list.split("\\s+"));
    }
}
