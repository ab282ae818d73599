package dev.mezzo.text.internal.jinja;

/** A macro, a built-in function, or a method with its value. */
@FunctionalInterface
interface TemplateFunction {
    Object call(CallArguments arguments);
}
