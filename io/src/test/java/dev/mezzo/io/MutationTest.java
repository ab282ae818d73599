package dev.mezzo.io;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.tensor.MemoryScope;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.statistics.Statistics;

class MutationTest {
    record Edit(int position, byte value) {}

    @Property(seed = "1", tries = 2500)
    void aDamagedFileIsReadOrRefusedInOneLine(@ForAll("samples") String sample, @ForAll("edits") List<Edit> edits)
            throws IOException {
        byte[] bytes = Files.readAllBytes(Samples.python(sample));
        edits.forEach(edit -> bytes[edit.position() % bytes.length] = edit.value());
        Path file = Files.write(Files.createTempFile("mutated", ""), bytes);
        try (var _ = MemoryScope.open();
                TensorFile opened = TensorFile.open(file)) {
            long loaded = 0;
            for (String name : opened.names().stream().filter(opened::canRead).toList()) {
                assertThat(opened.read(name).shape()).isEqualTo(opened.shape(name));
                loaded += opened.stream(name).byteSize();
            }
            Statistics.collect("read");
            assertThat(loaded).isLessThan(bytes.length);
        } catch (IOException refusal) {
            Statistics.collect("refused");
            assertThat(refusal.getMessage()).startsWith(file + ": ").doesNotContainPattern("\\p{Cc}");
        } finally {
            Files.delete(file);
        }
        // An edit among the values leaves a valid file, so a reader that refuses everything fails here.
        Statistics.coverage(outcomes -> {
            outcomes.check("read").percentage(share -> share > 10);
            outcomes.check("refused").percentage(share -> share > 10);
        });
    }

    @Provide
    Arbitrary<String> samples() {
        return Arbitraries.of(
                "every-dtype.safetensors",
                "odd-shapes-and-names.safetensors",
                "float32.npy",
                "version-3.npy",
                "compressed.npz",
                "foreign.safetensors");
    }

    /** Digits and punctuation get further into a header than random bytes do. */
    @Provide
    Arbitrary<List<Edit>> edits() {
        Arbitrary<Byte> syntax =
                Arbitraries.of("0123456789-,:'\"[]{}() <>".toCharArray()).map(c -> (byte) (char) c);
        Arbitrary<Integer> positions = Arbitraries.randomValue(random -> random.nextInt(1 << 20));
        return Combinators.combine(positions, Arbitraries.oneOf(syntax, Arbitraries.bytes()))
                .as(Edit::new)
                .list()
                .ofMinSize(1)
                .ofMaxSize(3);
    }
}
