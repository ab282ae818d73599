package dev.mezzo.langchain4j;

import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.data.message.ChatMessage;
import dev.langchain4j.data.message.Content;
import dev.langchain4j.data.message.SystemMessage;
import dev.langchain4j.data.message.TextContent;
import dev.langchain4j.data.message.UserMessage;
import dev.langchain4j.exception.UnsupportedFeatureException;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ResponseFormatType;
import dev.langchain4j.model.chat.request.ToolChoice;
import dev.mezzo.models.Sampling;
import dev.mezzo.text.Message;
import java.util.List;
import java.util.Objects;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Translates LangChain4j's requests, and refuses what would otherwise be ignored. */
final class ChatRequests {
    private ChatRequests() {}

    static List<Message> messages(ChatRequest request) {
        if ((request.toolSpecifications() != null
                        && !request.toolSpecifications().isEmpty())
                || request.toolChoice() == ToolChoice.REQUIRED) {
            throw unsupported("tools");
        } else if (request.responseFormat() != null && request.responseFormat().type() != ResponseFormatType.TEXT) {
            throw unsupported("a JSON response format");
        } else if (request.modelName() != null) {
            throw unsupported("a model's name");
        }
        return request.messages().stream().map(ChatRequests::message).toList();
    }

    private static Message message(ChatMessage message) {
        return switch (message) {
            case SystemMessage system -> Message.system(system.text());
            case UserMessage user ->
                Message.user(user.contents().stream().map(ChatRequests::text).collect(Collectors.joining("\n")));
            case AiMessage reply
            when !reply.hasToolExecutionRequests() -> Message.assistant(Objects.requireNonNullElse(reply.text(), ""));
            default -> throw unsupported("calls of tools, their results, or custom messages");
        };
    }

    private static String text(Content content) {
        if (content instanceof TextContent text) {
            return text.text();
        }
        throw unsupported("content of the type " + content.type());
    }

    static Sampling sampling(ChatRequest request, Sampling defaults) {
        Sampling sampling = with(defaults, request.temperature(), Sampling::withTemperature);
        sampling = with(sampling, request.topK(), Sampling::withTopK);
        sampling = with(sampling, request.topP(), Sampling::withTopP);
        sampling = with(sampling, request.presencePenalty(), Sampling::withPresencePenalty);
        sampling = with(sampling, request.frequencyPenalty(), Sampling::withFrequencyPenalty);
        List<String> stops = request.stopSequences();
        return stops == null || stops.isEmpty() ? sampling : sampling.withStopStrings(stops.toArray(String[]::new));
    }

    private static <T> Sampling with(Sampling sampling, @Nullable T value, BiFunction<Sampling, T, Sampling> setter) {
        return value == null ? sampling : setter.apply(sampling, value);
    }

    private static UnsupportedFeatureException unsupported(String what) {
        return new UnsupportedFeatureException(
                "chat: MezzoChatModel does not take %s; send a request without".formatted(what));
    }
}
