package dev.mezzo.langchain4j;

import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.chat.response.PartialResponse;
import dev.langchain4j.model.chat.response.PartialResponseContext;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import dev.langchain4j.model.chat.response.StreamingHandle;
import java.util.concurrent.CancellationException;
import java.util.concurrent.Executor;

/** A chat model's streaming side. One class cannot be both, since LangChain4j's two interfaces clash. */
record StreamedReplies(MezzoChatModel model, Executor executor) implements StreamingChatModel {
    @Override
    public void doChat(ChatRequest request, StreamingChatResponseHandler handler) {
        executor.execute(() -> stream(request, handler));
    }

    private void stream(ChatRequest request, StreamingChatResponseHandler handler) {
        Cancellation cancellation = new Cancellation();
        try {
            ChatResponse response = model.reply(request, piece -> {
                cancellation.check();
                handler.onPartialResponse(new PartialResponse(piece), new PartialResponseContext(cancellation));
                cancellation.check();
            });
            cancellation.check();
            handler.onCompleteResponse(response);
        } catch (Throwable failure) {
            // Errors too, or whoever waits for the reply would wait for ever.
            if (!cancellation.isCancelled()) {
                handler.onError(failure);
            }
        }
    }

    private static final class Cancellation implements StreamingHandle {
        private volatile boolean cancelled;

        @Override
        public void cancel() {
            cancelled = true;
        }

        @Override
        public boolean isCancelled() {
            return cancelled;
        }

        void check() {
            if (cancelled) {
                throw new CancellationException();
            }
        }
    }
}
