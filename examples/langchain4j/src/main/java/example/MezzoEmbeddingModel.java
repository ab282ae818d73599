package example;

import dev.langchain4j.data.embedding.Embedding;
import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.output.Response;
import dev.mezzo.models.Embedder;
import java.util.List;
import java.util.stream.Stream;

/** Lets LangChain4j embed texts with a model that runs in this JVM. Many threads may share it. */
public record MezzoEmbeddingModel(Embedder embedder) implements EmbeddingModel {
    @Override
    public Response<List<Embedding>> embedAll(List<TextSegment> segments) {
        float[][] vectors = embedder.embed(segments.stream().map(TextSegment::text).toList());
        return Response.from(Stream.of(vectors).map(Embedding::from).toList());
    }

    @Override
    public int dimension() {
        return embedder.width();
    }
}
