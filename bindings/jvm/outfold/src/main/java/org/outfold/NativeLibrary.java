package org.outfold;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Loads the native library.
 *
 * <p>The JVM gives one file to one class loader only, so each loader extracts a copy of its own.
 */
final class NativeLibrary {
    private static final String VERSION = "0.1.0";
    private static final String FILE = System.mapLibraryName("outfold_jvm");
    private static volatile boolean loaded;

    private NativeLibrary() {
    }

    /** A failure is not remembered, so each call explains it, and a corrected property takes effect. */
    static void load() {
        if (!loaded) {
            loadOnce();
        }
    }

    private static synchronized void loadOnce() {
        if (loaded) {
            return;
        }
        String override = System.getProperty("outfold.library");
        try {
            if (override == null) {
                loadBundled();
            } else {
                loadFile(Path.of(override).toAbsolutePath());
            }
            // Another release may pack its values otherwise.
            String version = Json.trusted(Native.version()).get("version").asText();
            if (!version.equals(VERSION)) {
                throw new IOException("it is release " + version + ", and the jar is " + VERSION);
            }
        } catch (IOException | UnsatisfiedLinkError cause) {
            String hint = override != null ? "Point -Doutfold.library at the " + FILE + " of this release."
                : "Point -Doutfold.tmpdir at a folder that may be written and executed, or -Doutfold.library at a "
                    + FILE + " that was built for this machine.";
            UnsatisfiedLinkError error =
                new UnsatisfiedLinkError("cannot load outfold's native library: " + cause + ". " + hint);
            error.initCause(cause);
            throw error;
        }
        loaded = true;
    }

    private static void loadBundled() throws IOException {
        String architecture = System.getProperty("os.arch");
        try (InputStream bytes = NativeLibrary.class.getResourceAsStream("native/" + architecture + "/" + FILE)) {
            if (bytes == null) {
                throw new IOException("this jar has none for " + System.getProperty("os.name") + " on " + architecture);
            }
            loadCopy(bytes);
        }
    }

    private static void loadFile(Path file) throws IOException {
        try {
            System.load(file.toString());
        } catch (UnsatisfiedLinkError error) {
            if (!String.valueOf(error.getMessage()).contains("another classloader")) {
                throw error;
            }
            try (InputStream bytes = Files.newInputStream(file)) {
                loadCopy(bytes);
            }
        }
    }

    private static void loadCopy(InputStream bytes) throws IOException {
        Path parent = Path.of(System.getProperty("outfold.tmpdir", System.getProperty("java.io.tmpdir")));
        // The folder is new, and only its owner may enter it, so nobody else can swap the file.
        Path folder = Files.createTempDirectory(parent, "outfold-").toAbsolutePath();
        Path file = folder.resolve(FILE);
        try {
            Files.copy(bytes, file);
            System.load(file.toString());
        } finally {
            // Removing it now leaves nothing behind when the process is killed. Windows refuses while it is loaded.
            file.toFile().delete();
            if (!folder.toFile().delete()) {
                folder.toFile().deleteOnExit();
                file.toFile().deleteOnExit();
            }
        }
    }
}
