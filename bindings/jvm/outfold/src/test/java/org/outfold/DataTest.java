package org.outfold;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The parts of the data API that the conformance script does not reach. */
class DataTest extends Lab {
    private static final Json EMPTY = Json.parse("{}");

    private static Json shared(String name) throws IOException {
        return Json.parse(Files.readString(Path.of("bindings/conformance/data/values.json"))).get(name);
    }

    @Test
    void aValidityMaskMarksAProvidersGaps() throws IOException {
        Json pair = shared("pair");
        Steps.DataPlan plan = Steps.planData(pair.get("request"));
        boolean[] valid = {true, false, true, true, true, true, true, true};
        Matrix cells = Matrix.of(4, 2, new double[] {1, 2, 3, 4, 5, 6, 7, 8}).withValidity(valid);
        try (Provider provider = Provider.builder(plan.envelope()).target(pair.get("targets").get(0))
                .buffer(pair.get("buffers").get(0).get("header"), cells).build();
             Provider.Data data = provider.materialize(plan.request());
             Provider.View view = data.view(Json.parse("{\"sample_ids\": [\"s1\"]}"))) {
            assertEquals("nir", provider.manifests().get(0).get("feature_set_id").asText());
            assertEquals("nir", data.bindings().get(0).get("feature_set_id").asText());
            assertArrayEquals(new double[] {Double.NaN, 4},
                view.features(Json.of(Map.of("feature_set_id", "nir"))).numbers("b"));
            assertTrue(view.target("fat").row(0).containsValue(1.5));
        }
    }

    @Test
    void blocksCollateAndValuesReduce() throws IOException {
        Json block = Json.parse("""
            {"feature_block": {"feature_set_id": "a", "representation_id": "spectrum", "feature_names": ["x"],
             "observation_ids": ["a1", "a2"], "sample_ids": ["s1", "s2"], "values": [[0.1], [2]]}}""");
        assertArrayEquals(new double[] {0.1, 2}, Steps.collate(block, EMPTY).values());
        assertArrayEquals(new float[] {0.1f, 2}, Steps.collateFloats(block, EMPTY).values());

        Json reduction = Json.of(Map.of("observation_ids", List.of("n1", "n2", "n3"), "level", "sample"));
        Json relations = shared("pair").get("request").get("relations");
        Matrix values = Matrix.of(3, 1, new double[] {1, 2, 7});
        assertArrayEquals(new double[] {1.5, 7}, Steps.reduce(relations, reduction, values).values());
    }

    @Test
    void adaptersImputeTheTrainingMeanAfterSaving() throws IOException {
        String gappy = shared("pair").get("request").toString().replace("signal", "table")
            .replace("spectrum", "table_with_gaps");
        Json request = Json.parse(gappy).with("options", Map.of("policy", Map.of("allow_stateful", true)));
        Matrix training = Matrix.of(3, 1, new double[] {2, Double.NaN, 6});
        Matrix gap = Matrix.of(1, 1, new double[] {Double.NaN});
        Json plan = Steps.planData(request).adapters();
        try (Adapters fitted = Adapters.fit(plan, Map.of("nir", training, "mir", training));
             Adapters loaded = Adapters.load(fitted.save())) {
            assertArrayEquals(new double[] {4, 4}, loaded.apply(Map.of("nir", gap, "mir", gap)).values());
        }
    }

    @Test
    void aStoreForgetsAReleasedAdapter() {
        String params = "c".repeat(64);
        try (AdapterStore store = AdapterStore.create()) {
            long number = store.register(
                Json.of(Map.of("adapter_id", "a", "adapter_version", "1", "params_fingerprint", params)));
            assertEquals(number, store.materialize("a", params));
            store.release("a");
            assertEquals("unknown_fitted_adapter", code(() -> store.materialize("a", params)));
        }
    }

    @Test
    void predictionsJoinByIdAndCandidatesRank() {
        Columns folds = Columns.builder().add("sample", new String[] {"a", "b"}).add("fold", new int[] {1, 2}).build();
        Columns predictions = Columns.builder().add("producer", new String[] {"p", "p"})
            .add("sample", new String[] {"b", "a"}).add("fold", new int[] {2, 1}).add("y", new double[] {4, 3}).build();
        assertArrayEquals(new double[] {3, 4}, Steps.joinOof(EMPTY, folds, predictions).values());

        Json policy = Json.parse("{\"id\": \"p\", \"metric\": {\"name\": \"r2\", \"objective\": \"maximize\"}}");
        Json candidates = Json.of(IntStream.range(0, 3)
            .mapToObj(at -> Map.of("candidate_id", "c" + at, "metrics", Map.of("r2", at % 2))).toList());
        assertEquals("c1", Steps.select(policy, candidates).get(0).get("selected_candidate_id").asText());
        assertTrue(Contracts.list().stream().anyMatch(contract -> contract.name().equals("job")));
    }

    @Test
    void aStacksCacheExportsAgainstItsBundle(@TempDir Path folder) throws IOException {
        Job stack = job(STACK).out(folder).build();
        try (Run run = Outfold.run(stack, X); Model model = run.model();
             Stream<Path> files = Files.list(folder.resolve("oof_cache"))) {
            Path file = files.filter(path -> !path.toFile().getName().contains("manifest")).findFirst().orElseThrow();
            Json cache = Json.parse(Files.readString(file));
            assertEquals(ROWS, Steps.predictionTensor(cache, model.bundle(), Steps.Order.BY_COLUMN).columns());
            assertEquals(ROWS, Steps.predictionTensor(cache, null, Steps.Order.BY_ROW).rows());
            assertEquals(ROWS, Steps.predictionTable(cache, model.bundle()).rows());
        }
    }
}
