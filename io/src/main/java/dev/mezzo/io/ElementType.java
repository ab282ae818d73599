package dev.mezzo.io;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.Optional;

/**
 * What a file's elements are. Files have more types than Mezzo has dtypes, and those can still be listed and copied.
 *
 * @param name as safetensors spells it, if it has the type
 * @param bits the size of an element, or 0 if its layout is unknown and it cannot even be copied
 * @param word the dtype that carries the bits, and whose bytes a change of byte order swaps
 * @param dtype what reading gives, which is wider than the word if that holds an unsigned integer
 * @param numpyCode empty if NumPy lacks the type
 * @param problem why it cannot be read and what to do, or empty if one of Mezzo's dtypes holds all its values
 */
record ElementType(String name, int bits, DType word, DType dtype, String numpyCode, String problem) {
    private static final String TO_SIGNED = "in Python, cast it to a signed integer";
    private static final String TO_PARTS = "in Python, save its real and imaginary parts apart";
    private static final String TO_WIDER = "in Python, cast it to bfloat16";

    /** NumPy has this one, and safetensors does not. */
    static final ElementType C128 = foreign("C128", 128, DType.I64, "c16", TO_PARTS);

    private static final List<ElementType> KNOWN = List.of(
            own(DType.F64, "f8"),
            own(DType.F32, "f4"),
            own(DType.F16, "f2"),
            own(DType.BF16, ""),
            own(DType.F8_E4M3, ""),
            own(DType.F8_E5M2, ""),
            own(DType.I64, "i8"),
            own(DType.I32, "i4"),
            own(DType.I16, "i2"),
            own(DType.I8, "i1"),
            own(DType.U8, "u1"),
            own(DType.BOOL, "b1"),
            foreign("U64", 64, DType.I64, "u8", TO_SIGNED),
            new ElementType("U32", 32, DType.I32, DType.I64, "u4", ""),
            new ElementType("U16", 16, DType.I16, DType.I32, "u2", ""),
            C128,
            foreign("C64", 64, DType.I32, "c8", TO_PARTS),
            foreign("F8_E8M0", 8, DType.U8, "", TO_WIDER),
            foreign("F8_E4M3FNUZ", 8, DType.U8, "", TO_WIDER),
            foreign("F8_E5M2FNUZ", 8, DType.U8, "", TO_WIDER),
            foreign("F6_E2M3", 6, DType.U8, "", TO_WIDER),
            foreign("F6_E3M2", 6, DType.U8, "", TO_WIDER),
            foreign("F4", 4, DType.U8, "", TO_WIDER));

    private static ElementType own(DType dtype, String numpyCode) {
        return new ElementType(dtype.name(), Byte.SIZE * dtype.byteSize(), dtype, dtype, numpyCode, "");
    }

    private static ElementType foreign(String name, int bits, DType word, String numpyCode, String fix) {
        return new ElementType(name, bits, word, word, numpyCode, "Mezzo has no dtype %s; %s".formatted(name, fix));
    }

    /** Returns a type that is no number: NumPy's text, dates, records or objects, or an archive's other files. */
    static ElementType opaque(String name, String problem) {
        return new ElementType(name, 0, DType.U8, DType.U8, "", problem);
    }

    static ElementType of(DType dtype) {
        return named(dtype.name()).orElseThrow();
    }

    static Optional<ElementType> named(String name) {
        return KNOWN.stream().filter(type -> type.name.equals(name)).findAny();
    }

    static Optional<ElementType> ofNumpy(String code) {
        return KNOWN.stream()
                .filter(type -> !code.isEmpty() && type.numpyCode.equals(code))
                .findAny();
    }

    boolean isReadable() {
        return problem.isEmpty();
    }

    boolean isOpaque() {
        return bits == 0;
    }

    /** Returns the values that some stored words stand for. */
    Tensor decode(Tensor words) {
        return dtype == word ? words : words.to(dtype).remainder(1L << bits);
    }

    boolean fillsWholeBytes(Shape shape) {
        return shape.numel() * bits % Byte.SIZE == 0;
    }

    long byteSize(Shape shape) {
        return shape.numel() * bits / Byte.SIZE;
    }

    long words(Shape shape) {
        return byteSize(shape) / word.byteSize();
    }
}
