package dev.mezzo.text.internal.jinja;

import dev.mezzo.text.internal.jinja.Lexeme.Kind;
import dev.mezzo.text.json.Field;
import java.util.List;
import java.util.function.Supplier;

/** The parsers' place in a template. */
final class LexemeCursor {
    private static final int MAX_DEPTH = 64;

    private final List<Lexeme> lexemes;
    private int position;
    private int depth;

    LexemeCursor(List<Lexeme> lexemes) {
        this.lexemes = lexemes;
    }

    Lexeme peek() {
        return peek(0);
    }

    Lexeme peek(int ahead) {
        return lexemes.get(Math.min(position + ahead, lexemes.size() - 1));
    }

    Lexeme take() {
        Lexeme next = peek();
        position++;
        return next;
    }

    boolean at(String... words) {
        for (String word : words) {
            if (peek().is(word)) {
                return true;
            }
        }
        return false;
    }

    /** Takes the next lexeme if it is this keyword or symbol. */
    boolean skip(String word) {
        boolean found = at(word);
        position += found ? 1 : 0;
        return found;
    }

    void expect(String word) {
        if (!skip(word)) {
            throw unexpected("'" + word + "'");
        }
    }

    String name() {
        if (peek().kind() != Kind.NAME) {
            throw unexpected("a name");
        }
        return take().text();
    }

    /** Reads elements with commas between them, and then the closing bracket. */
    void commaSeparated(String close, Runnable element) {
        while (!skip(close)) {
            element.run();
            if (!at(close)) {
                expect(",");
            }
        }
    }

    <T> T nested(Supplier<T> part) {
        if (++depth > MAX_DEPTH) {
            throw error("it nests more than " + MAX_DEPTH + " deep");
        }
        T parsed = part.get();
        depth--;
        return parsed;
    }

    TemplateException unexpected(String wanted) {
        return error("expected %s but found %s"
                .formatted(wanted, peek().kind() == Kind.END ? "the end" : Field.quote(peek().text())));
    }

    TemplateException error(String reason) {
        return new TemplateException(reason).at(peek().line());
    }
}
