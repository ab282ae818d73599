package dev.mezzo.cli.console;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mezzo.io.Output;
import dev.mezzo.io.SummaryWriter;
import dev.mezzo.models.TrainingStatus;
import dev.mezzo.tensor.Profiler;
import java.io.Closeable;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * Logs and profiles the steps of a run. The first steps are slow for the JIT's sake, and nobody knows which will be the
 * last, so the profile starts again every few steps, and the last whole one counts. An output that fails is reported, and
 * does not cost the run.
 */
public final class Monitor implements Closeable {
    private static final int PROFILED_STEPS = 10;

    private final Terminal terminal;
    private final @Nullable Output timeline;
    private @Nullable SummaryWriter writer;
    private @Nullable Window running;
    private @Nullable Window whole;

    private static final class Window {
        final Profiler profiler = Profiler.open();
        int steps;
        long lastStep;
    }

    Monitor(Terminal terminal, @Nullable Output timeline, @Nullable SummaryWriter writer) {
        this.terminal = terminal;
        this.timeline = timeline;
        this.writer = writer;
    }

    /** Must come before each step. */
    public void beforeStep() {
        if (timeline != null && running == null) {
            running = new Window();
        }
    }

    /** Notes the {@code step}th step, from 1. */
    public void afterStep(long step, double loss, TrainingStatus status) {
        if (running != null) {
            running.lastStep = step;
            if (++running.steps == PROFILED_STEPS) {
                pause();
            }
        }
        if (writer != null) {
            try {
                writer.addScalar("train/loss", loss, step);
                writer.addScalar("train/learning_rate", status.learningRate(), step);
                writer.addScalar("train/loss_scale", status.lossScale(), step);
                writer.addScalar("train/skipped_steps", (double) status.skippedSteps(), step);
            } catch (IOException e) {
                terminal.note("%s; training goes on without --tensorboard", String.valueOf(e.getMessage()));
                writer = null;
            }
        }
    }

    /** Ends the profile, so that it does not take in other work, such as a test. */
    public void pause() {
        if (running != null) {
            running.profiler.close();
            if (running.steps > 0 && (whole == null || running.steps >= whole.steps)) {
                whole = running;
            }
            running = null;
        }
    }

    @Override
    public void close() throws IOException {
        pause();
        if (timeline != null && whole != null) {
            terminal.result("profile of steps %d to %d", whole.lastStep - whole.steps + 1, whole.lastStep);
            whole.profiler.table().lines().forEach(line -> terminal.result("%s", line));
            try {
                timeline.write(whole.profiler.chromeTrace().getBytes(UTF_8));
            } catch (IOException e) {
                terminal.note("%s", String.valueOf(e.getMessage()));
            }
        } else if (timeline != null) {
            terminal.note("no step was profiled, so %s is not written", timeline.path());
        }
        if (writer != null) {
            writer.close();
        }
    }
}
