package dev.mezzo.models.internal.texts;

import dev.mezzo.nn.KvCache;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;

/** Each block's keys and values, with the tokens that they are of, so that a prompt which starts alike need not be read again. */
public final class PromptCache implements AutoCloseable {
    private final List<KvCache> blocks;
    private final List<Long> tokens = new ArrayList<>();

    public PromptCache(List<KvCache> blocks) {
        this.blocks = blocks;
    }

    public List<KvCache> blocks() {
        return blocks;
    }

    /** Notes tokens that every block has now read. */
    public void add(long[] ids) {
        LongStream.of(ids).forEach(tokens::add);
    }

    /**
     * Keeps what a prompt starts with, and returns the rest of it. That has at least the last token, whose logits are needed. What a pass
     * that failed has left in some blocks goes too.
     */
    public long[] rewindTo(long[] prompt) {
        int shared = 0;
        while (shared < Math.min(tokens.size(), prompt.length - 1) && tokens.get(shared) == prompt[shared]) {
            shared++;
        }
        tokens.subList(shared, tokens.size()).clear();
        blocks.forEach(block -> block.truncate(tokens.size()));
        return Arrays.copyOfRange(prompt, shared, prompt.length);
    }

    /** Frees the memory, and leaves the cache empty. */
    @Override
    public void close() {
        blocks.forEach(KvCache::close);
        tokens.clear();
    }
}
