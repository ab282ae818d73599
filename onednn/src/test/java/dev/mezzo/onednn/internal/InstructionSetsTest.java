package dev.mezzo.onednn.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.bytedeco.dnnl.global.dnnl.dnnl_cpu_isa_avx10_1_512;
import static org.bytedeco.dnnl.global.dnnl.dnnl_cpu_isa_avx10_1_512_amx;
import static org.bytedeco.dnnl.global.dnnl.dnnl_cpu_isa_avx10_1_512_amx_fp16;
import static org.bytedeco.dnnl.global.dnnl.dnnl_cpu_isa_avx10_2_512;
import static org.bytedeco.dnnl.global.dnnl.dnnl_cpu_isa_avx10_2_512_amx_2;
import static org.bytedeco.dnnl.global.dnnl.dnnl_cpu_isa_avx2;
import static org.bytedeco.dnnl.global.dnnl.dnnl_cpu_isa_avx2_vnni_2;
import static org.bytedeco.dnnl.global.dnnl.dnnl_cpu_isa_avx512_core_bf16;
import static org.bytedeco.dnnl.global.dnnl.dnnl_cpu_isa_avx512_core_vnni;

import dev.mezzo.core.DType;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class InstructionSetsTest {
    /** The codes are those of oneDNN's own header. */
    @ParameterizedTest
    @CsvSource({
        dnnl_cpu_isa_avx2 + ", false, false",
        dnnl_cpu_isa_avx2_vnni_2 + ", false, false",
        dnnl_cpu_isa_avx512_core_vnni + ", false, false",
        dnnl_cpu_isa_avx512_core_bf16 + ", true, false",
        dnnl_cpu_isa_avx10_1_512 + ", true, false",
        dnnl_cpu_isa_avx10_1_512_amx + ", true, false",
        dnnl_cpu_isa_avx10_1_512_amx_fp16 + ", true, true",
        dnnl_cpu_isa_avx10_2_512 + ", true, false",
        dnnl_cpu_isa_avx10_2_512_amx_2 + ", true, true"
    })
    void eachSetHasItsUnits(int code, boolean bf16, boolean f16) {
        assertThat(InstructionSets.hasUnitsFor(code, DType.BF16)).isEqualTo(bf16);
        assertThat(InstructionSets.hasUnitsFor(code, DType.F16)).isEqualTo(f16);
    }
}
