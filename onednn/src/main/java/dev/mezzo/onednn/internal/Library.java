package dev.mezzo.onednn.internal;

import dev.mezzo.kernels.internal.simd.Platform;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import org.bytedeco.javacpp.Loader;
import org.jspecify.annotations.Nullable;

/** The shared library, which JavaCPP unpacks from its jar into its cache folder once. */
final class Library {
    private static final String PLATFORM = "linux-x86_64";

    private static @Nullable SymbolLookup symbols;

    private Library() {}

    /** Throws {@link IllegalStateException} if the library cannot load. */
    static synchronized SymbolLookup symbols() {
        if (symbols == null) {
            // JavaCPP locks its cache through a file channel.
            symbols = Platform.uninterrupted(Library::load);
        }
        return symbols;
    }

    private static SymbolLookup load() {
        if (!Loader.getPlatform().equals(PLATFORM)) {
            throw new IllegalStateException(
                    "mezzo-onednn is for %s, and this is %s".formatted(PLATFORM, Loader.getPlatform()));
        }
        try {
            // oneDNN finds the OpenMP runtime in its own folder.
            unpack("libgomp.so.1");
            return SymbolLookup.libraryLookup(unpack("libdnnl.so.3").toPath(), Arena.global());
        } catch (IOException | IllegalCallerException e) {
            throw new IllegalStateException("oneDNN did not load (%s)".formatted(e.getMessage()), e);
        } catch (IllegalArgumentException e) {
            // The JDK does not pass on the system's reason.
            throw new IllegalStateException(
                    "oneDNN did not load (%s); it needs glibc 2.34, GCC 11's libstdc++, and a folder that is not mounted noexec"
                            .formatted(e.getMessage()),
                    e);
        }
    }

    private static File unpack(String name) throws IOException {
        File file = Loader.cacheResource(Library.class, "/org/bytedeco/dnnl/%s/%s".formatted(PLATFORM, name));
        if (file == null) {
            throw new IOException(
                    "%s is missing: add org.bytedeco:dnnl with the classifier %s".formatted(name, PLATFORM));
        }
        return file;
    }
}
