package dev.mezzo.kernels.internal.pointwise;

/** The formulas that are one instruction or two in every domain. */
enum Basic {
    ADD,
    SUB,
    MUL,
    DIV,
    MUL_ADD,
    MAX,
    MIN,
    NEG,
    ABS,
    SQRT,
    WHERE,
    EQUAL,
    NOT_EQUAL,
    GREATER,
    AT_LEAST
}
