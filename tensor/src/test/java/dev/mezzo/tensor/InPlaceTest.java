package dev.mezzo.tensor;

import static dev.mezzo.tensor.support.Samples.vector;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.mezzo.core.DType;
import dev.mezzo.testing.MemoryScoped;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

@MemoryScoped
class InPlaceTest {
    private static final List<UnaryOperator<Tensor>> WRITES = List.of(
            x -> x.addInPlace(1),
            x -> x.subInPlace(1),
            x -> x.mulInPlace(2),
            x -> x.divInPlace(2),
            x -> x.addInPlace(vector(1), 2),
            x -> x.clampInPlace(0, 1),
            x -> x.fillInPlace(1),
            x -> x.copyInPlace(vector(1)));

    @Test
    void writingToASliceChangesJustThatPartOfItsBase() {
        for (UnaryOperator<Tensor> write : WRITES) {
            Tensor base = Tensor.full(8, DType.F32, 100);
            Tensor part = base.slice(0, 3, 40);
            assertThat(write.apply(part)).isSameAs(part);
            assertThat(base.ne(8).toBooleanArray())
                    .containsExactly(Tensor.arange(100)
                            .ge(3)
                            .logicalAnd(Tensor.arange(100).lt(40))
                            .toBooleanArray());
        }
    }

    @Test
    void anOverlappingSourceIsReadAsItWas() {
        Tensor shifted = Tensor.arange(5000);
        shifted.slice(0, 1, 5000).copyInPlace(shifted.slice(0, 0, 4999));
        assertThat(shifted.toLongArray())
                .isEqualTo(LongStream.range(-1, 4999).map(i -> Math.max(i, 0)).toArray());

        Tensor square = Tensor.arange(3600).reshape(60, 60);
        square.addInPlace(square.transpose(0, 1));
        assertThat(square.toLongArray())
                .isEqualTo(LongStream.range(0, 3600)
                        .map(i -> i + i % 60 * 60 + i / 60)
                        .toArray());

        Tensor same = vector(2, 3);
        assertThat(same.mulInPlace(same).toFloatArray()).containsExactly(4, 9);
        assertThat(same.subInPlace(same.select(0, 0)).toFloatArray()).containsExactly(0, 5);
    }

    @Test
    void anExpandedTargetIsRefused() {
        for (UnaryOperator<Tensor> write : WRITES) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> write.apply(vector(1).expand(3)))
                    .withMessageContainingAll("InPlace", "expanded", "copy()");
        }
    }

    @Test
    void aResultThatDoesNotFitChangesNothing() {
        Tensor counts = Tensor.arange(2);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> counts.addInPlace(0.5))
                .withMessageContainingAll("F32", "I64");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> counts.addInPlace(Tensor.arange(4).reshape(2, 2)))
                .withMessageContainingAll("[2, 2]", "[2]");
        assertThat(counts.toLongArray()).containsExactly(0, 1);
    }

    @Test
    void operandsThatRequireGradientsNeedRecordingOff() {
        for (UnaryOperator<Tensor> write : WRITES) {
            Tensor weight = vector(8).requiresGrad(true);
            assertThatIllegalStateException()
                    .isThrownBy(() -> write.apply(weight))
                    .withMessageContaining("Autograd.off()");
            assertThat(weight.item()).isEqualTo(8);
            try (var _ = Autograd.off()) {
                assertThat(write.apply(weight).item()).isNotEqualTo(8);
            }
            assertThat(weight.requiresGrad()).isTrue();
        }
        assertThatIllegalStateException()
                .isThrownBy(() -> vector(1).addInPlace(vector(1).requiresGrad(true)));
    }

    @Test
    void changingASavedValueThroughAnyViewFailsBackward() {
        for (UnaryOperator<Tensor> write : WRITES) {
            Tensor weight = vector(1, 2).requiresGrad(true);
            Tensor factor = vector(3, 4);
            Tensor loss = weight.mul(factor).sum();
            var _ = write.apply(factor.slice(0, 1, 2));
            assertThatIllegalStateException().isThrownBy(loss::backward).withMessageContainingAll("mul", "in place");
            assertThat(weight.grad()).isNull();
        }
    }

    @Test
    void changingAValueThatWasNotSavedIsHarmless() {
        Tensor weight = vector(1).requiresGrad(true);
        Tensor offset = vector(3);
        Tensor loss = weight.add(offset);
        offset.fillInPlace(0);
        loss.backward();
        assertThat(weight.grad().item()).isEqualTo(1);
    }

    @Test
    void viewsShareMemoryAndOtherResultsDoNot() {
        Tensor base = Tensor.zeros(2, 3);
        List<Tensor> views = List.of(
                base.reshape(6),
                base.transpose(0, 1),
                base.expand(2, 2, 3),
                base.select(1, 1),
                base.chunk(2, 0).getLast(),
                base.detach(),
                base.contiguous(),
                base.to(DType.F32));
        List<Tensor> copies = List.of(
                base.copy(),
                base.toCopy(DType.F32),
                base.transpose(0, 1).reshape(6),
                base.repeat(1, 1),
                base.flip(),
                base.pad(0, 0),
                base.tril(5),
                base.add(0),
                Tensor.cat(List.of(base), 0),
                base.unsqueeze(0).sum(0),
                base.dropout(0, Generator.seeded(1)));
        base.fillInPlace(1);
        assertThat(views).allSatisfy(view -> assertThat(view.toFloatArray()).containsOnly(1));
        assertThat(copies).allSatisfy(copy -> assertThat(copy.toFloatArray()).containsOnly(0));
    }
}
