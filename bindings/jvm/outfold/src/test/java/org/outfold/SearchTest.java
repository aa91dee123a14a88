package org.outfold;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SearchTest extends Lab {
    private static Job endless() {
        return job("[{split: {class: RepeatedKFold, params: {n_repeats: 100}}},"
            + " {model: {class: Ridge, params: {alpha: {_range_: [1, 2000]}}}}]").build();
    }

    @Test
    void theJarHasTheVersionOfItsLibrary() {
        assertEquals(System.getProperty("project.version"), Outfold.version());
    }

    @Test
    void aSearchOnArraysRecoversAnExactRule() {
        try (Run run = Outfold.start(pls().build(), X)) {
            run.await();
            assertEquals(0, run.summary().get("nested_score").asDouble(), 1e-10);
            assertEquals(run.summary().get("cv_score").asDouble(), run.leaderboard().numbers("rmse")[0]);
            assertArrayEquals(new double[] {1, 2, 3}, run.leaderboard().numbers("rank"));
            assertArrayEquals(run.oof().numbers("y"), run.oof().numbers("y_pred"), 1e-10);
            assertEquals("unknown_table", code(run::test));
            assertTrue(run.report().contains("<html"));
        }
    }

    @Test
    void idsInAnyScriptComeBackAsWritten() {
        String[] stems = {"é", "e\u0301", "样品", "عينة", "\uD83C\uDF3E", "\uD840\uDC0B", "\"\\", "007"};
        String[] ids = IntStream.range(0, ROWS).mapToObj(row -> stems[row % 8] + row / 8).toArray(String[]::new);
        String target = "蛋白\uD83C\uDF3E";
        Columns labels = Columns.builder().add("id", ids).add(target, Y).build();
        Job job = pls().target(target).sample("id").build();
        try (Run run = Outfold.run(job, X, Input.labels(labels)); Model model = run.model()) {
            assertEquals(Set.of(ids), Set.of(run.oof().text("sample")));
            assertEquals(List.of(target), model.targets());
        }
        Columns withNul = Columns.builder().add("id", new String[] {"a\0b", null}).build();
        try (Table table = Table.of(withNul)) {
            assertEquals(withNul, table.columns());
        }
        assertEquals("invalid_argument", code(() -> Table.of(Columns.builder().add("\uD83C", Y).build())));
    }

    @Test
    void shardsThatTravelAsSerializedObjectsMergeIntoTheSameRun() throws Exception {
        Job job = serialized(job("[{_or_: [null, RobustScaler]}, {model: Ridge}]").build());
        List<Json> results = new ArrayList<>();
        for (Json shard : Outfold.plan(job.with("shards", 5), X).document().get("shards").asList()) {
            try (Run run = Outfold.run(job.with("shard", serialized(shard)), X)) {
                results.add(serialized(run.summary()));
            }
        }
        assertEquals(2, results.size());
        try (Run merged = Outfold.run(job.with("merge", results), X); Run alone = Outfold.run(job, X)) {
            assertEquals(alone.summary(), merged.summary());
            assertEquals(alone.oof(), serialized(merged.oof()));
        }
    }

    @Test
    void plansAndInspectionsComeAsDocumentsAndLines() {
        assertEquals(3, Outfold.plan(pls().build(), X).document().get("n_variants").asInt());
        assertTrue(Outfold.plan(pls().build(), "dot", X).lines().get(0).startsWith("digraph"));
        assertEquals(ROWS, Outfold.inspect(pls().build(), X).document().get("counts").get("n_samples").asInt());
    }

    @Test
    void aRunsFolderReplaysAndExports(@TempDir Path folder) throws IOException {
        Path out = folder.resolve("run");
        try (Run run = Outfold.run(pls().out(out).build(), X);
             Run replay = Outfold.replay(Json.of(Map.of("bundle", out, "phase", "PREDICT")), X)) {
            assertArrayEquals(Y, replay.table("result").numbers("y_pred"), 1e-10);
            run.oof().saveCsv(folder.resolve("oof.csv"));
            assertEquals(Files.readString(out.resolve("oof.csv")), Files.readString(folder.resolve("oof.csv")));
        }
        Json request = Json.of(Map.of("run", out, "format", "prov", "out", folder.resolve("prov.json")));
        assertTrue(Files.exists(Outfold.exportProvenance(request).path()));
    }

    @Test
    void errorsCarryTheirDescriptors() throws Exception {
        Job misspelt = job("[{model: Rigde}]").build();
        OutfoldException error = serialized(assertThrows(OutfoldException.class, () -> Outfold.run(misspelt, X)));
        assertEquals(OutfoldException.Status.REFUSED, error.status());
        assertEquals("unknown_operator", error.code());
        assertTrue(error.descriptor().remediationHint().contains("Ridge"));
        assertEquals("unknown_field", code(() -> Outfold.run(pls().option("nestde", false).build(), X)));
        assertEquals("invalid_argument", code(() -> Contracts.schema(null)));
    }

    @Test
    void interruptionCancelsARunAndStaysSet() throws Exception {
        CountDownLatch started = new CountDownLatch(1);
        CompletableFuture<String> outcome = new CompletableFuture<>();
        Thread thread = new Thread(() -> {
            String code = "finished";
            try (Run run = Outfold.start(endless(), X)) {
                run.await(progress -> started.countDown());
            } catch (OutfoldException error) {
                code = error.code();
            }
            outcome.complete(code + " " + Thread.currentThread().isInterrupted());
        });
        thread.start();
        assertTrue(started.await(1, TimeUnit.MINUTES));
        thread.interrupt();
        assertEquals("cancelled true", outcome.get(1, TimeUnit.MINUTES));
    }

    @Test
    void aListenerThatThrowsCancelsTheRun() {
        RuntimeException stop = new IllegalStateException();
        try (Run run = Outfold.start(endless(), X)) {
            assertSame(stop, assertThrows(RuntimeException.class, () -> run.await(progress -> {
                throw stop;
            })));
            assertEquals("cancelled", code(run::await));
        }
    }
}
