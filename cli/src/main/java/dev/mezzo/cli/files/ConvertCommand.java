package dev.mezzo.cli.files;

import dev.mezzo.cli.console.Display;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.io.TensorFile;
import dev.mezzo.io.TensorStream;
import dev.mezzo.models.internal.convert.FolderNarrowing;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.function.Predicate;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "convert",
        description = "Casts a file's floating tensors to another dtype, or narrows a model to 8 or 4 bits.",
        sortOptions = false)
public final class ConvertCommand implements Callable<Integer> {
    private static final String FLOATS = "f64, f32, f16, bf16, f8_e4m3 or f8_e5m2";

    @Spec
    CommandSpec spec;

    @Parameters(
            index = "0",
            paramLabel = "IN",
            description = "A safetensors, npy or npz file, a model's folder, or the index of its shards.")
    Path in;

    @Parameters(
            index = "1",
            paramLabel = "OUT",
            description =
                    "Written as safetensors, unless it ends in .npy or .npz. A folder gets a model.safetensors. May be IN.")
    Path out;

    @Option(names = "--to", paramLabel = "DTYPE", description = FLOATS + ", or its PyTorch name.")
    @Nullable
    DType target;

    @Option(
            names = "--weights",
            paramLabel = Flags.FORMATS,
            description =
                    "In place of --to: writes the model in the folder IN to the folder OUT, with scaled matrices.")
    @Nullable
    ScaledFormat format;

    @Option(
            names = "--rounding",
            paramLabel = "MODE",
            description = "nearest-even (the default), toward-zero or stochastic.")
    String mode = "nearest-even";

    @Option(names = "--seed", paramLabel = "N", description = "For stochastic rounding. Default: ${DEFAULT-VALUE}.")
    long seed;

    @Option(names = "--saturate", description = "Turns what overflows, and infinity, into the largest finite value.")
    boolean saturate;

    @Option(
            names = "--keep",
            paramLabel = "GLOB",
            description = "Leaves alone the tensors whose names match, as in '*norm*'. Repeatable.")
    List<String> globs = new ArrayList<>();

    @Override
    public Integer call() throws IOException {
        if (format != null && target == null) {
            return narrow(format);
        } else if (format != null || target == null) {
            throw misuse("pass either '--to=DTYPE' or '--weights=FORMAT'");
        }
        return cast(target);
    }

    private int narrow(ScaledFormat chosen) throws IOException {
        long before = 0;
        try (TensorFile file = TensorFile.open(in)) {
            requireKept(file);
            for (Path path : file.paths()) {
                before += Files.size(path);
            }
        }
        int count = FolderNarrowing.run(
                in, out, chosen, rounding(), globs.stream().map(Glob::matching).reduce(_ -> false, Predicate::or));
        spec.commandLine()
                .getOut()
                .printf(
                        Locale.ROOT,
                        "%s: %d matrices in %s; %,d bytes, from %,d%n",
                        out,
                        count,
                        chosen,
                        Files.size(out.resolve("model.safetensors")),
                        before);
        return 0;
    }

    private int cast(DType target) throws IOException {
        if (!target.isFloating()) {
            throw misuse("--to cannot be %s; use %s".formatted(Display.name(target), FLOATS));
        }
        CheckedCast cast = new CheckedCast(target, saturate ? rounding().saturating() : rounding());
        if (Files.isDirectory(out)) {
            out = out.resolve("model.safetensors");
        }
        try (TensorFile file = TensorFile.open(in)) {
            Set<String> chosen = chosen(file);
            long before = 0;
            for (Path path : file.paths()) {
                before += Files.size(path);
                if (Files.exists(out) && Files.isSameFile(path, out)) {
                    requireReplaceable(file);
                }
            }
            write(file, chosen, target, cast);
            spec.commandLine()
                    .getOut()
                    .printf(
                            Locale.ROOT,
                            "%s: %d of %d tensors cast to %s; %,d bytes, from %,d%n",
                            out,
                            chosen.size(),
                            file.names().size(),
                            Display.name(target),
                            Files.size(out),
                            before);
            warnOfLosses(file, chosen);
        }
        for (String name : cast.lostInfinities()) {
            warn("the infinities of '%s' became NaN, since %s has none; --saturate or --keep avoids that"
                    .formatted(Display.printable(name), Display.name(target)));
        }
        return 0;
    }

    /** Converting in place must lose nothing that the input holds. */
    private void requireReplaceable(TensorFile file) {
        if (file.paths().size() > 1) {
            throw new IllegalArgumentException(
                    "%s is a part of the sharded model, and cannot take the whole of it; name a new file"
                            .formatted(out));
        }
        for (String name : file.names()) {
            if (!file.canCopy(name)) {
                throw new IllegalArgumentException(
                        "replacing %s would lose %s, which Mezzo cannot copy; name a new file"
                                .formatted(out, describe(file, name)));
            }
        }
    }

    private void warnOfLosses(TensorFile file, Set<String> chosen) {
        for (String name : file.names()) {
            if (!file.canCopy(name)) {
                warn("%s was left out, since Mezzo cannot copy it".formatted(describe(file, name)));
            }
        }
        long foreign = file.names().stream()
                .filter(name -> file.canCopy(name) && !file.canRead(name))
                .count();
        if (foreign > 0) {
            warn("Mezzo has no dtype for %d of the tensors, and copied them as they are; 'mezzo inspect' lists them"
                    .formatted(foreign));
        }
        if (chosen.stream().anyMatch(name -> file.dtype(name).byteSize() == 1)
                && file.names().stream().anyMatch(name -> name.contains("scale"))) {
            warn("the fp8 tensors were cast as they are stored, and no scale in the file was applied to them");
        }
        if (!file.metadata().isEmpty() && !TensorFile.holdsMetadata(out)) {
            warn("the metadata was left out, since only safetensors holds any");
        }
    }

    private static String describe(TensorFile file, String name) {
        return Display.printable("'%s' (%s)".formatted(name, Display.type(file, name)));
    }

    private Rounding rounding() {
        return switch (mode.toLowerCase(Locale.ROOT).replace('_', '-')) {
            case "nearest-even", "nearest" -> Rounding.NEAREST_EVEN;
            case "toward-zero" -> Rounding.TOWARD_ZERO;
            case "stochastic" -> Rounding.stochastic(seed);
            default ->
                throw misuse("--rounding cannot be '%s'; use nearest-even, toward-zero or stochastic".formatted(mode));
        };
    }

    /** Returns the names of the tensors to cast. */
    private Set<String> chosen(TensorFile file) {
        Set<String> chosen = new HashSet<>(file.names());
        chosen.removeIf(name -> !(file.canRead(name) && file.dtype(name).isFloating()));
        requireKept(file);
        globs.forEach(glob -> chosen.removeIf(Glob.matching(glob)));
        return chosen;
    }

    /** A mistyped glob would otherwise round, perhaps in place, what it was meant to protect. */
    private void requireKept(TensorFile file) {
        for (String glob : globs) {
            if (file.names().stream().noneMatch(Glob.matching(glob))) {
                throw new IllegalArgumentException(
                        "--keep '%s' matches the whole of no name in %s; use * for any text, and 'mezzo inspect' for the names"
                                .formatted(glob, in));
            }
        }
    }

    private void write(TensorFile file, Set<String> chosen, DType target, CheckedCast cast) throws IOException {
        try (ProgressBar bar = Progress.bar("convert", file)) {
            Map<String, TensorStream> tensors = new LinkedHashMap<>();
            long preceding = 0;
            for (String name : file.names()) {
                if (!file.canCopy(name)) {
                    continue;
                }
                // A stream that is passed on untouched keeps its stored type, even one that reading would widen.
                if (!file.canRead(name) || !file.dtype(name).name().equals(file.typeName(name))) {
                    tensors.put(name, file.stream(name));
                    bar.stepBy(file.canRead(name) ? file.shape(name).numel() : 0);
                    continue;
                }
                boolean casts = chosen.contains(name);
                // Indices run on through the file, so that no two tensors round with the same random bits.
                long first = preceding;
                tensors.put(name, file.stream(name).map(casts ? target : file.dtype(name), (piece, start) -> {
                    Tensor result = casts ? cast.apply(name, piece, first + start) : piece;
                    bar.stepBy(piece.numel());
                    return result;
                }));
                preceding += file.shape(name).numel();
            }
            TensorFile.write(out, tensors, TensorFile.holdsMetadata(out) ? file.metadata() : Map.of());
        }
    }

    private ParameterException misuse(String message) {
        return new ParameterException(spec.commandLine(), message);
    }

    private void warn(String message) {
        spec.commandLine().getErr().println(spec.qualifiedName() + ": warning: " + message);
    }
}
