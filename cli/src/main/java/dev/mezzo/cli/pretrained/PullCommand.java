package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.models.Hub;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "pull",
        description =
                "Downloads a model into Hugging Face's cache, and prints its folder. Reads HF_ENDPOINT, HF_TOKEN, HF_HOME and HF_HUB_OFFLINE.",
        sortOptions = false)
public final class PullCommand implements Callable<Integer> {
    private static final int LEAST_BYTES_FOR_A_BAR = 1 << 20;

    @Spec
    CommandSpec spec;

    @Parameters(paramLabel = "NAME", description = "The model's name, such as Qwen/Qwen3-0.6B.")
    String name;

    @Option(names = "--revision", paramLabel = "REVISION", description = "A branch, a tag or a commit" + Flags.DEFAULT)
    String revision = "main";

    private String current = "";
    private @Nullable ProgressBar bar;

    @Override
    public Integer call() throws IOException {
        Path folder;
        try {
            folder = Hub.pull(name, revision, this::show);
        } finally {
            closeBar();
        }
        Terminal.of(spec).result("%s", folder);
        return 0;
    }

    private void show(String file, long bytes, long size) {
        if (!file.equals(current)) {
            closeBar();
            current = file;
            if (size >= LEAST_BYTES_FOR_A_BAR) {
                bar = Progress.bytes(file, bytes, size);
            } else {
                Terminal.of(spec).note("%s  %d bytes", file, size);
            }
        }
        if (bar != null) {
            bar.stepTo(bytes);
        }
    }

    private void closeBar() {
        if (bar != null) {
            bar.close();
            bar = null;
        }
    }
}
