package dev.mezzo.text.internal.jinja;

import dev.mezzo.text.internal.jinja.Lexeme.Kind;
import dev.mezzo.text.json.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Cuts a template into lexemes, with Jinja's {@code trim_blocks} and {@code lstrip_blocks}, which transformers sets. */
final class Lexer {
    private static final Pattern TAG_START = Pattern.compile("\\{([{%#])([-+]?)");
    private static final Pattern TAG_END = Pattern.compile("([-+]?)(%}|}})");
    private static final Pattern COMMENT_END = Pattern.compile("([-+]?)#}");
    private static final Pattern RAW = Pattern.compile("\\s*+raw\\s*+(-?)%}");
    private static final Pattern RAW_END = Pattern.compile("\\{%([-+]?)\\s*+endraw\\s*+([-+]?)%}");
    private static final Pattern NAME = Pattern.compile("[\\p{L}_][\\p{L}\\p{N}_]*");
    private static final Pattern NUMBER = Pattern.compile("(?<=\\.)\\d+|\\d[\\d_]*(\\.\\d+)?([eE][-+]?\\d+)?");
    private static final Pattern SYMBOL = Pattern.compile("//|\\*\\*|[=!<>]=|[-+*/%~\\[\\](){}<>=.:|,]");
    private static final Pattern ESCAPE = Pattern.compile(
            "(?s)\\\\(?:x(\\p{XDigit}{2})|u(\\p{XDigit}{4})|U(00(?:0\\p{XDigit}|10)\\p{XDigit}{4})|([0-7]{1,3})|(.))");

    private final String source;
    private final Matcher matcher;
    private final List<Lexeme> lexemes = new ArrayList<>();
    private int position;
    private int line = 1;

    private Lexer(String template) {
        String lines = template.replace("\r\n", "\n").replace('\r', '\n');
        source = lines.endsWith("\n") ? lines.substring(0, lines.length() - 1) : lines;
        matcher = TAG_START.matcher(source).useTransparentBounds(true);
    }

    static List<Lexeme> split(String template) {
        return new Lexer(template).all();
    }

    private List<Lexeme> all() {
        while (next(TAG_START).find()) {
            String kind = matcher.group(1);
            data(matcher.group(2), !kind.equals("{"));
            if (kind.equals("#")) {
                require(next(COMMENT_END).find(), "a comment is not closed");
                endTag(matcher.group(1), true);
            } else if (kind.equals("%") && next(RAW).lookingAt()) {
                endTag(matcher.group(1), false);
                require(next(RAW_END).find(), "'raw' has no 'endraw'");
                data(matcher.group(1), true);
                endTag(matcher.group(2), true);
            } else {
                add(Kind.SYMBOL, "{" + kind, position);
                tag(kind.equals("%") ? "%}" : "}}");
            }
        }
        add(Kind.DATA, source.substring(position), source.length());
        add(Kind.END, "", position);
        return lexemes;
    }

    /** Takes the text before the tag that was just matched, and the match. */
    private void data(String sign, boolean isBlock) {
        int end = matcher.start();
        int blank = end;
        while (blank > position
                && Strings.isSpace(source.charAt(blank - 1))
                && (sign.equals("-") || source.charAt(blank - 1) != '\n')) {
            blank--;
        }
        boolean startsLine = blank == 0 || source.charAt(blank - 1) == '\n';
        boolean strips = sign.equals("-") || (sign.isEmpty() && isBlock && startsLine);
        add(Kind.DATA, source.substring(position, strips ? blank : end), matcher.end());
    }

    private void endTag(String sign, boolean isBlock) {
        advance(matcher.end());
        if (sign.equals("-")) {
            skipSpaces();
        } else if (sign.isEmpty() && isBlock && source.startsWith("\n", position)) {
            advance(position + 1);
        }
    }

    private void tag(String end) {
        int open = 0;
        for (skipSpaces();
                open > 0 || !next(TAG_END).lookingAt() || !matcher.group(2).equals(end);
                skipSpaces()) {
            require(position < source.length(), "a tag has no '" + end + "'");
            char c = source.charAt(position);
            if (c == '\'' || c == '"') {
                string(c);
            } else if (next(NUMBER).lookingAt()) {
                add(Kind.NUMBER, matcher.group(), matcher.end());
            } else if (next(NAME).lookingAt()) {
                add(Kind.NAME, matcher.group(), matcher.end());
            } else {
                require(next(SYMBOL).lookingAt(), Field.quote(String.valueOf(c)) + " is not expected");
                open += "([{".indexOf(c) >= 0 ? 1 : ")]}".indexOf(c) >= 0 ? -1 : 0;
                add(Kind.SYMBOL, matcher.group(), matcher.end());
            }
        }
        add(Kind.SYMBOL, end, position);
        endTag(matcher.group(1), end.equals("%}"));
    }

    private void string(char quote) {
        int end = position + 1;
        while (end < source.length() && source.charAt(end) != quote) {
            end += source.charAt(end) == '\\' ? 2 : 1;
        }
        require(end < source.length(), "a string is not closed");
        String text = ESCAPE.matcher(source.substring(position + 1, end)).replaceAll(escape -> {
            for (int group = 1; group <= 4; group++) {
                if (escape.group(group) != null) {
                    int c = Integer.parseInt(escape.group(group), group == 4 ? 8 : 16);
                    return Matcher.quoteReplacement(Character.toString(c));
                }
            }
            int known = "ntrabfv\\'\"".indexOf(escape.group(5));
            return Matcher.quoteReplacement(
                    known >= 0
                            ? String.valueOf("\n\t\r\007\b\f\013\\'\"".charAt(known))
                            : escape.group(5).equals("\n") ? "" : escape.group());
        });
        add(Kind.STRING, text, end + 1);
    }

    private Matcher next(Pattern pattern) {
        return matcher.usePattern(pattern).region(position, source.length());
    }

    private void add(Kind kind, String text, int end) {
        if (kind != Kind.DATA || !text.isEmpty()) {
            lexemes.add(new Lexeme(kind, text, line));
        }
        advance(end);
    }

    private void skipSpaces() {
        while (position < source.length() && Strings.isSpace(source.charAt(position))) {
            advance(position + 1);
        }
    }

    private void advance(int end) {
        for (; position < end; position++) {
            line += source.charAt(position) == '\n' ? 1 : 0;
        }
    }

    private void require(boolean holds, String otherwise) {
        if (!holds) {
            throw new TemplateException(otherwise).at(line);
        }
    }
}
