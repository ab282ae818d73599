package dev.mezzo.text.internal.pipeline;

import dev.mezzo.text.internal.decode.Decoder;
import dev.mezzo.text.internal.json.Field;
import dev.mezzo.text.internal.json.JsonFile;
import dev.mezzo.text.internal.model.Model;
import dev.mezzo.text.internal.unicode.Characters;
import dev.mezzo.text.internal.words.Growth;
import dev.mezzo.text.internal.words.Normalizer;
import dev.mezzo.text.internal.words.Piece;
import dev.mezzo.text.internal.words.PreTokenizer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** The parts that a {@code tokenizer.json} describes, in the order in which a text meets them. */
public record Pipeline(
        Tokens tokens,
        Normalizer normalizer,
        PreTokenizer preTokenizer,
        Model model,
        PostProcessor postProcessor,
        Padding padding,
        Decoder decoder) {

    public static Pipeline read(Path fileOrFolder) throws IOException {
        Path file = locate(fileOrFolder);
        Field root = JsonFile.read(file);
        Field version = root.get("version");
        if (version.isPresent() && !version.text().equals("1.0")) {
            throw version.mismatch("'1.0'");
        }
        Model model = Model.read(root.get("model"));
        Growth growth = new Growth();
        Normalizer normalizer = Normalizer.read(root.get("normalizer"), growth);
        Tokens tokens = new Tokens(root.get("added_tokens"), model.vocabulary(), normalizer);
        return new Pipeline(
                tokens,
                normalizer,
                PreTokenizer.read(root.get("pre_tokenizer"), growth),
                model,
                PostProcessor.read(root.get("post_processor"), tokens.idLimit() - 1),
                Padding.read(root.get("padding"), file.resolveSibling("tokenizer_config.json"), tokens),
                new Decoder(root.get("decoder")));
    }

    private static Path locate(Path fileOrFolder) throws IOException {
        if (!Files.exists(fileOrFolder)) {
            throw new NoSuchFileException(fileOrFolder.toString(), null, "no such file or folder");
        }
        Path file = Files.isDirectory(fileOrFolder) ? fileOrFolder.resolve("tokenizer.json") : fileOrFolder;
        if (!Files.exists(file)) {
            throw new NoSuchFileException(
                    fileOrFolder.toString(),
                    null,
                    "the folder has no tokenizer.json; make one from its other files in Python, with"
                            + " transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)");
        }
        return file;
    }

    /** The ids of a text, without the template's special tokens. */
    public int[] encode(String text) {
        IntStream.Builder ids = IntStream.builder();
        Consumer<Piece> encodeWord = word -> model.encode(word.text(), ids);
        Consumer<Piece> encodeNormalized = piece -> preTokenizer.split(piece, encodeWord);
        Consumer<Piece> encodeRaw =
                piece -> tokens.inNormalizedText().split(normalizer.normalize(piece), ids, encodeNormalized);
        tokens.inRawText().split(Piece.whole(Characters.wellFormed(text)), ids, encodeRaw);
        return ids.build().toArray();
    }
}
