package dev.mezzo.tensor;

import static dev.mezzo.tensor.support.Samples.vector;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.support.Case;
import dev.mezzo.testing.MemoryScoped;
import java.util.List;
import org.junit.jupiter.api.Test;

@MemoryScoped
class PromotionTest {
    private static Tensor one(String dtype, String rank) {
        Tensor vector = Tensor.ones(DType.valueOf(dtype), 1);
        return rank.equals("0") ? vector.reshape() : vector;
    }

    @Test
    void everyPairOfOperandsMeetsInPyTorchsDtype() {
        List<String> table = Case.lines("promotion.txt");
        assertThat(table).hasSize(20 * 22);
        for (String line : table) {
            String[] words = line.split(" ", -1);
            Tensor left = one(words[0], words[1]);
            Tensor product = switch (words[2]) {
                case "long" -> left.mul(1);
                case "double" -> left.mul(1.0);
                default -> left.mul(one(words[2], words[3]));
            };
            assertThat(product.dtype()).as(line).isEqualTo(DType.valueOf(words[4]));
            assertThat(product.item()).as(line).isEqualTo(1);
        }
    }

    @Test
    void fp8NeverPromotesSilently() {
        Tensor stored = Tensor.ones(DType.F8_E4M3, 2, 2);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> stored.add(Tensor.ones(2)))
                .withMessageContainingAll("add", "F8_E4M3", "cast");
        assertThat(stored.matmul(stored).dtype()).isEqualTo(DType.F32);
        assertThat(stored.matmul(Tensor.ones(DType.BF16, 2)).dtype()).isEqualTo(DType.BF16);
    }

    @Test
    void longsKeepAllTheirDigits() {
        long big = (1L << 62) + 1;
        Tensor x = Tensor.of(new long[] {big, big - 1});
        assertThat(x.add(2).toLongArray()).containsExactly(big + 2, big + 1);
        assertThat(x.eq(big).toBooleanArray()).containsExactly(true, false);
        assertThat(x.max().toLongArray()).containsExactly(big);
        assertThat(x.argmin().toLongArray()).containsExactly(1);
        assertThat(x.clamp(big, big + 1).toLongArray()).containsExactly(big, big);
        assertThat(x.matmul(Tensor.of(new long[] {1, -1})).toLongArray()).containsExactly(1);
        assertThat(Tensor.arange(big, big + 2, 1, DType.I64).toLongArray()).containsExactly(big, big + 1);
    }

    @Test
    void narrowIntegersWrapButSumInLongs() {
        Tensor bytes = Tensor.of(new int[] {200, 100}).to(DType.U8);
        assertThat(bytes.add(bytes).toIntArray()).containsExactly(144, 200);
        assertThat(bytes.sum().toLongArray()).containsExactly(300);
    }

    @Test
    void booleansCountAsZeroAndOneWherePyTorchRefusesThem() {
        Tensor flags = Tensor.of(new boolean[] {false, true});
        for (Tensor same : List.of(flags.abs(), flags.floor(), flags.ceil(), flags.round(), flags.relu())) {
            assertThat(same.toBooleanArray()).containsExactly(false, true);
        }
        assertThat(flags.argmax().item()).isEqualTo(1);
        assertThat(flags.matmul(flags).item()).isEqualTo(1);
        assertThat(flags.gelu().toFloatArray())
                .containsExactly(vector(0, 1).gelu().toFloatArray());
    }
}
