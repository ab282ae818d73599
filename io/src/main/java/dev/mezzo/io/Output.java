package dev.mezzo.io;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.mezzo.io.internal.draft.FileDraft;
import dev.mezzo.io.internal.draft.FolderDraft;
import dev.mezzo.io.internal.draft.ModelFiles;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

/**
 * A file or a model's folder that is about to be written. Immutable.
 *
 * {@snippet :
 * Output output = Output.to(target).withInputs(base, examples).checkFolder(); // before the work starts
 * output.writeFolder(draft -> Files.writeString(draft.resolve("config.json"), config));
 * }
 *
 * <p>After an error, a full disk or a kill, the output is the old one or the new one, whole. It is never an input or
 * inside one, and it replaces nothing unless {@link #withOverwrite} allows that. Whatever is refused is an {@link
 * IOException} that names the path and the fix.
 */
public final class Output {
    private static final int MAX_LINKS = 40;

    private final Path path;
    private final List<Path> inputs;
    private final boolean overwrite;
    private final List<String> extraFiles;

    /** Files that turn up in a folder after it has passed its check must not cost the work that was done since. */
    private final boolean checked;

    /**
     * Fills a draft.
     *
     * @param <D> a channel for a file, or the path of an empty folder
     */
    @FunctionalInterface
    public interface Content<D> {
        /** Writes all of the output, and leaves a channel open. */
        void writeTo(D draft) throws IOException;
    }

    private Output(Path path, List<Path> inputs, boolean overwrite, List<String> extraFiles, boolean checked) {
        this.path = path;
        this.inputs = inputs;
        this.overwrite = overwrite;
        this.extraFiles = extraFiles;
        this.checked = checked;
    }

    /** Names an output, and touches nothing yet. If the path is a symbolic link, the output is what it points to. */
    public static Output to(Path path) {
        return new Output(path, List.of(), false, List.of(), false);
    }

    /** Adds files and folders that the work reads. The output may not replace any of them, or lie inside one. */
    public Output withInputs(Path... more) {
        return new Output(path, Stream.concat(inputs.stream(), Stream.of(more)).toList(), overwrite, extraFiles, false);
    }

    /** Allows or forbids replacing a file, or the model in a folder. */
    public Output withOverwrite(boolean allowed) {
        return new Output(path, inputs, allowed, extraFiles, false);
    }

    /** Names files, such as a checkpoint, that count as a part of the model in a folder, and are replaced with it. */
    public Output withModelFiles(String... names) {
        return new Output(path, inputs, overwrite, List.of(names), false);
    }

    /** Returns the path as it was given. */
    public Path path() {
        return path;
    }

    /** Refuses now what {@link #writeFile} would refuse later, and returns this output. */
    public Output checkFile() throws IOException {
        requireRoom(fileTarget().resolveSibling(""));
        return this;
    }

    /** Refuses now what {@link #writeFolder} would refuse later, and returns the output to write. */
    public Output checkFolder() throws IOException {
        Path nearest = folderTarget();
        while (!Files.exists(nearest)) {
            nearest = Objects.requireNonNull(nearest.getParent());
        }
        requireRoom(nearest);
        return new Output(path, inputs, overwrite, extraFiles, true);
    }

    /** Writes a file of these bytes. */
    public void write(byte[] bytes) throws IOException {
        writeFile(channel -> RawElements.write(ByteBuffer.wrap(bytes), channel));
    }

    /** Writes a file. One that it replaces keeps its permissions, and a read-only one is not replaced. */
    public void writeFile(Content<FileChannel> content) throws IOException {
        Path target = fileTarget();
        try (FileDraft draft = FileDraft.of(target)) {
            content.writeTo(draft.channel());
            fileTarget();
            draft.commit();
        } catch (IOException e) {
            throw notWritten(e);
        }
    }

    /**
     * Writes a model's folder, and makes its parents if need be. Every file of a model that is there goes, even if the
     * new one has none of that name. Other files stay. A folder that is not empty and holds no model is refused.
     */
    public void writeFolder(Content<Path> content) throws IOException {
        Path target = folderTarget();
        try (FolderDraft draft = FolderDraft.of(target)) {
            try {
                content.writeTo(draft.path());
                Set<Path> replaced = new TreeSet<>(ModelFiles.in(target, extraFiles));
                replaced.addAll(draft.files());
                requireReplaceable(target, replaced);
                draft.commit(replaced);
            } catch (IOException e) {
                throw notWritten(e);
            }
        }
    }

    /**
     * Completes or undoes a save of a folder that was killed while it exchanged the files. Mezzo calls this before it
     * reads or writes a model's folder. It does nothing in any other case, or without the permission to write.
     */
    public static void recover(Path folder) throws IOException {
        FolderDraft.recover(folder);
    }

    private Path fileTarget() throws IOException {
        // Before following links by hand, since the one behind /dev/stdout may lead to no path.
        if (Files.exists(path) && !Files.isRegularFile(path)) {
            throw refusal("this is a folder, pipe or device; name a file to write");
        }
        Path target = resolved(path, MAX_LINKS);
        Path folder = Objects.requireNonNull(target.getParent());
        if (!Files.isDirectory(folder)) {
            throw refusal("there is no folder %s; create it first".formatted(folder));
        }
        requireApartFromInputs(target);
        requireWritable(target);
        if (!overwrite && Files.exists(target) && Files.size(target) > 0) {
            throw refusal("this file exists; name another, or pass --overwrite to replace it");
        }
        // A model.safetensors hides the shards beside it from every reader.
        if (!overwrite && ModelFiles.isWeights(target) && ModelFiles.holdsModel(folder, List.of())) {
            throw refusal("this would replace the model in its folder; name another file, or pass --overwrite");
        }
        return target;
    }

    private Path folderTarget() throws IOException {
        Path target = resolved(path, MAX_LINKS);
        for (Path above = target; above != null; above = above.getParent()) {
            if (Files.exists(above) && !Files.isDirectory(above)) {
                throw refusal("%s is a file; name a folder to save the model in".formatted(above));
            }
        }
        requireApartFromInputs(target);
        if (Files.exists(target)) {
            recover(target);
            if (!checked && !ModelFiles.holdsModel(target, extraFiles) && !ModelFiles.isEmpty(target)) {
                throw refusal("this folder is not empty, and holds no model; name a new or an empty folder");
            }
            requireReplaceable(target, ModelFiles.in(target, extraFiles));
        }
        return target;
    }

    private void requireReplaceable(Path folder, Set<Path> names) throws IOException {
        for (Path name : names) {
            Path file = folder.resolve(name);
            if (!Files.exists(file, NOFOLLOW_LINKS)) {
                continue;
            }
            // As in Hugging Face's cache, whose snapshots must stay what was downloaded.
            if (Files.isDirectory(file)
                    || (ModelFiles.isWeights(name) && Files.isSymbolicLink(file))
                    || !FolderDraft.staysInside(folder, name)) {
                throw refusal("its %s is a link or a folder, and not the model's own file; save in a new folder"
                        .formatted(name));
            }
            requireApartFromInputs(file);
            requireWritable(file);
            if (!overwrite) {
                throw refusal("this folder holds a model; name another, or pass --overwrite to replace it");
            }
        }
    }

    private void requireApartFromInputs(Path target) throws IOException {
        for (Path input : inputs) {
            // A pipe has no place in a folder, and its link may lead nowhere.
            if (Files.exists(input) && !Files.isRegularFile(input) && !Files.isDirectory(input)) {
                continue;
            }
            Path source = resolved(input, MAX_LINKS);
            boolean touches = target.startsWith(source);
            if (Files.isDirectory(source) && Files.isRegularFile(target, NOFOLLOW_LINKS)) {
                // A model's files may be links to the output.
                for (Path name : ModelFiles.in(source, List.of())) {
                    touches |= resolved(source.resolve(name), MAX_LINKS).equals(target);
                }
            }
            if (touches) {
                throw refusal("writing here would change the input %s; name a place outside it".formatted(input));
            }
        }
    }

    /** A rename would replace a read-only file without complaint. */
    private static void requireWritable(Path file) throws IOException {
        if (Files.exists(file) && !Files.isWritable(file)) {
            throw new AccessDeniedException(file.toString());
        }
    }

    /** Permissions do not tell of a read-only or a full file system, and a trial does. */
    private void requireRoom(Path folder) throws IOException {
        try (FileDraft trial = FileDraft.of(folder.resolve("trial"))) {
            RawElements.write(ByteBuffer.allocate(1), trial.channel());
        } catch (IOException e) {
            throw refusal("the folder %s takes no new files (%s); name another".formatted(folder, cause(e)));
        }
    }

    /** Unlike {@code toRealPath}, this also follows links to what is yet to be made. */
    private Path resolved(Path given, int linksLeft) throws IOException {
        Path file = given.toAbsolutePath();
        Path parent = file.getParent();
        if (parent == null || Files.exists(file)) {
            return file.toRealPath();
        } else if (!Files.isSymbolicLink(file)) {
            Path place = resolved(parent, linksLeft).resolve(file.getFileName()).normalize();
            return Files.exists(place) ? place.toRealPath() : place;
        } else if (linksLeft == 0) {
            throw refusal("its symbolic links form a loop; name another path");
        }
        return resolved(file.resolveSibling(Files.readSymbolicLink(file)), linksLeft - 1);
    }

    private IOException refusal(String reason) {
        return new Origin(path).refusal(reason);
    }

    /** An exception about an input, or a refusal, already names its file. */
    private IOException notWritten(IOException failure) {
        return failure instanceof CheckedCast.LossException
                        || (failure instanceof FileSystemException && !isAboutADraft(failure))
                ? failure
                : new IOException("%s: not written, and left as it was: %s".formatted(path, cause(failure)), failure);
    }

    private static boolean isAboutADraft(IOException failure) {
        String message = String.valueOf(failure.getMessage());
        return message.contains(FolderDraft.NAME) || message.contains(FileDraft.SUFFIX);
    }

    private static String cause(IOException failure) {
        if (Thread.currentThread().isInterrupted()) {
            return "the thread was interrupted";
        } else if (failure.getCause() instanceof IOException deeper) {
            return cause(deeper);
        }
        return switch (failure) {
            case AccessDeniedException _ -> "no permission";
            case FileSystemException named -> Objects.requireNonNullElse(named.getReason(), named.toString());
            default -> String.valueOf(failure.getMessage());
        };
    }
}
