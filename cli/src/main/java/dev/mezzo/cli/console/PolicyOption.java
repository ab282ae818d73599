package dev.mezzo.cli.console;

import dev.mezzo.amp.Policy;
import dev.mezzo.cli.input.TextFile;
import dev.mezzo.core.DType;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The flag by which every command that runs a model takes a policy. */
public final class PolicyOption {
    @Spec(Spec.Target.MIXEE)
    CommandSpec command;

    @Option(
            names = "--policy",
            order = 100,
            paramLabel = "FILE",
            description =
                    "A policy, as from tune: the precision unless --precision is given, its exceptions, and the weights' formats.")
    @Nullable
    Path file;

    private @Nullable Policy policy;

    public @Nullable Path file() {
        return file;
    }

    public boolean isGiven() {
        return file != null;
    }

    /** Returns the file's policy, or the standard one. It reads the file once, since that may be a pipe. */
    public Policy policy() throws IOException {
        if (policy == null) {
            try {
                policy = file == null ? Policy.standard() : Policy.parse(new TextFile(file).read());
            } catch (IllegalArgumentException e) {
                throw new IOException("%s: %s".formatted(file, e.getMessage()), e);
            }
        }
        return policy;
    }

    /** As {@link #policy}, for a command in which all the weights learn. */
    public Policy forTraining() throws IOException {
        if (policy().narrowsWeights()) {
            throw new IllegalArgumentException(
                    "%s puts weights in 8 or 4 bits, which do not learn; remove its 'weights' lines".formatted(file));
        }
        return policy();
    }

    /** Returns the value of --precision if that was given or the policy names none, and else the policy's. */
    public DType precision(DType ofFlag) throws IOException {
        return command.commandLine().getParseResult().hasMatchedOption("--precision")
                ? ofFlag
                : policy().precision().orElse(ofFlag);
    }
}
