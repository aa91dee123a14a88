package org.outfold.spark;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import org.apache.spark.ExecutorLostFailure;
import org.apache.spark.TaskKilled;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.Timeout;
import org.outfold.Model;
import org.outfold.Outfold;
import org.outfold.Run;

/** Two executor processes, which have Spark's own jars and ours, and no other classes or native library. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
@Timeout(600)
class ClusterTest extends Lab {
    private static final String FORESTS =
        "[{model: {class: RandomForestRegressor, params: {n_estimators: 30, max_depth: {_range_: [2, 7]}}}}]";

    static String jars() throws IOException {
        try (Stream<Path> built = Files.list(Path.of(System.getProperty("outfold.build")))) {
            Path own = built.filter(file -> file.toString().endsWith(".jar")).findFirst().orElseThrow();
            return Path.of(System.getProperty("outfold.jar")).normalize() + "," + own;
        }
    }

    @BeforeAll
    static void start() throws IOException {
        spark = session("local-cluster[2,1,1024]").config("spark.jars", jars())
            .config("spark.executor.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
            .config("spark.cores.max", 2).config("spark.scheduler.minRegisteredResourcesRatio", 1)
            .config("spark.scheduler.maxRegisteredResourcesWaitingTime", "300s").getOrCreate();
    }

    @Test
    void aSearchEqualsThatOfOneProcessInAnyPartitions() {
        try (Run alone = Outfold.run(job(SEARCH).sample("id").build(), columns(SCANS)); Model own = alone.model()) {
            for (int partitions : new int[] {1, 7}) {
                OutfoldModel model = search(SEARCH).fit(frame(SCANS, partitions));
                assertEquals(2, model.timing().get("each_score").asList().size());
                assertSameRun(alone, model);
                assertSamePredictions(own, model, frame(SCANS, partitions));
            }
        }
    }

    @Test
    void eachKeyGetsTheModelOfItsOwnRows() {
        List<Row> found = search(SEARCH).setNumTasks(3).fitByKey(frame(SCANS, 7), "site").collectAsList();
        assertEquals(Set.of("north", "south"), byFirst(found, 1).keySet());
        for (Row key : found) {
            List<Row> rows = SCANS.stream().filter(row -> row.get(1).equals(key.get(0))).toList();
            try (Run alone = Outfold.run(job(SEARCH).sample("id").build(), columns(rows));
                 Model own = alone.model(); Model theirs = Outfold.load(key.<byte[]>getAs("model"))) {
                assertEquals(alone.summary().get("nested_score").asDouble(), key.<Double>getAs("nested_score"));
                assertArrayEquals(own.predict(matrix(SCANS)), theirs.predict(matrix(SCANS)));
            }
        }
    }

    @Test
    void anExecutorsRefusalArrivesWithItsDescriptor() {
        assertRefused("null_vector", "the row whose `id` is `01`",
            () -> search(RIDGE).fit(frame(withVector(SCANS, 6, null), 1)));
    }

    /** Spark ends the slower of two speculative attempts in this way. It starts none on a single host. */
    @Test
    void aKilledAttemptChangesNothing() throws InterruptedException {
        assertSurvives(TaskKilled.class, task -> spark.sparkContext().killTaskAttempt(task, true, "test"));
    }

    @Test
    @Order(Integer.MAX_VALUE)
    void aKilledExecutorChangesNothing() throws InterruptedException {
        // The cluster's workers run in this process, so its children are the executors.
        List<ProcessHandle> executors = ProcessHandle.current().children().toList();
        assertEquals(2, executors.size());
        assertSurvives(ExecutorLostFailure.class, task -> executors.get(0).destroyForcibly());
    }

    /** Does harm when the third of six shards starts, and requires that a shard ended for that reason. */
    private static void assertSurvives(Class<?> reason, LongConsumer harm) throws InterruptedException {
        Set<Integer> stages = ConcurrentHashMap.newKeySet();
        CountDownLatch harmed = new CountDownLatch(1);
        SparkListener listener = new SparkListener() {
            private int started;

            @Override
            public void onStageSubmitted(SparkListenerStageSubmitted event) {
                if (event.stageInfo().name().startsWith("collect at Shards")) {
                    stages.add(event.stageInfo().stageId());
                }
            }

            @Override
            public void onTaskStart(SparkListenerTaskStart event) {
                if (stages.contains(event.stageId()) && ++started == 3) {
                    harm.accept(event.taskInfo().taskId());
                }
            }

            @Override
            public void onTaskEnd(SparkListenerTaskEnd event) {
                if (stages.contains(event.stageId()) && reason.isInstance(event.reason())) {
                    harmed.countDown();
                }
            }
        };
        spark.sparkContext().addSparkListener(listener);
        OutfoldModel model = search(FORESTS).setNumTasks(6).fit(frame(SCANS, 7));
        assertTrue(harmed.await(30, TimeUnit.SECONDS));
        spark.sparkContext().removeSparkListener(listener);
        try (Run alone = Outfold.run(job(FORESTS).sample("id").build(), columns(SCANS)); Model own = alone.model()) {
            assertSameRun(alone, model);
            assertSamePredictions(own, model, frame(SCANS, 7));
        }
    }
}
