package dev.mezzo.onednn.internal;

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
            if (!Loader.getPlatform().equals(PLATFORM)) {
                throw new IllegalStateException(
                        "mezzo-onednn is for %s, and this is %s".formatted(PLATFORM, Loader.getPlatform()));
            }
            try {
                // oneDNN finds the OpenMP runtime in its own folder.
                unpack("libgomp.so.1");
                symbols = SymbolLookup.libraryLookup(unpack("libdnnl.so.3").toPath(), Arena.global());
            } catch (IOException | IllegalArgumentException | IllegalCallerException e) {
                throw new IllegalStateException("oneDNN did not load (%s)".formatted(e.getMessage()), e);
            }
        }
        return symbols;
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
