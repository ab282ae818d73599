package dev.mezzo.onednn.internal;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;

import dev.mezzo.core.DType;

/** Reads the codes of {@code dnnl_cpu_isa_t}. A set's code has the bits of those that it includes, with one exception. */
final class InstructionSets {
    private static final int AVX2 = 0x7;
    private static final int AVX2_VNNI = 0xF;
    private static final int AVX512_VNNI = 0x67;
    private static final int AVX512_BF16 = 0xE7;
    private static final int AMX_FP16 = 0x1FEF;

    /** It includes AMX-FP16, but lacks that set's bit. */
    private static final int AVX10_2_AMX = 0x22FFF;

    private InstructionSets() {}

    /** Without AMX, oneDNN widens f16 to f32 as Mezzo does, even on a CPU that has f16 arithmetic. */
    static boolean hasUnitsFor(int code, DType dtype) {
        return switch (dtype) {
            case BF16 -> includes(code, AVX512_BF16);
            case F16 -> includes(code, AMX_FP16) || includes(code, AVX10_2_AMX);
            case I8 -> includes(code, AVX2);
            default -> false;
        };
    }

    static boolean hasVnni(int code) {
        return includes(code, AVX2_VNNI) || includes(code, AVX512_VNNI);
    }

    private static boolean includes(int code, int set) {
        return (code & set) == set;
    }
}
