package dev.mezzo.core.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.core.Memory;
import dev.mezzo.core.MemoryLimitException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.Scanner;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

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
    @Timeout(120)
    void smallAbandonedBlocksDoNotPileUpInThePool() {
        for (int i = 0; i < 10_000; i++) {
            assertThat(Storage.allocate(8).bytes()).isEqualTo(8);
        }
        while (Memory.liveBytes() > 0) {
            System.gc();
        }
        assertThat(Memory.pooledBytes()).isZero();
    }

    @Test
    void everChangingSizesDoNotFillThePool() {
        for (long bytes = MIB; bytes < 100 * MIB; bytes += bytes / 10) {
            Storage.allocate(bytes).release();
            assertThat(Memory.pooledBytes()).isLessThanOrEqualTo(200 * MIB);
        }
    }

    @Test
    @EnabledOnOs(value = OS.LINUX, disabledReason = "reads resident memory from /proc")
    @Timeout(120)
    void thePoolGivesMemoryBackToTheSystemOnRequestAndWhenIdle() throws IOException {
        for (Runnable giveBack : List.<Runnable>of(Memory::trim, StorageTest::idle)) {
            // Small blocks, since the C library holds on to those that lie below one still in use.
            List<Storage> blocks =
                    Stream.generate(() -> touched(MIB / 16)).limit(16 * 120).toList();
            long full = residentBytes();
            blocks.subList(0, blocks.size() - 1).forEach(Storage::release);
            assertThat(Memory.pooledBytes()).isGreaterThan(100 * MIB);
            giveBack.run();
            assertThat(Memory.pooledBytes()).isZero();
            assertThat(residentBytes()).isLessThan(full - 80 * MIB);
            blocks.getLast().release();
        }
    }

    /** Each interrupt stands for one idle period. */
    private static void idle() {
        while (Memory.pooledBytes() > 0) {
            Thread.getAllStackTraces().keySet().stream()
                    .filter(thread -> thread.getName().equals("mezzo-sweeper"))
                    .forEach(Thread::interrupt);
        }
    }

    private static Storage touched(long bytes) {
        Storage storage = Storage.allocate(bytes);
        MemorySegment.ofAddress(storage.address()).reinterpret(bytes).fill((byte) 1);
        return storage;
    }

    private static long residentBytes() throws IOException {
        try (Scanner status = new Scanner(Path.of("/proc/self/status"), UTF_8)) {
            status.findWithinHorizon("VmRSS:", 0);
            return 1024 * status.nextLong();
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
