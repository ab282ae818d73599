package dev.mezzo.tensor;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F32;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.core.Memory;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.spi.Tensors;
import dev.mezzo.testing.MemoryScoped;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@MemoryScoped
class SegmentsTest {
    private static Tensor twice(Tensor x) {
        return Segments.lend()
                .reading(F32, x)
                .producing(F32, x.shape())
                .runInParallel(x.numel(), 1, (segments, from, to) -> {
                    for (long i = from; i < to; i++) {
                        segments.get(1)
                                .setAtIndex(JAVA_FLOAT, i, 2 * segments.get(0).getAtIndex(JAVA_FLOAT, i));
                    }
                })
                .getFirst();
    }

    @Test
    void aKernelSeesRowMajorValuesWhateverTheLayout() {
        Tensor x = Generator.seeded(1).randn(300, 200);
        for (Tensor view : List.of(x, x.transpose(0, 1), x.slice(0, 7, 16), x.to(BF16), x.slice(0, 0, 0), x.sum())) {
            assertThat(twice(view).toFloatArray()).isEqualTo(view.mul(2).toFloatArray());
        }
    }

    @Test
    void contiguousMemoryIsLentWithoutACopyAndOutlastsAFree() {
        Tensor x = Tensor.of(new float[] {1, 2, 3});
        long live = Memory.liveBytes();
        Segments.lend().reading(F32, x).run(segments -> {
            assertThat(Memory.liveBytes()).isLessThanOrEqualTo(live);
            x.free();
            Tensor.of(new float[] {7, 7, 7});
            assertThat(segments.getFirst().toArray(JAVA_FLOAT)).containsExactly(1, 2, 3);
        });
    }

    @Test
    void deferredAndPackedTensorsShowTheirValues() {
        Tensor weight = Generator.seeded(2).randn(128, 64);
        float[] expected = weight.mul(2).toFloatArray();
        Tensors.linearInPanels(Tensor.ones(1, 64), weight, false, null);
        assertThat(twice(weight).toFloatArray()).isEqualTo(expected);
        Tensor doubled = Fusion.run(() -> {
            Tensor deferred = weight.mul(2);
            Segments.lend()
                    .writing(F32, weight)
                    .run(segments -> segments.getFirst().fill((byte) 0));
            return twice(deferred.mul(0.5));
        });
        assertThat(doubled.toFloatArray()).isEqualTo(expected);
    }

    @Test
    void aWriteReachesAStridedTensorOfAnotherDtype() {
        Tensor x = Tensor.of(new float[] {1, 2, 3, 4}, 2, 2).to(BF16);
        Segments.lend()
                .writing(F32, x.transpose(0, 1))
                .run(all -> all.getFirst().setAtIndex(JAVA_FLOAT, 1, 9));
        assertThat(x.toFloatArray()).containsExactly(1, 2, 9, 4);
        assertThatThrownBy(
                        () -> Segments.lend().writing(BF16, x.expand(3, 2, 2)).run(_ -> {}))
                .hasMessageContaining("expanded");
    }

    @Test
    void autogradNoticesAWriteAndNoGradientIsLostQuietly() {
        Tensor x = Tensor.ones(3).requiresGrad(true);
        Tensor factor = Tensor.ones(3);
        Tensor loss = x.mul(factor).sum();
        Segments.lend().writing(F32, factor).run(_ -> {});
        assertThatThrownBy(loss::backward).hasMessageContaining("changed in place");
        assertThatThrownBy(() -> twice(x)).hasMessageContaining("inside an Operation");
        Operation.named("twice")
                .apply(
                        call -> {
                            call.gradient(0, SegmentsTest::twice);
                            return twice(call.argument(0));
                        },
                        x)
                .sum()
                .backward();
        assertThat(x.grad().toFloatArray()).containsExactly(2, 2, 2);
    }

    @Test
    void aSegmentThrowsOutsideItsCallItsThreadAndItsBounds() {
        List<MemorySegment> escaped = new ArrayList<>();
        Segments.lend().reading(F32, Tensor.ones(3)).run(segments -> {
            MemorySegment lent = segments.getFirst();
            escaped.add(lent);
            assertThatThrownBy(() -> lent.fill((byte) 0)).isInstanceOf(IllegalArgumentException.class);
            assertThatThrownBy(() -> lent.getAtIndex(JAVA_FLOAT, 3)).isInstanceOf(IndexOutOfBoundsException.class);
            assertThatThrownBy(
                            CompletableFuture.supplyAsync(() -> lent.get(JAVA_FLOAT, 0), Thread::startVirtualThread)
                                    ::join)
                    .hasCauseInstanceOf(WrongThreadException.class);
        });
        assertThatThrownBy(() -> escaped.getFirst().get(JAVA_FLOAT, 0)).isInstanceOf(IllegalStateException.class);
    }

    @Test
    void aShareThatThrowsLeaksNothing() {
        long live = Memory.liveBytes();
        Segments loan = Segments.lend().producing(F32, Shape.of(1 << 16));
        assertThatThrownBy(() -> loan.runInParallel(
                        1 << 16, 1, (_, _, to) -> assertThat(to).isLessThan(1 << 16)))
                .isInstanceOf(AssertionError.class);
        assertThatThrownBy(() -> loan.runInParallel(-1, 1, (_, _, _) -> {})).hasMessageContaining("-1 items");
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(live);
    }

    @Test
    void aWrappedSegmentIsSharedAndItsArenaStaysOpen() {
        Arena arena = Arena.ofShared();
        MemorySegment segment = arena.allocate(12 + Segments.PADDING, 4);
        Tensor first = Segments.wrap(segment, F32, 3);
        Tensor second = Segments.wrap(segment, F32, 2);
        Tensor view = first.slice(0, 1, 3);
        segment.setAtIndex(JAVA_FLOAT, 1, 5);
        first.addInPlace(1).free();
        second.free();
        assertThatThrownBy(arena::close).isInstanceOf(IllegalStateException.class);
        assertThat(view.toFloatArray()).containsExactly(6, 1);
        assertThat(segment.asSlice(0, 16).toArray(JAVA_FLOAT)).containsExactly(1, 6, 1, 0);
        view.free();
        arena.close();
        assertThatThrownBy(() -> Segments.wrap(segment, F32, 3)).hasMessageContaining("has been closed");
    }

    @Test
    void aMappedFileIsNeverWrittenOrPacked(@TempDir Path folder) throws IOException {
        Tensor weight = Generator.seeded(3).randn(128, 64);
        byte[] bytes = new byte[128 * 64 * 4 + Segments.PADDING];
        weight.copyTo(MemorySegment.ofArray(bytes).asSlice(0, 128 * 64 * 4));
        try (FileChannel file = FileChannel.open(Files.write(folder.resolve("weight"), bytes));
                Arena arena = Arena.ofShared();
                var _ = MemoryScope.open()) {
            Tensor mapped =
                    Segments.wrap(file.map(FileChannel.MapMode.READ_ONLY, 0, bytes.length, arena), F32, 128, 64);
            assertThat(Tensors.linearInPanels(Tensor.ones(1, 64), mapped, false, null)
                            .toFloatArray())
                    .isEqualTo(Tensors.linearInPanels(Tensor.ones(1, 64), weight, false, null)
                            .toFloatArray());
            assertThatThrownBy(() -> mapped.addInPlace(1)).hasMessageContaining("read-only");
            assertThatThrownBy(() -> Segments.lend().writing(F32, mapped).run(_ -> {}))
                    .hasMessageContaining("read-only");
        }
    }

    @Test
    void whatKernelsCouldNotReadSafelyIsNotWrapped() {
        MemorySegment segment = Arena.ofAuto().allocate(256, 4);
        assertThatThrownBy(() -> Segments.wrap(segment, F32, 33)).hasMessageContaining("128 bytes of padding");
        assertThatThrownBy(() -> Segments.wrap(segment.asSlice(1), F32, 1)).hasMessageContaining("multiple of 4");
        assertThatThrownBy(() -> Segments.wrap(MemorySegment.ofArray(new float[99]), F32, 1))
                .hasMessageContaining("heap");
        try (Arena confined = Arena.ofConfined()) {
            assertThatThrownBy(() -> Segments.wrap(confined.allocate(256), F32, 1))
                    .hasMessageContaining("confined");
        }
        assertThat(Segments.wrap(segment, F32, 32).sum().item()).isZero();
    }
}
