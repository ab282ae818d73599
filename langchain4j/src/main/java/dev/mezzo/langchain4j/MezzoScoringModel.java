package dev.mezzo.langchain4j;

import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.output.Response;
import dev.langchain4j.model.scoring.ScoringModel;
import dev.mezzo.models.Classifier;
import java.util.Comparator;
import java.util.List;

/** Scores how well texts match a query, as {@link Classifier#rerank(String, List)} does. Many threads may share it. */
public final class MezzoScoringModel implements ScoringModel {
    private final Classifier reranker;

    /** Takes a model that reads a query and a passage together, which is also called a cross-encoder. */
    public MezzoScoringModel(Classifier reranker) {
        this.reranker = reranker;
    }

    @Override
    public Response<List<Double>> scoreAll(List<TextSegment> segments, String query) {
        return Response.from(
                reranker.rerank(query, segments.stream().map(TextSegment::text).toList()).stream()
                        .sorted(Comparator.comparingInt(Classifier.Ranked::index))
                        .map(Classifier.Ranked::score)
                        .toList());
    }
}
