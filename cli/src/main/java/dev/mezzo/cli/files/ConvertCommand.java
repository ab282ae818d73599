package dev.mezzo.cli.files;

import dev.mezzo.cli.console.Display;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.OutputOptions;
import dev.mezzo.cli.console.PolicyOption;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.input.InputOptions;
import dev.mezzo.cli.pretrained.SampleTexts;
import dev.mezzo.cli.pretrained.Workload;
import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.io.CheckedCast;
import dev.mezzo.io.Output;
import dev.mezzo.io.TensorFile;
import dev.mezzo.io.TensorStream;
import dev.mezzo.models.FolderConverter;
import dev.mezzo.models.LoadOptions;
import dev.mezzo.models.Pretrained;
import dev.mezzo.nn.Calibration;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.text.Tokenizer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.function.Predicate;
import java.util.stream.Stream;
import me.tongfei.progressbar.ProgressBar;
import org.apache.commons.io.FilenameUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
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
    private static final String WEIGHTS = "model.safetensors";

    /** What safetensors calls it, and so no tensor's name. */
    private static final String METADATA = "__metadata__";

    @Spec
    CommandSpec spec;

    @Parameters(
            index = "0",
            paramLabel = "IN",
            description = "A safetensors, PyTorch, npy or npz file, a model's folder, or the index of its shards.")
    Path in;

    @Parameters(
            index = "1",
            paramLabel = "OUT",
            description = "Written as safetensors, unless it ends in .npy or .npz. A folder gets a model.safetensors.")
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
            names = "--calibrate",
            paramLabel = "TEXTS",
            description = "Chooses the codes by GPTQ, to suit texts like those that the model will get. "
                    + InputOptions.TEXTS_HELP)
    @Nullable
    Path texts;

    @Mixin
    PolicyOption policy;

    @Option(names = "--for", paramLabel = "embed|predict|generate", description = "With --policy, as for tune.")
    Workload.@Nullable Use use;

    @Option(
            names = "--rounding",
            paramLabel = "MODE",
            description = "nearest-even (the default), toward-zero or stochastic.")
    String mode = "nearest-even";

    @Option(names = "--seed", paramLabel = "N", description = "For stochastic rounding. Default: ${DEFAULT-VALUE}.")
    long seed;

    @Option(names = "--saturate", description = "Turns what overflows, and infinity, into the largest finite value.")
    boolean saturate;

    @Option(names = "--allow-underflow", description = "Casts a tensor even if most of it becomes zero.")
    boolean allowUnderflow;

    @Option(
            names = "--keep",
            paramLabel = "GLOB",
            description = "Leaves alone the tensors whose names match, as in '*norm*'. Repeatable.")
    List<String> kept = new ArrayList<>();

    @Option(
            names = "--drop",
            paramLabel = "GLOB",
            description = "With --to, leaves out the tensors whose names match. Repeatable.")
    List<String> dropped = new ArrayList<>();

    @Mixin
    OutputOptions outputs;

    @Mixin
    InputOptions input;

    @Override
    public Integer call() throws IOException {
        checkFlags();
        try (TensorFile file = TensorFile.open(in)) {
            Output output = outputs.to(out, in, texts, policy.file())
                    .withInputs(file.paths().toArray(Path[]::new));
            String done = target != null
                    ? cast(file, target, output)
                    : format != null ? narrow(file, format, output) : tuned(output);
            long before = 0;
            for (Path path : file.paths()) {
                before += Files.size(path);
            }
            Path written = Files.isDirectory(out) ? out.resolve(WEIGHTS) : out;
            Terminal.of(spec)
                    .result(
                            "%s: %s; %,d bytes, from %,d",
                            target == null ? out : written, done, Files.size(written), before);
        }
        return 0;
    }

    private void checkFlags() throws IOException {
        if (Stream.of(target, format, policy.file()).filter(Objects::nonNull).count() != 1) {
            throw misuse("pass one of '--to=DTYPE', '--weights=FORMAT' and '--policy=FILE'");
        } else if (target != null && !target.isFloating()) {
            throw misuse("--to cannot be %s; use %s".formatted(Display.name(target), FLOATS));
        } else if (target == null && !dropped.isEmpty()) {
            throw misuse("--drop does not go with --weights or --policy, which write the whole model");
        } else if (target != null && texts != null) {
            throw misuse("--calibrate does not go with --to, which rounds each value alone; use --weights");
        } else if (policy.isGiven() ? !kept.isEmpty() || !rounding().equals(Rounding.NEAREST_EVEN) : use != null) {
            throw misuse("--for goes with --policy alone, and --keep and --rounding do not go with it");
        } else if (policy.policy().needsCalibration() && texts == null) {
            throw misuse("%s was found for calibrated weights; pass the texts that tune got to --calibrate"
                    .formatted(policy.file()));
        } else if (policy.isGiven() && !policy.policy().narrowsWeights()) {
            throw misuse(
                    "%s narrows no weight, so there is nothing to write; pass it to the command that runs the model"
                            .formatted(policy.file()));
        }
    }

    private String narrow(TensorFile file, ScaledFormat chosen, Output output) throws IOException {
        FolderConverter converter =
                FolderConverter.to(chosen).withRounding(rounding()).keeping(matcher("--keep", kept, file));
        output.checkFolder();
        int count = (texts == null ? converter : converter.calibratedOn(samples(texts))).convert(in, output);
        return "%d matrices in %s".formatted(count, chosen);
    }

    private String tuned(Output output) throws IOException {
        output.checkFolder();
        List<String> samples = texts == null ? List.of() : samples(texts);
        Pretrained model = Workload.load(use == null ? Workload.Use.of(in) : use, in, LoadOptions.DEFAULT, 1)
                .model();
        try {
            policy.policy().applyTo(model, samples.isEmpty() ? Calibration.NONE : model.calibration(samples));
            model.save(out);
        } finally {
            model.free();
        }
        if (policy.policy().precision().orElse(DType.F32) != DType.F32) {
            Terminal.of(spec)
                    .note(
                            "pass --policy %s when you run it, for the precision of its products",
                            String.valueOf(policy.file()));
        }
        return "weights as in " + policy.file();
    }

    private List<String> samples(Path file) throws IOException {
        return SampleTexts.read(file, input, Terminal.of(spec)).toCalibrate(Tokenizer.from(in), List.of());
    }

    private String cast(TensorFile file, DType dtype, Output output) throws IOException {
        boolean toFolder = Files.isDirectory(out);
        Output checked = toFolder ? output.withModelFiles(WEIGHTS).checkFolder() : output.checkFile();
        // Replacing that model would delete its config and its tokenizer, and --to writes neither.
        if (toFolder && Files.exists(out.resolve("config.json"))) {
            throw new IOException("%s holds a model, and --to writes weights alone; name %s to replace only those"
                    .formatted(out, out.resolve(WEIGHTS)));
        }
        Predicate<String> isDropped = matcher("--drop", dropped, file);
        List<String> names = file.names().stream().filter(isDropped.negate()).toList();
        Map<String, String> metadata = metadata(file, toFolder || TensorFile.holdsMetadata(out));
        Set<String> chosen = chosen(file, names, dtype);
        try (ProgressBar bar = Progress.bar("convert", file)) {
            Map<String, TensorStream> tensors = streams(file, names, chosen, dtype, bar);
            if (toFolder) {
                checked.writeFolder(draft -> TensorFile.write(draft.resolve(WEIGHTS), tensors, metadata));
            } else {
                TensorFile.write(out, tensors, metadata);
            }
        } catch (CheckedCast.LossException e) {
            throw new IOException(
                    "%s, so nothing was written; allow that with %s, leave it alone with --keep '%s', or use a wider dtype"
                            .formatted(
                                    e.getMessage(),
                                    e.loss() == CheckedCast.Loss.OVERFLOW ? "--saturate" : "--allow-underflow",
                                    e.tensor()),
                    e);
        }
        return "%d of %d tensors cast to %s".formatted(chosen.size(), names.size(), Display.name(dtype));
    }

    private Map<String, String> metadata(TensorFile file, boolean fits) throws IOException {
        // That key only tells which library wrote a safetensors file.
        if (dropped.contains(METADATA)
                || (!fits && Set.of("format").containsAll(file.metadata().keySet()))) {
            return Map.of();
        } else if (!fits) {
            throw new IOException("%s has metadata, which %s cannot hold; write safetensors, or pass --drop %s"
                    .formatted(in, out, METADATA));
        }
        return file.metadata();
    }

    /** Returns the tensors to cast. Codes and their scales stay as they are, since a cast would change what they mean. */
    private Set<String> chosen(TensorFile file, List<String> names, DType dtype) throws IOException {
        Predicate<String> isKept = matcher("--keep", kept, file);
        Set<String> chosen = new HashSet<>();
        Set<String> scales = new HashSet<>();
        for (String name : names) {
            if (!file.canCopy(name)) {
                throw new IOException(
                        "'%1$s' (%2$s) holds no numbers, and Mezzo cannot copy it; leave it out with --drop '%1$s'"
                                .formatted(name, Display.type(file, name)));
            }
            List<String> own = file.scalesOf(name);
            scales.addAll(own);
            if (file.canRead(name) && file.dtype(name).isFloating() && !isKept.test(name)) {
                if (own.isEmpty()) {
                    chosen.add(name);
                } else if (file.dtype(name) != dtype) {
                    throw new IOException(
                            "tensor '%1$s' holds codes that mean nothing without '%2$s', which --to does not apply; leave it alone with --keep '%1$s', or convert the model that it was made from"
                                    .formatted(name, own.getFirst()));
                }
            }
        }
        chosen.removeAll(scales);
        return chosen;
    }

    private Map<String, TensorStream> streams(
            TensorFile file, List<String> names, Set<String> chosen, DType dtype, ProgressBar bar) {
        Rounding rounding = saturate ? rounding().saturating() : rounding();
        Map<String, TensorStream> tensors = new LinkedHashMap<>();
        long preceding = 0;
        for (String name : names) {
            TensorStream stream = file.stream(name);
            long count = file.canRead(name) ? stream.shape().numel() : 0;
            if (chosen.contains(name)) {
                // Indices run on through the file, so that no two tensors round with the same random bits.
                stream = CheckedCast.to(dtype)
                        .withRounding(rounding.startingAt(preceding))
                        .withUnderflow(allowUnderflow)
                        .apply(name, stream)
                        .map(dtype, (piece, _) -> {
                            bar.stepBy(piece.numel());
                            return piece;
                        });
            } else {
                bar.stepBy(count);
            }
            tensors.put(name, stream);
            preceding += count;
        }
        return tensors;
    }

    private Rounding rounding() {
        return switch (mode.toLowerCase(Locale.ROOT).replace('_', '-')) {
            case "nearest-even" -> Rounding.NEAREST_EVEN;
            case "toward-zero" -> Rounding.TOWARD_ZERO;
            case "stochastic" -> Rounding.stochastic(seed);
            default ->
                throw misuse("--rounding cannot be '%s'; use nearest-even, toward-zero or stochastic".formatted(mode));
        };
    }

    /** Refuses a glob that matches nothing, since a mistyped one would round what it was meant to protect. */
    private Predicate<String> matcher(String flag, List<String> globs, TensorFile file) {
        for (String glob : globs) {
            if (Stream.concat(file.names().stream(), Stream.of(METADATA).filter(glob::equals))
                    .noneMatch(name -> FilenameUtils.wildcardMatch(name, glob))) {
                throw new IllegalArgumentException(
                        "%s '%s' matches the whole of no name in %s; use * for any text, and 'mezzo inspect' for the names"
                                .formatted(flag, glob, in));
            }
        }
        return name -> globs.stream().anyMatch(glob -> FilenameUtils.wildcardMatch(name, glob));
    }

    private ParameterException misuse(String message) {
        return new ParameterException(spec.commandLine(), message);
    }
}
