package dev.mezzo.onednn;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.kernels.Backend;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@Tag("heavy")
@EnabledOnOs(value = OS.LINUX, architectures = "amd64")
class InterruptTest {
    @Test
    void anInterruptAtFirstUseChangesNothingThatIsFoundOutForGood(@TempDir Path caches) throws IOException {
        assertThat(findings(true, caches.resolve("a")))
                .isEqualTo(findings(false, caches.resolve("b")))
                .contains("was chosen");
    }

    /** The cache is empty, so the JVM must unpack oneDNN. */
    private static String findings(boolean interrupted, Path cache) throws IOException {
        Process process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "@../launcher/conf/required.args",
                        "--add-opens=jdk.management/com.sun.management.internal=ALL-UNNAMED",
                        "-Dorg.bytedeco.javacpp.cachedir=" + cache,
                        "--class-path=" + System.getProperty("java.class.path"),
                        FirstUse.class.getName(),
                        Boolean.toString(interrupted))
                .redirectErrorStream(true)
                .start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.onExit().join().exitValue()).as("%s", output).isZero();
        return output;
    }

    static final class FirstUse {
        public static void main(String[] arguments) throws ReflectiveOperationException {
            boolean interrupted = Boolean.parseBoolean(arguments[0]);
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
            Tensor square = Tensor.ones(DType.BF16, 128, 128);
            assertThat(square.matmul(square).toFloatArray()).containsOnly(128f);
            System.out.println(Backend.explain(DType.BF16));
            System.out.println(Backend.explain(DType.F16));
            System.out.println(Memory.limit());
            Backend.choose(Backend.ONEDNN);
            System.out.println(Backend.explain(DType.F32));
            assertThat(Thread.interrupted()).isEqualTo(interrupted);

            // The limit would differ only in a container that has one. This is where the JDK keeps what it found of
            // that.
            Object system = ManagementFactory.getOperatingSystemMXBean();
            Field container = system.getClass().getDeclaredField("containerMetrics");
            container.setAccessible(true);
            System.out.println(container.get(system) != null);
        }
    }
}
