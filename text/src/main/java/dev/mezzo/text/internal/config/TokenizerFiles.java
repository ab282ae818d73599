package dev.mezzo.text.internal.config;

import dev.mezzo.text.json.Field;
import dev.mezzo.text.json.JsonFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/**
 * The files that describe a tokenizer. All but the first may be absent.
 *
 * @param tokenizer {@code tokenizer.json}, or only its model if the folder has older files in its place
 * @param settings {@code tokenizer_config.json}
 * @param specialTokens {@code special_tokens_map.json}
 * @param addedTokens {@code added_tokens.json}
 * @param modelConfig {@code config.json}
 */
record TokenizerFiles(
        Field tokenizer,
        Field settings,
        Field specialTokens,
        Field addedTokens,
        Field modelConfig,
        ChatSource chat,
        boolean onlyVocabulary) {
    private static final String TOKENIZER = "tokenizer.json";

    /** The first of these that a folder has holds the vocabulary. */
    private static final List<String> MAIN_FILES =
            List.of(TOKENIZER, VocabularyFiles.WORD_LIST, VocabularyFiles.VOCABULARY);

    static TokenizerFiles read(Path fileOrFolder) throws IOException {
        Path file = locate(fileOrFolder);
        // A file of another name need not belong to the model whose folder it is in.
        boolean inFolder = MAIN_FILES.stream().anyMatch(file::endsWith);
        Field settings = sibling(file, "tokenizer_config.json", inFolder);
        // The field added_tokens_decoder replaced two files, which may be stale beside it.
        boolean oldLayout = inFolder && !settings.get("added_tokens_decoder").isPresent();
        return new TokenizerFiles(
                file.endsWith(VocabularyFiles.WORD_LIST)
                        ? VocabularyFiles.wordPiece(file)
                        : file.endsWith(VocabularyFiles.VOCABULARY)
                                ? VocabularyFiles.bytePairs(file)
                                : JsonFile.read(file),
                settings,
                sibling(file, "special_tokens_map.json", oldLayout),
                sibling(file, "added_tokens.json", oldLayout),
                sibling(file, "config.json", inFolder),
                ChatSource.read(settings.get("chat_template"), inFolder ? file.resolveSibling("") : null),
                inFolder && !file.endsWith(TOKENIZER));
    }

    private static Path locate(Path fileOrFolder) throws IOException {
        if (!Files.exists(fileOrFolder)) {
            throw new NoSuchFileException(fileOrFolder.toString(), null, "no such file or folder");
        }
        if (!Files.isDirectory(fileOrFolder)) {
            return fileOrFolder;
        }
        return mainFile(fileOrFolder)
                .orElseThrow(
                        () -> new NoSuchFileException(
                                fileOrFolder.toString(),
                                null,
                                "the folder has no tokenizer.json, vocab.txt or vocab.json; make a tokenizer.json from its other files in"
                                        + " Python, with transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)"));
    }

    private static Optional<Path> mainFile(Path folder) {
        return MAIN_FILES.stream()
                .map(folder::resolve)
                .filter(file -> Files.exists(file, LinkOption.NOFOLLOW_LINKS))
                .findFirst();
    }

    /** A link that leads nowhere is refused, since the ids may depend on the file that is lost. */
    private static Field sibling(Path file, String name, boolean wanted) throws IOException {
        Path sibling = file.resolveSibling(name);
        return wanted && Files.exists(sibling, LinkOption.NOFOLLOW_LINKS)
                ? JsonFile.read(sibling)
                : JsonFile.absent(sibling);
    }
}
