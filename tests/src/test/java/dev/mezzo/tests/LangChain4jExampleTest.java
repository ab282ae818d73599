package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.store.embedding.CosineSimilarity;
import dev.mezzo.models.Embedder;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LangChain4jExampleTest {
    @Test
    void embedsEachSegmentInOrder(@TempDir Path classes) throws IOException, ReflectiveOperationException {
        Path source = Page.ROOT.resolve("examples/langchain4j/src/main/java/example/MezzoEmbeddingModel.java");
        assertThat(Javac.compile(List.of(source), classes, List.of())).isEmpty();
        Embedder embedder = Embedder.load(TinyModels.ROOT.resolve("bert"));

        try (var loader = new URLClassLoader(new URL[] {classes.toUri().toURL()})) {
            var model = (EmbeddingModel) loader.loadClass("example.MezzoEmbeddingModel")
                    .getConstructor(Embedder.class)
                    .newInstance(embedder);
            var both = model.embedAll(
                            List.of(TextSegment.from("a longer text comes first"), TextSegment.from("tensor")))
                    .content();
            var alone = model.embed("tensor").content();

            assertThat(alone.vector()).hasSize(model.dimension()).containsExactly(embedder.embed("tensor"));
            assertThat(CosineSimilarity.between(both.get(1), alone)).isCloseTo(1, within(1e-6));
            assertThat(CosineSimilarity.between(both.get(0), alone)).isLessThan(0.9999);
        }
    }
}
