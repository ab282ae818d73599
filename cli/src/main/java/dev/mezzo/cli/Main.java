package dev.mezzo.cli;

import dev.mezzo.cli.console.Interruption;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.files.ConvertCommand;
import dev.mezzo.cli.files.InspectCommand;
import dev.mezzo.cli.machine.Diagnostics;
import dev.mezzo.cli.machine.InfoCommand;
import dev.mezzo.cli.pretrained.ChatCommand;
import dev.mezzo.cli.pretrained.EmbedCommand;
import dev.mezzo.cli.pretrained.FinetuneCommand;
import dev.mezzo.cli.pretrained.GenerateCommand;
import dev.mezzo.cli.pretrained.PredictCommand;
import dev.mezzo.cli.pretrained.PullCommand;
import dev.mezzo.cli.pretrained.TuneCommand;
import dev.mezzo.cli.train.ClassifyCommand;
import dev.mezzo.cli.train.CompareCommand;
import dev.mezzo.cli.train.DiffuseCommand;
import dev.mezzo.cli.train.TrainCommand;
import dev.mezzo.core.DType;
import dev.mezzo.kernels.Backend;
import dev.mezzo.tensor.ScaledFormat;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;
import java.util.Objects;
import java.util.Optional;
import java.util.ResourceBundle;
import java.util.function.Function;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExecutionException;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.RunLast;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.TypeConversionException;

/** The {@code mezzo} command. Whatever goes wrong is told in one line, with status 2 for misuse and 1 for the rest. */
@Command(
        name = "mezzo",
        description = "A SIMD tensor runtime with automatic mixed precision.",
        subcommands = {
            PullCommand.class,
            EmbedCommand.class,
            GenerateCommand.class,
            ChatCommand.class,
            FinetuneCommand.class,
            PredictCommand.class,
            TuneCommand.class,
            TrainCommand.class,
            CompareCommand.class,
            ClassifyCommand.class,
            DiffuseCommand.class,
            ConvertCommand.class,
            InspectCommand.class,
            InfoCommand.class
        })
public final class Main {
    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            scope = ScopeType.INHERIT,
            description = "Shows this help.")
    boolean help;

    @Option(names = "--version", versionHelp = true, description = "Shows Mezzo's version.")
    boolean version;

    @Option(
            names = "--backend",
            paramLabel = "java|onednn|auto",
            scope = ScopeType.INHERIT,
            description = "What multiplies matrices. Default: auto.")
    Backend backend = Backend.AUTO;

    private Main() {}

    @SuppressWarnings("CatchAndPrintStackTrace") // As the JVM would, which the exit below does not wait for.
    public static void main(String[] arguments) {
        // The library's warnings take one line, as errors do.
        System.getProperties().putIfAbsent("java.util.logging.SimpleFormatter.format", "%4$s: %5$s%n");
        Optional.ofNullable(System.getProperty("mezzo.internal.compilerDirectives"))
                .ifPresent(Diagnostics::addCompilerDirectives);
        int status = 1;
        try {
            status = commandLine()
                    .setOut(Terminal.standardOutput())
                    .execute(arguments.length == 0 ? new String[] {"--help"} : arguments);
        } catch (Error e) {
            e.printStackTrace();
        } finally {
            Interruption.exit(status);
        }
    }

    static CommandLine commandLine() {
        Main main = new Main();
        CommandLine mezzo = new CommandLine(main);
        mezzo.getCommandSpec()
                .version("mezzo "
                        + ResourceBundle.getBundle("dev.mezzo.cli.build").getString("version"));
        return mezzo.setExecutionStrategy(main::execute)
                .registerConverter(DType.class, name -> parsed(name, DType::parse))
                .registerConverter(ScaledFormat.class, name -> parsed(name, ScaledFormat::parse))
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setExpandAtFiles(false)
                .setParameterExceptionHandler((misuse, _) -> {
                    String command = misuse.getCommandLine().getCommandSpec().qualifiedName();
                    report(misuse.getCommandLine(), "%s; see '%s --help'".formatted(misuse.getMessage(), command));
                    return 2;
                })
                .setExecutionExceptionHandler((failure, command, _) -> {
                    report(command, describe(failure));
                    return 1;
                });
    }

    private int execute(ParseResult parsed) {
        CommandLine command = parsed.asCommandLineList().getLast();
        try {
            Backend.choose(backend);
            return new RunLast().execute(parsed);
        } catch (IllegalStateException | UncheckedIOException e) {
            throw new ExecutionException(command, describe(e), e);
        } catch (OutOfMemoryError e) {
            throw new ExecutionException(command, "the Java heap is too small; raise it, as with MEZZO_OPTS=-Xmx8g");
        }
    }

    private static <T> T parsed(String name, Function<String, T> parser) {
        try {
            return parser.apply(name);
        } catch (IllegalArgumentException e) {
            throw new TypeConversionException(e.getMessage());
        }
    }

    private static void report(CommandLine command, String message) {
        Terminal.of(command.getCommandSpec())
                .note("%s: %s", command.getCommandSpec().qualifiedName(), message);
    }

    private static String describe(Throwable failure) {
        return switch (failure) {
            case UncheckedIOException wrapper -> describe(Objects.requireNonNull(wrapper.getCause()));
            case NoSuchFileException missing
            when missing.getReason() == null -> missing.getFile() + " does not exist; check the path";
            case AccessDeniedException denied -> "no permission to use " + denied.getFile();
            default -> Objects.requireNonNullElse(failure.getMessage(), failure.toString());
        };
    }
}
