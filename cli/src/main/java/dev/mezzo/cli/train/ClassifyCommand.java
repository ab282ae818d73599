package dev.mezzo.cli.train;

import dev.mezzo.amp.Autocast;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.Monitor;
import dev.mezzo.cli.console.MonitorOptions;
import dev.mezzo.cli.console.OutputOptions;
import dev.mezzo.cli.console.PolicyOption;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.core.DType;
import dev.mezzo.kernels.Threads;
import dev.mezzo.models.examples.cnn.CnnTrainer;
import dev.mezzo.models.examples.cnn.Examples;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import me.tongfei.progressbar.ProgressBar;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(name = "classify", description = "Trains a small CNN on a folder of MNIST-format files.", sortOptions = false)
public final class ClassifyCommand implements Callable<Integer> {
    @Spec
    CommandSpec spec;

    @Parameters(
            paramLabel = "FOLDER",
            description = "Holds train-images-idx3-ubyte and its three companions, gzipped or not.")
    Path folder;

    @Option(names = "--precision", paramLabel = Flags.PRECISION_NAMES, description = Flags.PRECISION_HELP)
    DType precision = DType.BF16;

    @Option(names = "--epochs", paramLabel = "N", description = "Passes over the training images" + Flags.DEFAULT)
    int epochs = 3;

    @Option(names = "--seed", paramLabel = "N", description = Flags.SEED_HELP)
    long seed;

    @Option(names = "--threads", paramLabel = "N", description = Flags.THREADS_HELP)
    int threads = Threads.count();

    @Mixin
    PolicyOption policy;

    @Mixin
    MonitorOptions monitoring;

    @Mixin
    OutputOptions outputs;

    @Override
    public Integer call() throws IOException {
        precision = policy.precision(precision);
        Flags.requirePrecision(precision);
        if (epochs < 1) {
            throw new IllegalArgumentException("--epochs cannot be %d; use 1 or more".formatted(epochs));
        }
        Threads.setCount(threads);
        monitoring.check(outputs, folder, policy.file());
        try (var _ = MemoryScope.open();
                var _ = Autocast.to(DType.F32, policy.forTraining());
                CnnTrainer classifier = new CnnTrainer(
                        Examples.read(folder, "train"),
                        Examples.read(folder, "t10k"),
                        epochs,
                        precision,
                        Generator.seeded(seed))) {
            policy.policy().applyTo(classifier.model());
            try (Monitor monitor = monitoring.start(Terminal.of(spec))) {
                for (int epoch = 1; epoch <= epochs; epoch++) {
                    double loss = trainEpoch(classifier, epoch, monitor);
                    Terminal.of(spec)
                            .result(
                                    "epoch %d  loss %.4f  test accuracy %.2f%%",
                                    epoch, loss, 100 * classifier.testAccuracy());
                }
            }
        }
        return 0;
    }

    private static double trainEpoch(CnnTrainer classifier, int epoch, Monitor monitor) {
        try (ProgressBar bar = Progress.bar("epoch " + epoch, classifier.stepsPerEpoch())) {
            monitor.beforeStep();
            return classifier.trainEpoch(loss -> {
                Progress.step(bar, loss);
                monitor.afterStep((epoch - 1) * bar.getMax() + bar.getCurrent(), loss, classifier.status());
                monitor.beforeStep();
            });
        } finally {
            monitor.pause();
        }
    }
}
