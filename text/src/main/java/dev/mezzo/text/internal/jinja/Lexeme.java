package dev.mezzo.text.internal.jinja;

/** A word of a template. */
record Lexeme(Kind kind, String text, int line) {
    enum Kind {
        /** Text outside any tag. */
        DATA,
        NAME,
        STRING,
        NUMBER,
        /** An operator, a bracket, or the start or end of a tag. */
        SYMBOL,
        END
    }

    /** Whether it is this keyword or symbol. */
    boolean is(String word) {
        return (kind == Kind.NAME || kind == Kind.SYMBOL) && text.equals(word);
    }
}
