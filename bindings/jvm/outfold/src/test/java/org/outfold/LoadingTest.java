package org.outfold;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LoadingTest {
    private static final URL JAR = Outfold.class.getProtectionDomain().getCodeSource().getLocation();

    /** Runs inside another class loader, so it uses nothing of JUnit. */
    public static final class Fit implements Supplier<String> {
        @Override
        public String get() {
            Job job = Job.builder().target("fat").pipeline("[SNV, {model: PLSRegression}]").threads(2).build();
            try (Run run = Outfold.run(job, Input.file(Path.of("examples/tecator/tecator.csv")))) {
                return run.oof().toCsv();
            }
        }
    }

    private static URLClassLoader newLoader() {
        URL tests = Fit.class.getProtectionDomain().getCodeSource().getLocation();
        return new URLClassLoader(new URL[] {JAR, tests}, ClassLoader.getPlatformClassLoader());
    }

    private static Object fitIn(ClassLoader loader) throws ReflectiveOperationException {
        assertNotSame(Outfold.class, loader.loadClass(Outfold.class.getName()));
        return ((Supplier<?>) loader.loadClass(Fit.class.getName()).getConstructor().newInstance()).get();
    }

    @BeforeEach
    void loadOurOwn() {
        Outfold.version();
    }

    @AfterEach
    void clearProperties() {
        System.clearProperty("outfold.library");
        System.clearProperty("outfold.tmpdir");
    }

    @Test
    void twoClassLoadersFitAlikeAndLeaveNoFile(@TempDir Path folder) throws Exception {
        assertTrue(JAR.getPath().endsWith(".jar"));
        System.setProperty("outfold.tmpdir", folder.toString());
        String expected = new Fit().get();
        try (URLClassLoader first = newLoader(); URLClassLoader second = newLoader()) {
            assertEquals(expected, fitIn(first));
            assertEquals(expected, fitIn(second));
        }
        assertArrayEquals(new String[0], folder.toFile().list());
        System.gc();
        assertEquals(expected, new Fit().get());
    }

    @Test
    void failuresAreExplainedAndALibraryMayBeNamed(@TempDir Path folder) throws Exception {
        String name = System.mapLibraryName("outfold_jvm");
        try (URLClassLoader first = newLoader(); URLClassLoader second = newLoader();
             InputStream bundled = Outfold.class.getResourceAsStream(
                 "native/" + System.getProperty("os.arch") + "/" + name)) {
            for (String property : List.of("outfold.tmpdir", "outfold.library")) {
                System.setProperty(property, folder.resolve(name).toString());
                String message = assertThrows(UnsatisfiedLinkError.class, () -> fitIn(first)).getMessage();
                assertTrue(message.contains(folder.toString()) && message.contains("-D" + property), message);
            }
            System.clearProperty("outfold.tmpdir");
            Files.copy(bundled, folder.resolve(name));
            assertEquals(fitIn(first), fitIn(second));
        }
    }
}
