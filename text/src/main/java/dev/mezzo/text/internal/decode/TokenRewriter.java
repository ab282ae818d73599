package dev.mezzo.text.internal.decode;

import java.util.function.Consumer;
import java.util.function.UnaryOperator;

/** Rewrites each token alone, and the first in its own way. */
final class TokenRewriter implements DecodeStep {
    private final UnaryOperator<String> rest;
    private UnaryOperator<String> rewrite;

    TokenRewriter(UnaryOperator<String> first, UnaryOperator<String> rest) {
        this.rewrite = first;
        this.rest = rest;
    }

    @Override
    public void add(String token, Consumer<String> next) {
        next.accept(rewrite.apply(token));
        rewrite = rest;
    }
}
