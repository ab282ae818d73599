package dev.mezzo.text.internal.jinja;

/** A template cannot be parsed or rendered. */
public final class TemplateException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final boolean raised;
    private int line;

    TemplateException(String reason) {
        this(reason, false);
    }

    TemplateException(String reason, boolean raised) {
        super(reason);
        this.raised = raised;
    }

    /** The innermost place is the one that counts. */
    TemplateException at(int line) {
        this.line = this.line == 0 ? line : this.line;
        return this;
    }

    public int line() {
        return line;
    }

    /** Whether the template itself called {@code raise_exception}. */
    public boolean isRaised() {
        return raised;
    }
}
