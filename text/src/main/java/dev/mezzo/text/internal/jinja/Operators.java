package dev.mezzo.text.internal.jinja;

import java.util.ArrayList;
import java.util.List;

/** Python's binary operators. Whole numbers have 64 bits. */
final class Operators {
    private Operators() {}

    static boolean compare(String operator, Object left, Object right, RenderBudget budget) {
        return switch (operator) {
            case "==" -> Values.equal(left, right, budget);
            case "!=" -> !Values.equal(left, right, budget);
            case "in" -> Values.contains(right, left, budget);
            case "not" -> !Values.contains(right, left, budget);
            case "<" -> Values.compare(left, right, budget) < 0;
            case "<=" -> Values.compare(left, right, budget) <= 0;
            case ">" -> Values.compare(left, right, budget) > 0;
            default -> Values.compare(left, right, budget) >= 0;
        };
    }

    static Object apply(String operator, Object left, Object right, RenderBudget budget) {
        if (operator.equals("~") || (operator.equals("+") && left instanceof TracedText)) {
            return new TracedText.Builder(budget)
                    .add(ValuePrinter.str(left, budget))
                    .add(operator.equals("~") ? ValuePrinter.str(right, budget) : Values.text(right))
                    .build();
        }
        if (operator.equals("+") && left instanceof List && right instanceof List) {
            List<Object> both = Values.elements(left, budget);
            both.addAll(Values.elements(right, budget));
            return both;
        }
        if (operator.equals("%") && left instanceof TracedText format) {
            return Strings.percentFormat(format, right instanceof List<?> list ? list : List.of(right), budget);
        }
        if (operator.equals("*") && Values.isInteger(left) != Values.isInteger(right)) {
            Object repeated = Values.isInteger(left) ? right : left;
            if (repeated instanceof TracedText || repeated instanceof List) {
                return repeat(repeated, Values.integer(Values.isInteger(left) ? left : right), budget);
            }
        }
        try {
            return arithmetic(operator, left, right);
        } catch (ArithmeticException e) {
            throw new TemplateException("'%s' divides by zero or overflows".formatted(operator));
        }
    }

    private static Object repeat(Object value, long count, RenderBudget budget) {
        TracedText.Builder text = new TracedText.Builder(budget);
        List<Object> list = new ArrayList<>();
        for (long i = 0; i < count; i++) {
            budget.spend(1);
            if (value instanceof TracedText part) {
                text.add(part);
            } else {
                list.addAll(Values.elements(value, budget));
            }
        }
        return value instanceof TracedText ? text.build() : list;
    }

    private static Object arithmetic(String operator, Object left, Object right) {
        double x = Values.number(left);
        double y = Values.number(right);
        boolean fraction = operator.equals("/") || (operator.equals("**") && y < 0);
        if (Values.isInteger(left) && Values.isInteger(right) && !fraction) {
            long a = Values.integer(left);
            long b = Values.integer(right);
            return switch (operator) {
                case "+" -> Math.addExact(a, b);
                case "-" -> Math.subtractExact(a, b);
                case "*" -> Math.multiplyExact(a, b);
                case "//" -> Math.floorDivExact(a, b);
                case "%" -> Math.floorMod(a, b);
                default -> Math.powExact(a, Math.toIntExact(b));
            };
        }
        if (y == 0 && List.of("/", "//", "%").contains(operator)) {
            throw new ArithmeticException();
        }
        return switch (operator) {
            case "+" -> x + y;
            case "-" -> x - y;
            case "*" -> x * y;
            case "/" -> x / y;
            case "//" -> Math.floor(x / y);
            case "%" -> x % y != 0 && (x < 0) != (y < 0) ? x % y + y : x % y;
            default -> StrictMath.pow(x, y);
        };
    }
}
