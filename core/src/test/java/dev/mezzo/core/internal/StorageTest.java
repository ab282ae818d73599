package dev.mezzo.core.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.core.Memory;
import dev.mezzo.core.MemoryLimitException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class StorageTest {
    private static final long MIB = 1 << 20;

    @BeforeEach
    @AfterEach
    void startClean() {
        Memory.setLimit(Long.MAX_VALUE);
        Memory.trim();
        Memory.resetPeak();
    }

    @Test
    void theLastHolderReturnsMemoryToThePoolAndTheNextRequestReusesIt() {
        Storage storage = Storage.allocate(4000);
        assertThat(storage.tryRetain()).isTrue();
        storage.release();
        assertThat(Memory.liveBytes()).isEqualTo(4000);
        storage.release();
        assertThat(storage.tryRetain()).isFalse();
        assertThat(List.of(Memory.liveBytes(), Memory.peakBytes(), Memory.pooledBytes()))
                .containsExactly(0L, 4000L, 4096L);

        Storage next = Storage.allocate(4090);
        assertThat(next.address()).isEqualTo(storage.address());
        next.release();
        Memory.trim();
        assertThat(Memory.pooledBytes()).isZero();
    }

    @Test
    void liveBlocksAreAlignedAndNeverOverlap() {
        Random random = new Random(1);
        List<Storage> live = new ArrayList<>();
        for (int i = 0; i < 5000; i++) {
            live.add(Storage.allocate(random.nextLong(1L << random.nextInt(18))));
            if (random.nextInt(3) > 0) {
                live.remove(random.nextInt(live.size())).release();
            }
        }
        live.sort(Comparator.comparingLong(Storage::address));
        for (int i = 1; i < live.size(); i++) {
            assertThat(live.get(i).address() % 64).isZero();
            assertThat(live.get(i).address())
                    .isGreaterThan(live.get(i - 1).address() + live.get(i - 1).bytes());
        }
        live.forEach(Storage::release);
        assertThat(Memory.liveBytes()).isZero();
    }

    @Test
    void abandonedStorageIsCollectedBeforeMemoryGrowsFar() {
        for (int i = 0; i < 300; i++) {
            assertThat(Storage.allocate(16 * MIB).bytes()).isEqualTo(16 * MIB);
        }
        assertThat(Memory.peakBytes()).isLessThanOrEqualTo(256 * MIB);
    }

    @Test
    void everChangingSizesDoNotFillThePool() {
        for (long bytes = MIB; bytes < 100 * MIB; bytes += bytes / 10) {
            Storage.allocate(bytes).release();
            assertThat(Memory.pooledBytes()).isLessThanOrEqualTo(200 * MIB);
        }
    }

    @Test
    void theLimitSaysWhatWasAskedForAndWhatIsLive() {
        Memory.setLimit(900);
        Storage held = Storage.allocate(600);
        assertThatThrownBy(() -> Storage.allocate(400))
                .isInstanceOf(MemoryLimitException.class)
                .hasMessageStartingWith("cannot allocate 400 bytes: 600 are live and the limit is 900");
        held.release();
        assertThat(Storage.allocate(400).bytes()).isEqualTo(400);
    }

    @Test
    void moreThanTheMachineHasIsRefused() {
        assertThatThrownBy(() -> Storage.allocate(1L << 50)).isInstanceOf(MemoryLimitException.class);
    }
}
