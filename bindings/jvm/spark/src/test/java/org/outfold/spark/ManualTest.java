package org.outfold.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import javax.tools.ToolProvider;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.outfold.Input;
import org.outfold.Job;
import org.outfold.Outfold;
import org.outfold.Run;

class ManualTest extends Lab {
    private static final Path TECATOR = Path.of("examples/tecator/tecator.csv").toAbsolutePath();

    private static String examples(String language) throws IOException {
        List<String> blocks = Pattern.compile("(?s)```" + language + "\n(.*?)```")
            .matcher(Files.readString(Path.of("docs/spark.md"))).results().map(block -> block.group(1)).toList();
        assertFalse(blocks.isEmpty());
        return String.join("", blocks).replace("tecator.csv", TECATOR.toString());
    }

    @Test
    void theJavaExamplesRun(@TempDir Path folder) throws Exception {
        spark = session("local[2]").getOrCreate();
        Path source = Files.writeString(folder.resolve("Manual.java"), "import org.apache.spark.sql.*;"
            + "import org.outfold.spark.*; public class Manual {"
            + "public static void run(SparkSession spark) throws Exception {"
            + examples("java").replace("\"fat-", "\"" + folder + "/fat-") + "}}");
        assertEquals(0, ToolProvider.getSystemJavaCompiler().run(null, null, null, "-proc:none", source.toString()));
        try (URLClassLoader loader = new URLClassLoader(new URL[] {folder.toUri().toURL()})) {
            loader.loadClass("Manual").getMethod("run", SparkSession.class).invoke(null, spark);
        }
        assertTrue(Files.exists(folder.resolve("fat-model/data/model.outfold")));
    }

    /** Here the driver too has our classes from {@code --jars} alone, through a class loader of Spark's. */
    @Test
    void thePythonExampleRunsOnACluster(@TempDir Path folder) throws Exception {
        String example = examples("python");
        Path log = folder.resolve("output.txt");
        String quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";
        Process submit = new ProcessBuilder(System.getenv("SPARK_HOME") + "/bin/spark-submit",
            "--master", "local-cluster[2,1,1024]", "--jars", ClusterTest.jars(), "--driver-java-options", quick,
            "--conf", "spark.executor.extraJavaOptions=" + quick, "--conf", "spark.ui.enabled=false",
            Files.writeString(folder.resolve("search.py"), example).toString())
            .directory(folder.toFile()).redirectErrorStream(true).redirectOutput(log.toFile()).start();
        try {
            assertTrue(submit.waitFor(10, TimeUnit.MINUTES));
        } finally {
            submit.descendants().forEach(ProcessHandle::destroyForcibly);
            submit.destroyForcibly();
        }
        String output = Files.readString(log);
        assertEquals(0, submit.exitValue(), output);
        Job job = Job.builder().target("fat").pipeline(example.split("\"\"\"")[1]).build();
        try (Run alone = Outfold.run(job, Input.file(TECATOR))) {
            String score = Double.toString(alone.summary().get("nested_score").asDouble());
            assertTrue(output.contains("Expected error: " + score.substring(0, 9)), output);
            assertTrue(output.contains("prediction|"), output);
        }
    }
}
