package dev.mezzo.onednn;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class RequirementsTest {
    /** A library's table of symbol versions, which is near its start, names all the versions that it needs. */
    private static int newestMinor(String prefix) throws IOException {
        try (InputStream library =
                RequirementsTest.class.getResourceAsStream("/org/bytedeco/dnnl/linux-x86_64/libdnnl.so.3")) {
            return Pattern.compile(Pattern.quote(prefix) + "(\\d+)")
                    .matcher(new String(library.readNBytes(16 << 20), ISO_8859_1))
                    .results()
                    .mapToInt(version -> Integer.parseInt(version.group(1)))
                    .max()
                    .orElseThrow();
        }
    }

    @Test
    void theManualNamesTheSystemLibrariesThatOneDnnNeeds() throws IOException {
        assertThat(Files.readString(Path.of("../docs/backends.md")))
                .contains("glibc 2." + newestMinor("GLIBC_2."), "GLIBCXX_3.4." + newestMinor("GLIBCXX_3.4."));
    }
}
