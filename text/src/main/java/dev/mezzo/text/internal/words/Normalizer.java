package dev.mezzo.text.internal.words;

import dev.mezzo.text.internal.search.Finder;
import dev.mezzo.text.internal.unicode.Characters;
import dev.mezzo.text.internal.unicode.NormalForms;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.text.Normalizer.Form;
import java.util.function.IntPredicate;

/** Rewrites a text before it is split into words. */
@FunctionalInterface
public interface Normalizer {
    Segment normalize(Segment segment);

    static Normalizer read(Field field, ExpansionLimit expansion) throws IOException {
        Normalizer chain = segment -> segment;
        for (Field step : field.steps("normalizers")) {
            chain = chain.then(step(step, expansion));
        }
        return chain;
    }

    private static Normalizer step(Field step, ExpansionLimit expansion) throws IOException {
        return switch (step.type()) {
            case "NFC", "NFD", "NFKC", "NFKD" -> form(Form.valueOf(step.type()));
            case "Lowercase" -> lowercase();
            case "StripAccents" -> without(Characters::isMark);
            case "Strip" ->
                strip(step.get("strip_left").flag(), step.get("strip_right").flag());
            case "BertNormalizer" -> bert(step);
            case "Precompiled" ->
                step.get("precompiled_charsmap").textOr("?").isEmpty()
                        ? segment -> segment
                        : new Precompiled(step, expansion);
            case "Prepend" -> {
                String prefix = step.get("prepend").text();
                expansion.add(step, prefix.length() + 1);
                yield segment -> segment.prepend(prefix);
            }
            case "Replace" -> {
                Finder finder = Finder.read(step.get("pattern"));
                String content = step.get("content").text();
                expansion.addReplacement(step);
                yield segment -> segment.replace(finder, content);
            }
            case "ByteLevel" -> {
                expansion.add(step, 3);
                yield Segment::inBytes;
            }
            default ->
                throw step.unsupported(
                        "BertNormalizer, ByteLevel, Lowercase, NFC, NFD, NFKC, NFKD, Precompiled, Prepend, Replace, Strip and StripAccents");
        };
    }

    private static Normalizer bert(Field step) throws IOException {
        Normalizer chain = segment -> segment;
        if (step.get("clean_text").flag()) {
            chain = chain.then(rewriting((c, out) -> {
                if (!Characters.isControl(c)) {
                    out.appendCodePoint(Characters.isWhitespace(c) ? ' ' : c);
                }
            }));
        }
        if (step.get("handle_chinese_chars").flag()) {
            chain = chain.then(rewriting((c, out) -> {
                if (Characters.isIdeograph(c)) {
                    out.append(' ').appendCodePoint(c).append(' ');
                } else {
                    out.appendCodePoint(c);
                }
            }));
        }
        boolean lowercase = step.get("lowercase").flag();
        if (step.get("strip_accents").flagOr(lowercase)) {
            chain = chain.then(form(Form.NFD)).then(without(Characters::isNonspacingMark));
        }
        return lowercase ? chain.then(lowercase()) : chain;
    }

    private static Normalizer form(Form form) {
        return segment -> {
            String normal = NormalForms.normalize(segment.text(), form);
            return normal.equals(segment.text())
                    ? segment
                    : segment.realign(normal, NormalForms.changes(segment.text(), normal, form));
        };
    }

    /** Character by character, so that a final sigma gets no form of its own, as it would from {@link String}. */
    private static Normalizer lowercase() {
        return rewriting((c, out) -> {
            out.appendCodePoint(Character.toLowerCase(c));
            if (c == 'İ') {
                out.append('\u0307'); // it keeps its dot, as a mark
            }
        });
    }

    private static Normalizer without(IntPredicate unwanted) {
        return rewriting((c, out) -> {
            if (!unwanted.test(c)) {
                out.appendCodePoint(c);
            }
        });
    }

    private static Normalizer strip(boolean left, boolean right) {
        return segment -> {
            String text = segment.text();
            int start = left ? Characters.whitespaceEnd(text, 0) : 0;
            return segment.slice(start, right ? Characters.whitespaceStart(text, text.length(), start) : text.length());
        };
    }

    private static Normalizer rewriting(Rewrite rewrite) {
        return segment -> segment.rewrite(rewrite);
    }

    private Normalizer then(Normalizer next) {
        return segment -> next.normalize(normalize(segment));
    }

    /** Writes what one code point becomes. */
    @FunctionalInterface
    interface Rewrite {
        void append(int codePoint, StringBuilder out);
    }
}
