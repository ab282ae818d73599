package dev.mezzo.text.internal.jinja;

import dev.mezzo.text.internal.jinja.Lexeme.Kind;
import dev.mezzo.text.internal.jinja.Statement.Flow;
import dev.mezzo.text.json.Field;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;

/** Parses a template's text and tags. */
final class StatementParser {
    private static final Statement NOTHING = (_, _) -> Flow.NEXT;

    private final LexemeCursor in;
    private final ExpressionParser expressions;

    private StatementParser(String source) {
        in = new LexemeCursor(Lexer.split(source));
        expressions = new ExpressionParser(in);
    }

    static Statement parse(String source) {
        return new StatementParser(source).block();
    }

    /** Reads statements up to the name of a tag that ends them, or without such names to the end of the template. */
    private Statement block(String... ends) {
        List<Map.Entry<Integer, Statement>> byLine = new ArrayList<>();
        while (in.peek().kind() != Kind.END) {
            Lexeme start = in.take();
            if (start.is("{%") && in.at(ends)) {
                return sequence(byLine);
            }
            byLine.add(Map.entry(start.line(), in.nested(() -> statement(start))));
        }
        if (ends.length > 0) {
            throw in.unexpected("'" + ends[0] + "'");
        }
        return sequence(byLine);
    }

    private static Statement sequence(List<Map.Entry<Integer, Statement>> byLine) {
        return (variables, out) -> {
            for (Map.Entry<Integer, Statement> statement : byLine) {
                try {
                    variables.budget().enter();
                    Flow flow = statement.getValue().run(variables, out);
                    variables.budget().leave();
                    if (flow != Flow.NEXT) {
                        return flow;
                    }
                } catch (TemplateException e) {
                    throw e.at(statement.getKey());
                }
            }
            return Flow.NEXT;
        };
    }

    private Statement statement(Lexeme start) {
        if (start.kind() == Kind.DATA) {
            TracedText text = TracedText.of(start.text());
            return printing(_ -> text);
        }
        Statement statement = start.is("{{") ? printing(expressions.tuple()) : tag(in.name());
        in.expect(start.is("{{") ? "}}" : "%}");
        return statement;
    }

    private Statement tag(String name) {
        return switch (name) {
            case "if" -> conditional();
            case "for" -> loop();
            case "set" -> assignment();
            case "macro" -> {
                String macro = in.name();
                Expression function = function("endmacro");
                yield running(variables -> variables.set(macro, function.evaluate(variables)));
            }
            case "filter" -> printing(captured("endfilter", value -> expressions.filtered(expressions.filter(value))));
            // It only marks a reply, and replies are found without it.
            case "generation" -> printing(captured("endgeneration", value -> value));
            case "break" -> (_, _) -> Flow.BREAK;
            case "continue" -> (_, _) -> Flow.CONTINUE;
            default -> throw in.error("the tag " + Field.quote(name) + " is out of place or not supported");
        };
    }

    /** Reads the end of a tag, the statements after it, and the name of the tag that ends them. */
    private Statement body(String end) {
        in.expect("%}");
        Statement body = block(end);
        in.expect(end);
        return body;
    }

    private Statement conditional() {
        List<Map.Entry<Expression, Statement>> branches = new ArrayList<>();
        do {
            Expression condition = expressions.tuple();
            in.expect("%}");
            branches.add(Map.entry(condition, block("endif", "elif", "else")));
        } while (in.skip("elif"));
        Statement otherwise = in.take().is("else") ? body("endif") : NOTHING;
        return (variables, out) -> {
            for (Map.Entry<Expression, Statement> branch : branches) {
                if (branch.getKey().holds(variables)) {
                    return branch.getValue().run(variables, out);
                }
            }
            return otherwise.run(variables, out);
        };
    }

    private Statement loop() {
        BiConsumer<Variables, Object> target = target();
        in.expect("in");
        Expression source = expressions.or();
        Expression condition = in.skip("if") ? expressions.expression() : _ -> true;
        in.expect("%}");
        Statement body = block("endfor", "else");
        Statement otherwise = in.take().is("else") ? body("endfor") : NOTHING;
        return (variables, out) -> {
            List<Object> items = Values.elements(source.evaluate(variables), variables.budget());
            items.removeIf(item -> {
                Variables trial = variables.inner();
                target.accept(trial, item);
                return !Values.isTrue(condition.compute(trial));
            });
            for (int i = 0; i < items.size(); i++) {
                Variables turn = variables.inner();
                target.accept(turn, items.get(i));
                turn.set("loop", new Values.Loop(items, i));
                if (body.run(turn, out) == Flow.BREAK) {
                    break;
                }
            }
            return items.isEmpty() ? otherwise.run(variables.inner(), out) : Flow.NEXT;
        };
    }

    private Statement assignment() {
        BiConsumer<Variables, Object> target = target();
        Expression value = in.skip("=") ? expressions.tuple() : captured("endset", expressions::filtered);
        return running(variables -> target.accept(variables, value.evaluate(variables)));
    }

    /** Reads a name, the field of a namespace, or several names that a list is unpacked into. */
    private BiConsumer<Variables, Object> target() {
        boolean bracketed = in.skip("(");
        List<String> names = new ArrayList<>(List.of(in.name()));
        if (!bracketed && in.skip(".")) {
            String field = in.name();
            return (variables, value) -> {
                Object owner = variables.get(names.getFirst());
                if (!(owner instanceof Values.Namespace namespace)) {
                    throw Values.mismatch(owner, "a namespace");
                }
                namespace.fields().put(field, value);
            };
        }
        while (in.skip(",")) {
            names.add(in.name());
        }
        if (bracketed) {
            in.expect(")");
        }
        return (variables, value) -> {
            List<Object> values = names.size() == 1 ? List.of(value) : Values.elements(value, variables.budget());
            if (values.size() != names.size()) {
                throw new TemplateException("%d values do not fit %d names".formatted(values.size(), names.size()));
            }
            for (int i = 0; i < names.size(); i++) {
                variables.set(names.get(i), values.get(i));
            }
        };
    }

    /** Reads filters and then a body, and gives the body's text after those filters. */
    private Expression captured(String end, Function<Expression, Expression> filters) {
        // No template can spell this name.
        String name = "the body";
        Expression filtered = filters.apply(variables -> variables.get(name));
        Statement body = body(end);
        return variables -> {
            Variables inner = variables.inner();
            inner.set(name, body.capture(inner));
            return filtered.evaluate(inner);
        };
    }

    private Expression function(String end) {
        Map<String, Expression> defaults = new LinkedHashMap<>();
        in.expect("(");
        in.commaSeparated(")", () -> {
            String name = in.name();
            defaults.put(name, in.skip("=") ? expressions.expression() : _ -> new Values.Undefined(name));
        });
        Statement body = body(end);
        return variables -> (TemplateFunction) arguments -> {
            if (arguments.positional().size() > defaults.size()
                    || !defaults.keySet().containsAll(arguments.named().keySet())) {
                throw new TemplateException("a macro gets an argument that it does not have");
            }
            Variables call = variables.inner();
            int index = 0;
            for (Map.Entry<String, Expression> parameter : defaults.entrySet()) {
                String name = parameter.getKey();
                boolean given = index < arguments.positional().size()
                        || arguments.named().containsKey(name);
                call.set(
                        name,
                        given
                                ? arguments.get(index, name)
                                : parameter.getValue().evaluate(call));
                index++;
            }
            return body.capture(call);
        };
    }

    private static Statement printing(Expression value) {
        return (variables, out) -> {
            out.add(ValuePrinter.str(value.evaluate(variables), variables.budget()));
            return Flow.NEXT;
        };
    }

    private static Statement running(Consumer<Variables> effect) {
        return (variables, _) -> {
            effect.accept(variables);
            return Flow.NEXT;
        };
    }
}
