package dev.mezzo.langchain4j;

import dev.langchain4j.data.embedding.Embedding;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.embedding.request.EmbeddingInput;
import dev.langchain4j.model.embedding.request.EmbeddingParameter;
import dev.langchain4j.model.embedding.request.EmbeddingRequest;
import dev.langchain4j.model.embedding.request.EmbeddingRequestParameters;
import dev.langchain4j.model.embedding.response.EmbeddingResponse;
import dev.mezzo.models.Embedder;
import java.util.Comparator;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Embeds texts with an {@link Embedder}. A request's input type picks the prompt for queries or the one for documents, and a request without
 * one gets the folder's default prompt. Many threads may share it.
 */
public final class MezzoEmbeddingModel implements EmbeddingModel {
    private final Embedder embedder;
    private final String queryPrompt;
    private final String documentPrompt;

    /** Takes the prompts from the folder, by the names that sentence-transformers looks for. */
    public MezzoEmbeddingModel(Embedder embedder) {
        this(embedder, prompt(embedder, "query"), prompt(embedder, "document", "passage", "corpus"));
    }

    /** Takes prompts such as "query: " and "passage: ", for a folder that does not state them. */
    public MezzoEmbeddingModel(Embedder embedder, String queryPrompt, String documentPrompt) {
        this.embedder = embedder;
        this.queryPrompt = queryPrompt;
        this.documentPrompt = documentPrompt;
    }

    /** sentence-transformers saves an empty prompt under "document" beside a real one under another name. */
    private static String prompt(Embedder embedder, String... names) {
        Map<String, String> prompts = embedder.prompts();
        return Stream.of(names)
                .filter(prompts::containsKey)
                .map(name -> prompts.getOrDefault(name, ""))
                .min(Comparator.comparing(String::isEmpty))
                .orElse(embedder.defaultPrompt());
    }

    @Override
    public EmbeddingResponse doEmbed(EmbeddingRequest request) {
        String prompt = switch (request.inputType()) {
            case null -> embedder.defaultPrompt();
            case QUERY -> queryPrompt;
            case DOCUMENT -> documentPrompt;
        };
        float[][] vectors = embedder.embed(
                request.inputs().stream().map(EmbeddingInput::text).toList(), prompt);
        return EmbeddingResponse.builder()
                .embeddings(Stream.of(vectors).map(Embedding::from).toList())
                .build();
    }

    @Override
    public Set<EmbeddingParameter<?>> supportedParameters() {
        return Set.of(EmbeddingRequestParameters.INPUT_TYPE);
    }

    @Override
    public int dimension() {
        return embedder.width();
    }
}
