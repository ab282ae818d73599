package dev.mezzo.cli.train;

import dev.mezzo.cli.console.Display;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.ImageGrid;
import dev.mezzo.cli.console.Interruption;
import dev.mezzo.cli.console.Monitor;
import dev.mezzo.cli.console.MonitorOptions;
import dev.mezzo.cli.console.OutputOptions;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.core.DType;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.io.Output;
import dev.mezzo.kernels.Threads;
import dev.mezzo.models.examples.cnn.Examples;
import dev.mezzo.models.examples.diffusion.DiffusionTrainer;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.Spec;

@Command(
        name = "diffuse",
        description = "Trains a small diffusion model on MNIST-format files, and draws samples.",
        sortOptions = false)
public final class DiffuseCommand implements Callable<Integer> {
    private static final int SAMPLES_PER_LABEL = 10;
    private static final int LOSSES_AVERAGED = 100;

    @Spec
    CommandSpec spec;

    @Parameters(
            paramLabel = "FOLDER",
            description = "Holds train-images-idx3-ubyte and train-labels-idx1-ubyte, gzipped or not.")
    Path folder;

    @Option(names = "--precision", paramLabel = Flags.PRECISION_NAMES, description = Flags.PRECISION_HELP)
    DType precision = DType.BF16;

    @Option(names = "--steps", paramLabel = "N", description = "Steps in all" + Flags.DEFAULT)
    int steps = 2500;

    @Option(names = "--minutes", paramLabel = "X", description = "Stops training after this long. Default: no limit.")
    double minutes = Double.POSITIVE_INFINITY;

    @Option(names = "--out", paramLabel = "FILE.png", description = "Gets a row of samples per label" + Flags.DEFAULT)
    Path out = Path.of("samples.png");

    @Option(names = "--save", paramLabel = "FILE", description = "Writes a checkpoint at the end, or on Ctrl-C.")
    @Nullable
    Path save;

    @Option(names = "--resume", paramLabel = "FILE", description = "Goes on from a checkpoint, with its settings.")
    @Nullable
    Path resume;

    @Option(names = "--seed", paramLabel = "N", description = Flags.SEED_HELP)
    long seed;

    @Option(names = "--threads", paramLabel = "N", description = Flags.THREADS_HELP)
    int threads = Threads.count();

    @Mixin
    MonitorOptions monitoring;

    @Mixin
    OutputOptions outputs;

    @Override
    public Integer call() throws IOException {
        LossCurve curve = new LossCurve(resume == null ? 0 : adoptSettings(resume));
        checkFlags(curve.steps());
        Threads.setCount(threads);
        Output checkpoint = save == null ? null : checkpoint(save);
        Output picture = outputs.picture(out, folder, save, resume);
        monitoring.check(outputs, folder, save, resume);
        try (var _ = MemoryScope.open()) {
            Examples data = Examples.read(folder, "train");
            Map<String, String> settings = new HashMap<>(Map.of(
                    "precision", Display.precision(precision),
                    "seed", String.valueOf(seed),
                    "images-crc32", checksum(data.images()),
                    "labels-crc32", checksum(data.labels())));
            try (DiffusionTrainer trainer = new DiffusionTrainer(data, steps, precision, Generator.seeded(seed));
                    Interruption interruption = new Interruption()) {
                Map<String, Stateful> parts = new HashMap<>(trainer.parts());
                parts.put("curve", curve);
                if (resume != null) {
                    Checkpoint.load(resume, parts, settings);
                }
                double speed = train(trainer, curve, interruption);
                if (checkpoint != null) {
                    settings.put("step", String.valueOf(curve.steps()));
                    settings.put("steps", String.valueOf(steps));
                    // Another run may have saved there meanwhile.
                    Checkpoint.save(checkpoint.checkFile().path(), parts, settings);
                }
                if (curve.steps() < steps) {
                    String advice =
                            save == null ? "the model is not kept without --save" : "go on with --resume " + save;
                    Terminal.of(spec).note("stopped after step %d of %d; %s", curve.steps(), steps, advice);
                }
                ImageGrid.write(picture, trainer.sample(SAMPLES_PER_LABEL, Generator.seeded(seed)));
                Terminal.of(spec)
                        .result(
                                "step %d  loss %.4f  %.1f steps/s  samples in %s",
                                curve.steps(), recentLoss(curve), speed, out);
                return interruption.isRequested() ? Interruption.STATUS : 0;
            }
        }
    }

    /** Takes a checkpoint's settings in place of the flags that were not given, and returns its step. */
    private int adoptSettings(Path file) throws IOException {
        Map<String, String> saved = Checkpoint.metadata(file);
        try {
            ParseResult given = spec.commandLine().getParseResult();
            String savedPrecision = saved.getOrDefault("precision", "");
            precision = given.matchedOptionValue(
                    "precision",
                    Flags.PRECISIONS.stream()
                            .filter(dtype -> Display.precision(dtype).equals(savedPrecision))
                            .findFirst()
                            .orElseThrow(IllegalArgumentException::new));
            seed = given.matchedOptionValue("seed", Long.parseLong(saved.getOrDefault("seed", "")));
            steps = given.matchedOptionValue("steps", Integer.parseInt(saved.getOrDefault("steps", "")));
            int step = Integer.parseInt(saved.getOrDefault("step", ""));
            Flags.requireWithin("its step", step, 1, TrainingOptions.MAX_STEPS);
            return step;
        } catch (IllegalArgumentException e) {
            throw new IOException(
                    file + " is no checkpoint of the diffusion model; pass one from 'mezzo diffuse --save'", e);
        }
    }

    private void checkFlags(int done) {
        Flags.requirePrecision(precision);
        Flags.requireWithin("--steps", steps, Math.max(done, 1), TrainingOptions.MAX_STEPS);
        if (!(minutes > 0)) {
            throw new IllegalArgumentException("--minutes cannot be %s; use a number above 0".formatted(minutes));
        }
    }

    /** A resumed run may replace the checkpoint that it goes on from. */
    private Output checkpoint(Path file) throws IOException {
        boolean continues = resume != null && Files.exists(file) && Files.isSameFile(file, resume);
        return outputs.to(file, folder)
                .withOverwrite(outputs.overwrites() || continues)
                .checkFile();
    }

    private static String checksum(Tensor bytes) {
        byte[] copy = new byte[(int) bytes.numel()];
        bytes.copyTo(MemorySegment.ofArray(copy));
        CRC32 sum = new CRC32();
        sum.update(copy);
        return Long.toHexString(sum.getValue());
    }

    /** Takes a step, if any is left, and then more until it must stop. Returns the steps per second. */
    private double train(DiffusionTrainer trainer, LossCurve curve, Interruption interruption) throws IOException {
        int first = curve.steps();
        long start = System.nanoTime();
        try (Monitor monitor = monitoring.start(Terminal.of(spec));
                ProgressBar bar = Progress.bar(Display.precision(precision), steps - first)) {
            boolean stop = false;
            while (curve.steps() < steps && !stop) {
                monitor.beforeStep();
                double loss = trainer.step();
                curve.add(loss);
                monitor.afterStep(curve.steps(), loss, trainer.status());
                Progress.step(bar, loss);
                stop = interruption.isRequested() || (double) (System.nanoTime() - start) >= minutes * 60e9;
            }
        }
        return (curve.steps() - first) * 1e9 / (double) Math.max(System.nanoTime() - start, 1);
    }

    private static double recentLoss(LossCurve curve) {
        float[] losses = curve.losses();
        return IntStream.range(Math.max(losses.length - LOSSES_AVERAGED, 0), losses.length)
                .mapToDouble(step -> losses[step])
                .average()
                .orElseThrow();
    }
}
