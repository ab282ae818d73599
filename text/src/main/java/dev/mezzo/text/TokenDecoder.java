package dev.mezzo.text;

import dev.mezzo.text.internal.decode.DecodeStream;
import dev.mezzo.text.internal.decode.Detokenizer;
import dev.mezzo.text.internal.pipeline.AddedVocabulary;
import dev.mezzo.text.internal.pipeline.Pipeline;

/**
 * Decodes ids one at a time, as a model generates them. The pieces that it returns, joined, equal {@link
 * Tokenizer#decode} of all the ids. A decoder serves one text and one thread.
 */
public final class TokenDecoder {
    private final AddedVocabulary tokens;
    private final Detokenizer detokenizer;
    private final DecodeStream decoding;
    private final boolean keepsSpecialTokens;
    private boolean finished;

    TokenDecoder(Pipeline pipeline, boolean keepsSpecialTokens) {
        this.tokens = pipeline.tokens();
        this.detokenizer = pipeline.decoder();
        this.decoding = detokenizer.start();
        this.keepsSpecialTokens = keepsSpecialTokens;
    }

    /**
     * Takes the next id and returns the text that no later id can change, which may be empty. It never returns part of
     * a character.
     *
     * @throws IllegalStateException after {@link #finish}
     */
    public String add(long id) {
        if (finished) {
            throw new IllegalStateException("add: this decoder has finished; get a new one from Tokenizer.decoder()");
        }
        feed(id);
        return decoding.take();
    }

    /** Ends the text and returns what was held back. Bytes that form no character become U+FFFD. */
    public String finish() {
        if (!finished) {
            finished = true;
            decoding.finish();
        }
        return decoding.take();
    }

    String decodeAll(long[] ids) {
        for (long id : ids) {
            feed(id);
        }
        return finish();
    }

    private void feed(long id) {
        String token = tokens.token(id);
        if (token != null && (keepsSpecialTokens || !tokens.isSpecial(token))) {
            String literal = tokens.literal(id);
            decoding.add(literal == null ? token : detokenizer.tokenFor(literal));
        }
    }
}
