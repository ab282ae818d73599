package dev.mezzo.text.internal.jinja;

import dev.mezzo.text.internal.jinja.Lexeme.Kind;
import dev.mezzo.text.json.Field;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;

/** Parses expressions. The methods go from the loosest operator to the tightest, in Jinja's order. A tuple is a list. */
final class ExpressionParser {
    private static final Expression NONE = _ -> Values.NONE;

    private final LexemeCursor in;

    ExpressionParser(LexemeCursor in) {
        this.in = in;
    }

    /** An expression, or a tuple without brackets. */
    Expression tuple() {
        Expression first = expression();
        if (!in.at(",")) {
            return first;
        }
        List<Expression> elements = new ArrayList<>(List.of(first));
        while (in.skip(",") && !in.at(")", "%}", "}}")) {
            elements.add(expression());
        }
        return variables -> all(elements, variables);
    }

    Expression expression() {
        return in.nested(() -> {
            Expression result = or();
            while (in.skip("if")) {
                Expression then = result;
                Expression condition = or();
                Expression otherwise = in.skip("else") ? expression() : _ -> new Values.Undefined("the missing else");
                result = variables -> (condition.holds(variables) ? then : otherwise).evaluate(variables);
            }
            return result;
        });
    }

    Expression or() {
        return logical("or", () -> logical("and", this::not));
    }

    private Expression logical(String word, Supplier<Expression> operand) {
        Expression result = operand.get();
        while (in.skip(word)) {
            Expression left = result;
            Expression right = operand.get();
            result = variables -> {
                Object first = left.evaluate(variables);
                return Values.isTrue(first) == word.equals("or") ? first : right.evaluate(variables);
            };
        }
        return result;
    }

    private Expression not() {
        if (!in.skip("not")) {
            return comparison();
        }
        Expression operand = in.nested(this::not);
        return variables -> !operand.holds(variables);
    }

    private Expression comparison() {
        Expression first = sum();
        List<Map.Entry<String, Expression>> links = new ArrayList<>();
        while (in.at("==", "!=", "<", "<=", ">", ">=", "in")
                || (in.at("not") && in.peek(1).is("in"))) {
            String operator = in.take().text();
            if (operator.equals("not")) {
                in.expect("in");
            }
            links.add(Map.entry(operator, sum()));
        }
        if (links.isEmpty()) {
            return first;
        }
        return variables -> {
            Object left = first.evaluate(variables);
            for (Map.Entry<String, Expression> link : links) {
                Object right = link.getValue().evaluate(variables);
                if (!Operators.compare(link.getKey(), left, right, variables.budget())) {
                    return false;
                }
                left = right;
            }
            return true;
        };
    }

    private Expression sum() {
        Supplier<Expression> power = () -> binary(() -> filtered(signed()), "**");
        Supplier<Expression> product = () -> binary(power, "*", "/", "//", "%");
        return binary(() -> binary(product, "~"), "+", "-");
    }

    private Expression binary(Supplier<Expression> operand, String... operators) {
        Expression result = operand.get();
        while (in.at(operators)) {
            String operator = in.take().text();
            Expression left = result;
            Expression right = operand.get();
            result = variables ->
                    Operators.apply(operator, left.evaluate(variables), right.evaluate(variables), variables.budget());
        }
        return result;
    }

    /** Applies the filters and tests that follow. */
    Expression filtered(Expression value) {
        Expression result = value;
        while (in.at("|", "is")) {
            result = in.take().is("|") ? filter(result) : test(result);
        }
        return result;
    }

    Expression filter(Expression value) {
        String name = in.name();
        Function<Variables, CallArguments> arguments = arguments();
        return variables -> JinjaFilters.apply(name, value.evaluate(variables), arguments.apply(variables));
    }

    private Expression test(Expression value) {
        boolean negated = in.skip("not");
        String name = in.name();
        boolean bareArgument =
                in.peek().kind() == Kind.SYMBOL ? in.at("[", "{") : !in.at("else", "or", "and", "if", "is");
        Function<Variables, CallArguments> arguments =
                bareArgument ? arguments(List.of(postfix(primary())), Map.of()) : arguments();
        return variables -> Predicates.test(name, value.evaluate(variables), arguments.apply(variables)) != negated;
    }

    private Expression signed() {
        if (!in.at("-", "+")) {
            return postfix(primary());
        }
        String sign = in.take().text();
        Expression operand = in.nested(this::signed);
        return variables -> Operators.apply(sign, 0L, operand.evaluate(variables), variables.budget());
    }

    private Expression postfix(Expression start) {
        Expression result = start;
        while (in.at(".", "[", "(")) {
            Expression owner = result;
            if (in.at("(")) {
                Function<Variables, CallArguments> arguments = arguments();
                result = variables -> call(owner.evaluate(variables), arguments.apply(variables));
            } else if (in.take().is("[")) {
                result = subscript(owner);
            } else if (in.peek().kind() == Kind.NUMBER) {
                Object index = number();
                result = variables -> Values.item(owner.evaluate(variables), index, variables.budget());
            } else {
                String name = in.name();
                result = variables -> Values.attribute(owner.evaluate(variables), name, variables.budget());
            }
        }
        return result;
    }

    private static Object call(Object callee, CallArguments arguments) {
        if (callee instanceof TemplateFunction function) {
            return function.call(arguments);
        }
        throw callee instanceof Values.Undefined(String name)
                ? new TemplateException(
                        "the function or method " + Field.quote(name) + " is undefined or not supported")
                : Values.mismatch(callee, "a function");
    }

    private Expression subscript(Expression owner) {
        Expression start = in.at(":") ? NONE : expression();
        if (in.skip("]")) {
            return variables -> Values.item(owner.evaluate(variables), start.evaluate(variables), variables.budget());
        }
        in.expect(":");
        Expression stop = in.at(":", "]") ? NONE : expression();
        Expression step = in.skip(":") && !in.at("]") ? expression() : NONE;
        in.expect("]");
        return variables -> Values.slice(
                owner.evaluate(variables),
                start.evaluate(variables),
                stop.evaluate(variables),
                step.evaluate(variables),
                variables.budget());
    }

    /** Reads arguments in brackets, if there are any. */
    private Function<Variables, CallArguments> arguments() {
        List<Expression> positional = new ArrayList<>();
        Map<String, Expression> named = new LinkedHashMap<>();
        if (in.skip("(")) {
            in.commaSeparated(")", () -> {
                if (in.peek(1).is("=")) {
                    String name = in.name();
                    in.expect("=");
                    named.put(name, expression());
                } else {
                    positional.add(expression());
                }
            });
        }
        return arguments(positional, named);
    }

    private static Function<Variables, CallArguments> arguments(
            List<Expression> positional, Map<String, Expression> named) {
        return variables -> {
            CallArguments values =
                    new CallArguments(all(positional, variables), new LinkedHashMap<>(), variables.budget());
            named.forEach((name, value) -> values.named().put(name, value.evaluate(variables)));
            return values;
        };
    }

    private Expression primary() {
        if (in.skip("(")) {
            Expression inner = in.at(")") ? _ -> List.of() : tuple();
            in.expect(")");
            return inner;
        }
        if (in.skip("[")) {
            List<Expression> elements = new ArrayList<>();
            in.commaSeparated("]", () -> elements.add(expression()));
            return variables -> all(elements, variables);
        }
        if (in.skip("{")) {
            return mapping();
        }
        return switch (in.peek().kind()) {
            case NUMBER -> constant(number());
            case STRING -> {
                StringBuilder text = new StringBuilder();
                while (in.peek().kind() == Kind.STRING) {
                    text.append(in.take().text());
                }
                yield constant(TracedText.of(text.toString()));
            }
            case NAME ->
                switch (in.name()) {
                    case "true", "True" -> constant(true);
                    case "false", "False" -> constant(false);
                    case "none", "None" -> NONE;
                    case String name -> variables -> variables.get(name);
                };
            default -> throw in.unexpected("a value");
        };
    }

    private Expression mapping() {
        List<Map.Entry<Expression, Expression>> entries = new ArrayList<>();
        in.commaSeparated("}", () -> {
            Expression key = expression();
            in.expect(":");
            entries.add(Map.entry(key, expression()));
        });
        return variables -> {
            Map<Object, Object> map = new LinkedHashMap<>();
            for (Map.Entry<Expression, Expression> entry : entries) {
                Object key = Values.key(entry.getKey().evaluate(variables));
                variables.budget().spend(Values.cost(key));
                map.put(key, entry.getValue().evaluate(variables));
            }
            return map;
        };
    }

    private Object number() {
        String digits = in.take().text().replace("_", "");
        try {
            return digits.matches("\\d+") ? (Object) Long.valueOf(digits) : (Object) Double.valueOf(digits);
        } catch (NumberFormatException e) {
            throw in.error(Field.quote(digits) + " does not fit in 64 bits");
        }
    }

    private static Expression constant(Object value) {
        return _ -> value;
    }

    private static List<Object> all(List<Expression> expressions, Variables variables) {
        List<Object> values = new ArrayList<>(expressions.size());
        for (Expression expression : expressions) {
            values.add(expression.evaluate(variables));
        }
        return values;
    }
}
