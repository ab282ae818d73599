package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.lang.ref.WeakReference;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What Mezzo does once in a JVM's life. */
class FirstUseTest {
    private static final String WARNING = "times slower";

    @Tag("heavy")
    @ParameterizedTest
    @CsvSource({
        "-XX:-UseFMA, -XX:-UseFMA",
        "-XX:TieredStopAtLevel=3, -XX:TieredStopAtLevel",
        "-Xint, -Xint",
        "-XX:CompilationMode=quick-only, -XX:CompilationMode",
        "-XX:MaxVectorSize=8, -XX:MaxVectorSize",
        "-XX:+UnlockExperimentalVMOptions -XX:-EnableVectorSupport, -XX:-EnableVectorSupport"
    })
    void everySlowJvmIsWarnedOfOnceWithTheCure(String flags, String cure) throws IOException {
        assertThat(Jvm.assertSucceeds(TwoThreads.class, flags.split(" ")).lines())
                .filteredOn(line -> line.contains(WARNING))
                .singleElement()
                .asString()
                .containsPattern("remove .*" + cure);
    }

    @Test
    void theWarningNeedsNoLoggingModule() throws IOException {
        assertThat(Jvm.assertSucceeds(
                        TwoThreads.class,
                        "--limit-modules=jdk.management,jdk.incubator.vector",
                        "-XX:TieredStopAtLevel=1"))
                .containsOnlyOnce(WARNING);
    }

    @Test
    void aJvmThatHasC2IsNotWarnedOf() throws IOException {
        assertThat(Jvm.assertSucceeds(TwoThreads.class, "-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"))
                .doesNotContain(WARNING);
    }

    @Test
    void mezzosThreadsKeepNothingOfTheThreadThatStartedThem() throws IOException {
        Jvm.assertSucceeds(ThreadLocalValue.class);
    }

    static final class TwoThreads {
        public static void main(String[] arguments) throws InterruptedException {
            Tensor.ones(2).add(1);
            Thread.ofPlatform().start(() -> Tensor.ones(2).add(1)).join();
        }
    }

    static final class ThreadLocalValue {
        private static final InheritableThreadLocal<Object> REQUEST = new InheritableThreadLocal<>();

        public static void main(String[] arguments) {
            REQUEST.set(new Object());
            WeakReference<Object> request = new WeakReference<>(REQUEST.get());
            Tensor.ones(1 << 17).add(1);
            REQUEST.remove();
            System.gc();
            assertThat(request.get()).isNull();
        }
    }
}
