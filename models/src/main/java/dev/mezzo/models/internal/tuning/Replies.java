package dev.mezzo.models.internal.tuning;

import dev.mezzo.models.internal.texts.Rows;
import dev.mezzo.models.internal.texts.TextEncoder;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.ChatTemplate;
import dev.mezzo.text.ChatTokens;
import dev.mezzo.text.Message;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Conversations as a chat model reads them, each up to the end of its last reply.
 *
 * @param places for each row, the places at which the next token is a reply's
 */
public record Replies(Rows rows, List<long[]> places) {
    /** Cuts each conversation so that the model reads at most {@code maxLength} tokens, and leaves out those that then have no reply. */
    public static Replies of(String operation, TextEncoder encoder, List<List<Message>> conversations, int maxLength) {
        ChatTemplate template = encoder.tokenizer().chatTemplate();
        List<long[]> rows = new ArrayList<>();
        List<long[]> places = new ArrayList<>();
        int truncated = 0;
        int index = 0;
        for (List<Message> messages : conversations) {
            ChatTokens tokens = encode(operation, template, messages, index++);
            long[] all = placesIn(tokens);
            long[] kept =
                    LongStream.of(all).takeWhile(place -> place < maxLength).toArray();
            truncated += kept.length < all.length ? 1 : 0;
            if (kept.length > 0) {
                rows.add(encoder.readable(Arrays.copyOf(tokens.ids(), (int) kept[kept.length - 1] + 2)));
                places.add(kept);
            }
        }
        if (rows.isEmpty()) {
            throw new IllegalArgumentException(
                    "%s: no conversation has a reply within its first %d tokens; pass some that have, or allow a greater length"
                            .formatted(operation, maxLength));
        }
        return new Replies(new Rows(rows, truncated), places);
    }

    private static ChatTokens encode(String operation, ChatTemplate template, List<Message> messages, int index) {
        ChatTokens tokens;
        try {
            tokens = template.encodeWithReplies(messages);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(
                    "%s: in conversation %d, %s".formatted(operation, index, e.getMessage()), e);
        }
        if (placesIn(tokens).length == 0) {
            throw new IllegalArgumentException(
                    "%s: conversation %d has no reply to learn; add a message of the assistant, or leave it out"
                            .formatted(operation, index));
        }
        return tokens;
    }

    private static long[] placesIn(ChatTokens tokens) {
        boolean[] isReply = tokens.replyMask();
        return IntStream.range(0, isReply.length - 1)
                .filter(place -> isReply[place + 1])
                .asLongStream()
                .toArray();
    }

    public long count(int row) {
        return places.get(row).length;
    }

    /**
     * Returns the loss of some rows, added up over their replies' tokens. Logits outweigh all else where the vocabulary is large, so they are found only
     * for those tokens, and held for at most {@code maxPlaces} at a time.
     */
    public Tensor summedLoss(int[] batch, Transformer body, Layer head, int maxPlaces) {
        Tensor ids = Rows.padded(rows.ids(), batch);
        long length = ids.size(1) - 1;
        Tensor chosen = Tensor.of(IntStream.range(0, batch.length)
                .boxed()
                .flatMapToLong(i -> LongStream.of(places.get(batch[i])).map(place -> i * length + place))
                .toArray());
        // Padding is on the right, where no token sees it, so it needs no mask.
        Tensor hidden = body.atAllPlaces(new Inputs(ids.slice(1, 0, length), null))
                .flatten(0, 1)
                .indexSelect(0, chosen);
        Tensor targets = ids.slice(1, 1, length + 1).flatten().indexSelect(0, chosen);
        if (chosen.numel() <= maxPlaces) {
            return loss(head, hidden, targets);
        }
        List<Tensor> losses = new ArrayList<>();
        for (long first = 0; first < chosen.numel(); first += maxPlaces) {
            long end = Math.min(first + maxPlaces, chosen.numel());
            Tensor some = hidden.slice(0, first, end);
            Tensor wanted = targets.slice(0, first, end);
            losses.addAll(Autograd.recompute(() -> List.of(loss(head, some, wanted))));
        }
        return Tensor.stack(losses, 0).sum();
    }

    private static Tensor loss(Layer head, Tensor hidden, Tensor targets) {
        return head.forward(hidden).crossEntropy(targets, -100, 0, Reduction.SUM);
    }
}
