package dev.mezzo.text;

/** An encoded conversation, with the tokens that a model learns from when it is fine-tuned. Each array is a new copy. */
public final class ChatTokens {
    private final long[] ids;
    private final boolean[] replyMask;

    ChatTokens(long[] ids, boolean[] replyMask) {
        this.ids = ids;
        this.replyMask = replyMask;
    }

    /** Returns the token ids. */
    public long[] ids() {
        return ids.clone();
    }

    /** Returns, for each token, whether it is of an assistant's reply or is the token that ends one. */
    public boolean[] replyMask() {
        return replyMask.clone();
    }
}
