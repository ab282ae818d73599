package dev.mezzo.models.internal.folder;

import com.fasterxml.jackson.databind.JsonNode;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The fields that transformers 5, sentence-transformers 6 and PEFT read in a model's folder, apart from the tokenizer's, and
 * what Mezzo does with each. A field that is null or empty counts as absent.
 */
public final class FolderFields {
    /** What Mezzo does with a field. */
    public enum Handling {
        /** The code that it concerns reads it. */
        APPLIED,
        /** It changes no result that Mezzo gives. */
        HARMLESS,
        /** It would change the results, unless it has its neutral value. */
        REFUSED
    }

    /** One field of the table. */
    public record Entry(Handling handling, @Nullable String neutral) {}

    /**
     * A line in brackets starts a file, or the part of config.json that is particular to some model types. A name with
     * dots is a field inside others, and NAME=VALUE gives a neutral value. A field that is not listed is harmless, unless
     * a * beside it is refused.
     */
    private static final String TABLE = """
            [config.json]
            APPLIED model_type architectures id2label num_labels _num_labels problem_type initializer_range
              vocab_size hidden_size num_attention_heads num_hidden_layers max_position_embeddings pad_token_id
              quantization_config
            HARMLESS transformers_version _name_or_path dtype torch_dtype label2id use_cache return_dict
              output_hidden_states output_attentions chunk_size_feed_forward attn_implementation gradient_checkpointing
              task_specific_params auto_map.AutoTokenizer
            REFUSED auto_map.* per_layer_config pruned_heads is_encoder_decoder=false transformers_weights=model.safetensors

            [bert roberta xlm-roberta]
            APPLIED intermediate_size type_vocab_size hidden_act layer_norm_eps hidden_dropout_prob
              attention_probs_dropout_prob classifier_dropout
            HARMLESS tie_word_embeddings
            REFUSED position_embedding_type=absolute is_decoder=false add_cross_attention=false is_causal=false

            [mpnet]
            APPLIED intermediate_size hidden_act layer_norm_eps hidden_dropout_prob attention_probs_dropout_prob
            HARMLESS tie_word_embeddings
            REFUSED relative_attention_num_buckets=32

            [modernbert]
            APPLIED intermediate_size hidden_activation norm_eps norm_bias attention_bias mlp_bias embedding_dropout
              attention_dropout mlp_dropout global_attn_every_n_layers local_attention layer_types
              global_rope_theta local_rope_theta rope_scaling rope_parameters
              classifier_pooling classifier_activation classifier_bias classifier_dropout
            HARMLESS tie_word_embeddings decoder_bias initializer_cutoff_factor deterministic_flash_attn sparse_prediction
              sparse_pred_ignore_index reference_compile repad_logits_with_grad cls_token_id sep_token_id
            REFUSED partial_rotary_factor=1 is_causal=false

            [distilbert]
            APPLIED dim n_heads n_layers hidden_dim activation dropout attention_dropout seq_classif_dropout
            HARMLESS tie_word_embeddings sinusoidal_pos_embds qa_dropout
            REFUSED is_causal=false

            [gpt2]
            APPLIED n_embd n_head n_layer n_positions n_inner activation_function layer_norm_epsilon scale_attn_weights
              scale_attn_by_inverse_layer_idx embd_pdrop attn_pdrop resid_pdrop tie_word_embeddings
            HARMLESS n_ctx reorder_and_upcast_attn summary_type summary_use_proj summary_activation summary_proj_to_labels
              summary_first_dropout
            REFUSED add_cross_attention=false is_causal=true

            [gpt2 llama mistral qwen2 qwen3 gemma3_text]
            APPLIED classifier_dropout hidden_dropout

            [gemma3_text]
            APPLIED intermediate_size num_key_value_heads head_dim hidden_activation rms_norm_eps attention_bias
              attention_dropout query_pre_attn_scalar tie_word_embeddings use_bidirectional_attention
              sliding_window sliding_window_pattern layer_types rope_theta rope_local_base_freq rope_scaling rope_parameters
            HARMLESS cache_implementation _sliding_window_pattern
            REFUSED final_logit_softcapping attn_logit_softcapping partial_rotary_factor=1

            [mistral]
            APPLIED sliding_window
            REFUSED layer_types

            [llama mistral qwen2 qwen3]
            APPLIED intermediate_size num_key_value_heads head_dim hidden_act rms_norm_eps attention_dropout
              tie_word_embeddings rope_theta rope_scaling rope_parameters original_max_position_embeddings
            REFUSED partial_rotary_factor=1 is_causal=true

            [llama]
            APPLIED attention_bias mlp_bias
            HARMLESS pretraining_tp

            [qwen2 qwen3]
            APPLIED use_sliding_window sliding_window max_window_layers layer_types

            [qwen3]
            APPLIED attention_bias

            [rope_parameters]
            APPLIED rope_type type rope_theta factor original_max_position_embeddings low_freq_factor high_freq_factor
              attention_factor beta_fast beta_slow mscale mscale_all_dim truncate
            REFUSED partial_rotary_factor=1 short_factor long_factor full_attention sliding_attention

            [generation_config.json]
            APPLIED do_sample temperature top_k top_p min_p repetition_penalty no_repeat_ngram_size bad_words_ids
              suppress_tokens begin_suppress_tokens min_length min_new_tokens bos_token_id eos_token_id stop_strings
            HARMLESS max_length max_new_tokens max_time num_return_sequences pad_token_id decoder_start_token_id
              early_stopping length_penalty diversity_penalty num_beam_groups low_memory
              use_cache cache_implementation cache_config max_cache_len prefill_chunk_size
              compile_config disable_compile continuous_batching_config renormalize_logits remove_invalid_values
              output_attentions output_hidden_states output_scores output_logits return_dict_in_generate
              use_mtp speculation_type is_assistant num_assistant_tokens num_assistant_tokens_schedule
              assistant_confidence_threshold assistant_early_exit assistant_lookbehind assistant_ensemble_weight
              target_lookbehind prompt_lookup_num_tokens max_matching_ngram_size
              transformers_version _from_model_config _commit_hash
            REFUSED num_beams=1 typical_p=1 epsilon_cutoff=0 eta_cutoff=0 top_h penalty_alpha=0 guidance_scale=1
              encoder_repetition_penalty=1 encoder_no_repeat_ngram_size=0 exponential_decay_length_penalty
              forced_bos_token_id forced_eos_token_id force_words_ids constraints sequence_bias
              token_healing=false dola_layers watermarking_config

            [modules.json]
            APPLIED type path
            HARMLESS idx name kwargs

            [config_sentence_transformers.json]
            APPLIED prompts default_prompt_name truncate_dim
            HARMLESS __version__ requirements similarity_fn_name
            REFUSED model_type=SentenceTransformer

            [sentence_bert_config.json]
            APPLIED max_seq_length do_lower_case processing_kwargs.text.max_length processor_kwargs.model_max_length
              tokenizer_args.model_max_length
            HARMLESS backend unpad_inputs query_length document_length
              processing_kwargs.text.padding processing_kwargs.text.pad_to_multiple_of processing_kwargs.chat_template
              processor_kwargs.padding_side processor_kwargs.trust_remote_code
              tokenizer_args.padding_side tokenizer_args.trust_remote_code
              model_kwargs.dtype model_kwargs.torch_dtype model_kwargs.attn_implementation model_kwargs.trust_remote_code
              model_args.dtype model_args.torch_dtype model_args.attn_implementation model_args.trust_remote_code
              config_kwargs.trust_remote_code config_args.trust_remote_code
            REFUSED * transformer_task=feature-extraction module_output_name=token_embeddings query_expansion
              tokenizer_name_or_path modality_config.* modality_config.message modality_config.text.method=forward
              modality_config.text.method_output_name=last_hidden_state
              processing_kwargs.* processing_kwargs.text.* processing_kwargs.text.truncation=true
              processor_kwargs.* tokenizer_args.* model_kwargs.* model_args.* config_kwargs.* config_args.*

            [Pooling]
            APPLIED pooling_mode include_prompt pooling_mode_cls_token pooling_mode_max_tokens pooling_mode_mean_tokens
              pooling_mode_mean_sqrt_len_tokens pooling_mode_weightedmean_tokens pooling_mode_lasttoken
            HARMLESS embedding_dimension word_embedding_dimension
            REFUSED *

            [Dense]
            APPLIED in_features out_features bias activation_function
            REFUSED use_residual=false init_weight init_bias

            [Dense Normalize]
            REFUSED module_input_name=sentence_embedding module_output_name=sentence_embedding

            [adapter_config.json]
            APPLIED peft_type r lora_alpha use_rslora rank_pattern alpha_pattern lora_dropout init_lora_weights
            HARMLESS target_modules exclude_modules layers_to_transform layers_pattern modules_to_save bias fan_in_fan_out
              task_type base_model_name_or_path revision auto_mapping inference_mode peft_version runtime_config
              megatron_core qalora_group_size eva_config ensure_weight_tying
            REFUSED *=false use_dora=false lora_bias=false use_qalora=false loftq_config corda_config megatron_config
              layer_replication trainable_token_indices target_parameters alora_invocation_tokens arrow_config

            [Dropout]
            APPLIED dropout
            """;

    private static final Map<String, Map<String, Entry>> SECTIONS = parse();

    private FolderFields() {}

    private static Map<String, Map<String, Entry>> parse() {
        Map<String, Map<String, Entry>> sections = new LinkedHashMap<>();
        for (String paragraph : TABLE.split("\n\n", -1)) {
            int end = paragraph.indexOf(']');
            Map<String, Entry> entries = new LinkedHashMap<>();
            Handling handling = Handling.APPLIED;
            for (String word : paragraph.substring(end + 1).strip().split("\\s+", -1)) {
                String[] parts = word.split("=", 2);
                if (word.matches("[A-Z]+")) {
                    handling = Handling.valueOf(word);
                } else {
                    entries.put(parts[0], new Entry(handling, parts.length > 1 ? parts[1] : null));
                }
            }
            for (String name : paragraph.substring(1, end).split(" ", -1)) {
                sections.computeIfAbsent(name, _ -> new LinkedHashMap<>()).putAll(entries);
            }
        }
        return sections;
    }

    /** Returns the fields of each section, by their paths. */
    public static Map<String, Map<String, Entry>> sections() {
        return Collections.unmodifiableMap(SECTIONS);
    }

    /** Refuses, by its name, the first field of a config that a section refuses. Otherwise it returns the config. */
    public static Config check(String section, Config config) throws IOException {
        check(SECTIONS.getOrDefault(section, Map.of()), config.root(), "");
        return config;
    }

    private static void check(Map<String, Entry> entries, Field object, String prefix) throws IOException {
        for (String name : object.isPresent() ? object.names() : java.util.List.<String>of()) {
            Field field = object.get(name);
            String path = prefix + name;
            if (field.isPresent() && entries.keySet().stream().anyMatch(key -> key.startsWith(path + "."))) {
                check(entries, field, path + ".");
                continue;
            }
            Entry entry = entries.getOrDefault(path, entries.get(prefix + "*"));
            if (field.isPresent() && entry != null && entry.handling == Handling.REFUSED) {
                requireNeutral(field, entry.neutral);
            }
        }
    }

    private static void requireNeutral(Field field, @Nullable String neutral) throws IOException {
        JsonNode value = field.copy();
        // Python may write 1 as 1.0.
        String text = value.isNumber() ? value.asText().replaceFirst("\\.0$", "") : value.asText();
        if (value.isContainerNode() ? value.isEmpty() : text.equals(neutral)) {
            return;
        }
        throw field.refusal("%s is not supported%s; use a model without it, or remove it and accept other results"
                .formatted(
                        value.isContainerNode() ? "this field" : value.isTextual() ? Field.quote(text) : text,
                        neutral == null ? "" : ", only " + neutral));
    }
}
