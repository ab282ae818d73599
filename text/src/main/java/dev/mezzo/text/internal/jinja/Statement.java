package dev.mezzo.text.internal.jinja;

/** A parsed statement, or several. */
@FunctionalInterface
interface Statement {
    /** What the loop around a statement does next. */
    enum Flow {
        NEXT,
        CONTINUE,
        BREAK
    }

    Flow run(Variables variables, TracedText.Builder out);

    /** Returns what it writes. */
    default TracedText capture(Variables variables) {
        TracedText.Builder out = new TracedText.Builder(variables.budget());
        run(variables, out);
        return out.build();
    }
}
