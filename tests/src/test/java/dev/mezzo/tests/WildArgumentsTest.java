package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.Memory;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.nn.MultiInputLayer;
import dev.mezzo.tests.PublicApi.Member;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import net.jqwik.api.EdgeCasesMode;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import net.jqwik.api.Tag;
import net.jqwik.api.lifecycle.AfterProperty;
import net.jqwik.api.lifecycle.BeforeProperty;

/** Whatever a public method gets, it answers or refuses in words, leaks nothing, and reads only what was written. */
@Tag("heavy")
class WildArgumentsTest {
    /** Settings of the whole JVM, and the types that exist only inside an operation, a hook or an update. */
    private static final Set<String> NOT_CALLED_DIRECTLY =
            Set.of("Memory", "Threads", "Backend", "Call", "Hook", "Step", "Segments", "RangeKernel");

    private static final List<Member> MEMBERS = PublicApi.MEMBERS.stream()
            .filter(member -> !NOT_CALLED_DIRECTLY.contains(member.owner().getSimpleName()))
            // These exist to refuse.
            .filter(member -> !(MultiInputLayer.class.isAssignableFrom(member.owner())
                    && member.code().getName().equals("forward")))
            .toList();

    private final Set<Member> neverAnswered = new HashSet<>(MEMBERS);

    @BeforeProperty
    void limitMemory() {
        Memory.trim();
        Memory.setLimit(Memory.liveBytes() + (16 << 20));
    }

    /** Few wild arguments suit a convolution, say, so such members get more tries. */
    @AfterProperty
    void everyMemberHasGotPastItsChecks() {
        try {
            for (long seed = 0; seed < 5000 && !neverAnswered.isEmpty(); seed++) {
                for (Member member : List.copyOf(neverAnswered)) {
                    check(member, seed);
                }
            }
        } finally {
            Memory.setLimit(Long.MAX_VALUE);
        }
        assertThat(MEMBERS).hasSizeGreaterThan(600);
        // Chance does not make codes, scales and a shape that go together. ScaledTensorTest does.
        assertThat(neverAnswered).allMatch(member -> member.toString().startsWith("ScaledTensor.ofParts"));
    }

    @Property(seed = "1", tries = 20, shrinking = ShrinkingMode.OFF, edgeCases = EdgeCasesMode.NONE)
    void everyMemberAnswersOrRefuses(@ForAll long seed) {
        MEMBERS.forEach(member -> check(member, seed));
    }

    private void check(Member member, long seed) {
        long own = seed + member.toString().hashCode();
        assertThat(call(member, own, (byte) -1)).isEqualTo(call(member, own, (byte) 0));
    }

    private List<String> call(Member member, long seed, byte litter) {
        litterThePool(litter);
        long live = Memory.liveBytes();
        WildCall call = new WildCall(member, seed);
        if (!call.abandonedALayer) {
            assertThat(Memory.liveBytes())
                    .as("live bytes after %s", call.transcript)
                    .isLessThanOrEqualTo(live);
        }
        if (call.answered) {
            neverAnswered.remove(member);
        }
        return call.transcript;
    }

    /** Fills the blocks that small tensors will get, and the slack behind each, so that a stray read changes a result. */
    private static void litterThePool(byte litter) {
        List<Storage> blocks = new ArrayList<>();
        for (int bytes = 64; bytes <= 704; bytes += 64) {
            for (int i = 0; i < 2048 / bytes + 4; i++) {
                blocks.add(Storage.allocate(bytes));
                MemorySegment.ofAddress(blocks.getLast().address())
                        .reinterpret(bytes + 128L)
                        .fill(litter);
            }
        }
        blocks.forEach(Storage::release);
    }
}
