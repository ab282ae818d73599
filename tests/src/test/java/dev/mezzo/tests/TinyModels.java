package dev.mezzo.tests;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/** The tiny random models of the models module's tests. */
final class TinyModels {
    static final Path ROOT = Page.ROOT.resolve("models/src/test/resources/transformers");

    private static final Map<String, String> STAND_INS = Map.of(
            "sentence-transformers/all-MiniLM-L6-v2",
            "bert",
            "cross-encoder/ms-marco-MiniLM-L6-v2",
            "bert-reranker",
            "dslim/bert-base-NER",
            "bert-tokens",
            "HuggingFaceTB/SmolLM2-135M",
            "llama",
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            "../chat",
            "stable-diffusion-v1-5",
            "../diffusers/sd1");

    private TinyModels() {}

    /** Makes the names that the manual uses into paths, for a program that runs in this folder. */
    static void standInForRealOnes(Path folder) throws IOException {
        for (Map.Entry<String, String> model : STAND_INS.entrySet()) {
            Path link = folder.resolve(model.getKey());
            Files.createDirectories(link.getParent());
            Files.createSymbolicLink(link, ROOT.resolve(model.getValue()).toAbsolutePath());
        }
    }
}
