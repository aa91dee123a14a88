package org.outfold;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ManualTest {
    @Test
    void theExamplesRun(@TempDir Path folder) throws Exception {
        examplesOf("docs/java.md", folder);
    }

    @Test
    void theReadmesExampleRuns(@TempDir Path folder) throws Exception {
        String output = examplesOf("README.md", folder);
        assertTrue(output.lines().anyMatch(line -> line.matches("\\d\\.\\d+")), output);
    }

    /** What the Java of a page prints, as one program. */
    private static String examplesOf(String page, Path folder) throws Exception {
        Matcher blocks = Pattern.compile("(?s)```java\n(.*?)```").matcher(Files.readString(Path.of(page)));
        List<String> examples = blocks.results().map(block -> "{\n" + block.group(1) + "}\n").toList();
        assertFalse(examples.isEmpty());
        String imports = Stream.of("java.nio.file", "java.util", "org.outfold", "org.apache.arrow.c",
            "org.apache.arrow.memory", "org.apache.arrow.vector.ipc").map(name -> "import " + name + ".*;")
            .collect(Collectors.joining());
        Files.writeString(folder.resolve("Manual.java"), imports
            + "class Manual { public static void main(String[] unused) throws Exception {"
            + String.join("", examples) + "}}");
        for (String name : List.of("tecator.csv", "pipeline.yaml")) {
            Files.copy(Path.of("examples/tecator", name), folder.resolve(name));
        }
        Process process = new ProcessBuilder(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(), "-XX:TieredStopAtLevel=1",
            "--add-opens=java.base/java.nio=ALL-UNNAMED", "-cp", System.getProperty("java.class.path"), "Manual.java")
            .directory(folder.toFile()).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(0, process.waitFor(), output);
        return output;
    }
}
