package dev.mezzo.langchain4j;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.data.message.ImageContent;
import dev.langchain4j.data.message.SystemMessage;
import dev.langchain4j.data.message.UserMessage;
import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.exception.UnsupportedFeatureException;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ResponseFormat;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.chat.response.PartialResponse;
import dev.langchain4j.model.chat.response.PartialResponseContext;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.embedding.request.EmbeddingInputType;
import dev.langchain4j.model.embedding.request.EmbeddingRequest;
import dev.langchain4j.model.output.FinishReason;
import dev.langchain4j.model.output.TokenUsage;
import dev.mezzo.models.Chat;
import dev.mezzo.models.Classifier;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Embedder;
import dev.mezzo.models.Sampling;
import dev.mezzo.tensor.Generator;
import dev.mezzo.text.Message;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class LangChain4jTest {
    private static final Path MODELS = Path.of("../models/src/test/resources");
    private static final List<String> TEXTS = List.of("a longer text comes first", "tensor", "the loss falls");
    private static final List<TextSegment> SEGMENTS =
            TEXTS.stream().map(TextSegment::from).toList();

    private static float[] vector(EmbeddingModel model, EmbeddingInputType type) {
        return model.embed(EmbeddingRequest.builder()
                        .input("tensor")
                        .inputType(type)
                        .build())
                .embeddings()
                .getFirst()
                .vector();
    }

    @Test
    void queriesAndDocumentsGetTheirPrompts() throws IOException {
        Embedder embedder = Embedder.load(MODELS.resolve("transformers/sentences"));
        List<String> text = List.of("tensor");
        EmbeddingModel model = new MezzoEmbeddingModel(embedder);
        assertThat(vector(model, EmbeddingInputType.QUERY))
                .isEqualTo(embedder.embed(text, "ask. ")[0])
                .hasSize(model.dimension());
        assertThat(vector(model, EmbeddingInputType.DOCUMENT))
                .isEqualTo(embedder.embed(text, "")[0])
                .isNotEqualTo(vector(model, EmbeddingInputType.QUERY));
        assertThat(vector(new MezzoEmbeddingModel(embedder, "a ", "the "), EmbeddingInputType.DOCUMENT))
                .isEqualTo(embedder.embed(text, "the ")[0]);
        assertThat(model.embedAll(SEGMENTS).content().stream().map(embedding -> embedding.vector()))
                .containsExactly(embedder.embed(TEXTS));
        assertThat(model.embed("tensor").content().vector()).isEqualTo(embedder.embed("tensor"));
    }

    @Test
    void scoresComeInTheOrderOfTheSegments() throws IOException {
        Classifier reranker =
                Classifier.forLabels(MODELS.resolve("transformers/bert"), List.of("no", "yes"), Generator.seeded(0));
        List<Double> scores =
                new MezzoScoringModel(reranker).scoreAll(SEGMENTS, "a tensor").content();
        assertThat(scores).hasSize(3).doesNotHaveDuplicates();
        reranker.rerank("a tensor", TEXTS)
                .forEach(ranked -> assertThat(scores.get(ranked.index())).isEqualTo(ranked.score()));
    }

    private static ChatRequest.Builder request() {
        return ChatRequest.builder()
                .messages(
                        SystemMessage.from("be short"),
                        UserMessage.from("a tensor"),
                        AiMessage.from("a name"),
                        UserMessage.from("each layer"));
    }

    private static class Recorder implements StreamingChatResponseHandler {
        final List<String> pieces = new ArrayList<>();
        final CompletableFuture<ChatResponse> end = new CompletableFuture<>();

        @Override
        public void onPartialResponse(String piece) {
            pieces.add(piece);
        }

        @Override
        public void onCompleteResponse(ChatResponse response) {
            end.complete(response);
        }

        @Override
        public void onError(Throwable failure) {
            end.completeExceptionally(failure);
        }
    }

    @Test
    void aReplyIsThatOfAChatWithTheRequestsSettingsOnAnyNumberOfThreads() throws IOException {
        Decoder decoder = Decoder.load(MODELS.resolve("chat"));
        try (Chat chat = decoder.chat();
                var model = new MezzoChatModel(decoder, Sampling.seeded(3).withStopTokens(), 50)) {
            String expected = chat.reply(
                            List.of(
                                    Message.system("be short"),
                                    Message.user("a tensor"),
                                    Message.assistant("a name"),
                                    Message.user("each layer")),
                            9,
                            Sampling.seeded(3)
                                    .withStopTokens()
                                    .withTemperature(0.7)
                                    .withTopK(20)
                                    .withTopP(0.9)
                                    .withPresencePenalty(1)
                                    .withFrequencyPenalty(0.5),
                            _ -> {})
                    .text();
            ChatRequest.Builder request = request()
                    .maxOutputTokens(9)
                    .temperature(0.7)
                    .topK(20)
                    .topP(0.9)
                    .presencePenalty(1.0)
                    .frequencyPenalty(0.5);
            ChatResponse whole = model.chat(request.build());
            assertThat(whole.aiMessage().text()).isEqualTo(expected);
            assertThat(whole.finishReason()).isEqualTo(FinishReason.LENGTH);
            assertThat(whole.tokenUsage()).isEqualTo(new TokenUsage(chat.promptTokens(), 9));

            List<Recorder> streams = Stream.generate(Recorder::new).limit(3).toList();
            streams.forEach(stream -> model.streaming().chat(request.build(), stream));
            for (Recorder stream : streams) {
                assertThat(stream.end).succeedsWithin(Duration.ofMinutes(1)).isEqualTo(whole);
                assertThat(String.join("", stream.pieces)).isEqualTo(expected);
            }

            String stop = expected.substring(3, 6);
            ChatResponse stopped =
                    model.chat(request.stopSequences(List.of(stop)).build());
            assertThat(stopped.aiMessage().text()).isEqualTo(expected.substring(0, expected.indexOf(stop)));
            assertThat(stopped.finishReason()).isEqualTo(FinishReason.STOP);
        }
    }

    @Test
    void aCancelledStreamHearsNoMoreAndARefusalReachesTheHandler() throws IOException {
        try (var model =
                new MezzoChatModel(Decoder.load(MODELS.resolve("chat")), Sampling.GREEDY.withStopTokens(), 20)) {
            Recorder cancelling = new Recorder() {
                @Override
                public void onPartialResponse(PartialResponse piece, PartialResponseContext context) {
                    pieces.add(piece.text());
                    context.streamingHandle().cancel();
                }
            };
            model.streaming(Runnable::run).chat(request().build(), cancelling);
            assertThat(cancelling.pieces).hasSize(1);
            assertThat(cancelling.end).isNotDone();

            Recorder refused = new Recorder();
            model.streaming(Runnable::run)
                    .chat(request().responseFormat(ResponseFormat.JSON).build(), refused);
            assertThat(refused.end.exceptionNow()).isInstanceOf(UnsupportedFeatureException.class);
            assertThatThrownBy(() -> model.chat(UserMessage.from(ImageContent.from("AAAA", "image/png"))))
                    .hasMessageContaining("IMAGE");
        }
    }
}
