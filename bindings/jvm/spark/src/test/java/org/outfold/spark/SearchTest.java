package org.outfold.spark;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.outfold.Columns;
import org.outfold.Job;
import org.outfold.Json;
import org.outfold.Outfold;
import org.outfold.Run;

class SearchTest extends Lab {
    @BeforeAll
    static void start() {
        spark = session("local[2]").config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
            .getOrCreate();
    }

    @Test
    void groupsStayWholeInAnyPartitions() {
        List<Row> rows = scans(6, 3);
        try (Run alone = Outfold.run(job(SEARCH).group("id").build(), columns(rows))) {
            List<List<Row>> oofs = new ArrayList<>();
            for (int partitions : new int[] {1, 7}) {
                OutfoldModel model =
                    new OutfoldSearch().setGroupCol("id").setPipeline(SEARCH).fit(frame(rows, partitions));
                assertEquals(rows(alone.leaderboard()), model.leaderboard().collectAsList());
                assertEquals(alone.summary().get("fingerprints"), model.summary().get("fingerprints"));
                oofs.add(model.oof().collectAsList());
            }
            assertEquals(oofs.get(0), oofs.get(1));
            // Each group has a label of its own.
            Map<Object, List<Row>> groups = oofs.get(0).stream().collect(Collectors.groupingBy(row -> row.get(2)));
            assertEquals(6, groups.size());
            groups.values().forEach(own -> assertEquals(1, own.stream().map(row -> row.get(1)).distinct().count()));
        }
    }

    @Test
    void anIdThatNobodyDeclaredStillKeepsItsRowsTogether() {
        OutfoldModel model = new OutfoldSearch().setPipeline(RIDGE).fit(frame(SCANS, 3));
        assertEquals(24, model.summary().get("n_samples").asInt());
        assertEquals(24, model.setCombineRepeats(true).transform(frame(SCANS, 3)).count());
    }

    @Test
    void sparseVectorsAndArraysGiveTheModelOfDenseVectors() {
        byte[] dense = search(RIDGE).fit(frame(SCANS, 1)).toBytes();
        List<Row> mixed = SCANS;
        for (int at = 0; at < SCANS.size(); at += 2) {
            mixed = withVector(mixed, at, SCANS.get(at).<Vector>getAs(3).toSparse());
        }
        assertArrayEquals(dense, search(RIDGE).fit(frame(mixed, 2)).toBytes());
        Dataset<Row> arrays = frame(SCANS, 2)
            .withColumn("features", org.apache.spark.ml.functions.vector_to_array(col("features"), "float64"));
        assertArrayEquals(dense, search(RIDGE).fit(arrays).toBytes());
        Dataset<Row> floats = arrays.withColumn("features", col("features").cast("array<float>"));
        assertArrayEquals(search(RIDGE).fit(floats.withColumn("features", col("features").cast("array<double>")))
            .toBytes(), search(RIDGE).fit(floats).toBytes());
    }

    @Test
    void scalarsOfEveryTypeAreReadAsOneProcessReadsThem() {
        int count = 20;
        Dataset<Row> data = spark.range(0, count, 1, 3).selectExpr("id + 9007199254740993 as id",
            "cast(id * id % 7 as double) + id / 64 as label", "cast(id % 5 as float) as a",
            "if(id = 3, null, cast(id % 4 as int)) as b", "cast(id % 6 / 4 as decimal(5, 2)) as c",
            "if(id % 3 = 0, 'red', 'blue') as d", "id % 2 = 0 as e", "date_add('2020-12-25', int(19 - id)) as day",
            "timestamp_seconds(1600000000 - id * 1.5) as at", "map(1, id) as unread");
        List<Row> rows = data.collectAsList();
        Columns.Builder table = Columns.builder();
        for (String name : List.of("id", "label", "a", "b", "c", "d", "e", "day")) {
            table.add(name, rows.stream().map(row -> row.getAs(name) == null ? null : "" + row.<Object>getAs(name))
                .toArray(String[]::new));
        }
        String ordered = "[{split: TimeSeriesSplit}, {model: Ridge}]";
        Job job = job(ordered).features("a", "b", "c", "d", "e").sample("id").data("time", "day").build();
        try (Run alone = Outfold.run(job, table.build())) {
            for (String time : List.of("day", "at")) {
                OutfoldModel model = search(ordered).setFeaturesCols("a", "b", "c", "d", "e")
                    .setOptions("{\"data\": {\"time\": \"" + time + "\"}}").fit(data);
                assertEquals(rows(alone.oof()), model.oof().collectAsList());
                assertEquals(count, model.summary().get("n_samples").asInt());
            }
        }
    }

    @Test
    void namesAreNeverParsed() {
        double expected = search(RIDGE).fit(frame(SCANS, 1)).summary().get("cv_score").asDouble();
        for (String features : List.of("nir.v2 `raw`", "nir, 1:2 *")) {
            Dataset<Row> data = frame(SCANS, 2).toDF("sample.id", "the `site`", "fat, %", features);
            OutfoldSearch search =
                search(RIDGE).setSampleCol("sample.id").setLabelCol("fat, %").setFeaturesCol(features);
            OutfoldModel model = search.setPredictionCol("a.b`").fit(data);
            assertEquals(expected, model.summary().get("cv_score").asDouble());
            assertEquals(SCANS.size(), numbers(model.transform(data).collectAsList(), "a.b`").length);
            assertEquals(24, numbers(model.setCombineRepeats(true).transform(data).collectAsList(), "a.b`").length);
            assertEquals(2, search.fitByKey(data, "the `site`").collectAsList().size());
        }
    }

    @Test
    void aBadVectorIsNamedByItsRowsId() {
        // The odd one comes first in some partition, or alone.
        List<Row> ragged = withVector(SCANS, 6, Vectors.dense(1, 2));
        for (int partitions : new int[] {1, 60}) {
            assertRefused("ragged_vector", "2 values in the row whose `id` is `01`, and most rows have 18",
                () -> search(RIDGE).fit(frame(ragged, partitions)));
        }
        assertRefused("null_vector", "`features` is null in the row whose `id` is `01`",
            () -> new OutfoldSearch().fit(frame(withVector(SCANS, 6, null), 2)));
        double[] gap = new double[CHANNELS];
        gap[5] = Double.NaN;
        assertRefused("gap_in_spectrum", "the row whose `id` is `01`, column `features_5`",
            () -> search(RIDGE).fit(frame(withVector(SCANS, 6, Vectors.dense(gap)), 2)));
    }

    @Test
    void aTablePastTheLimitIsRefusedWithoutBeingRead() {
        Dataset<Row> endless = spark.range(0, Long.MAX_VALUE, 1, 2).selectExpr("rand(1) as label", "rand(2) as a");
        assertRefused("table_too_large", "100000", () -> new OutfoldSearch().setMaxTableBytes(100_000).fit(endless));
        Vector wide = Vectors.sparse(Integer.MAX_VALUE, new int[] {1}, new double[] {1});
        assertRefused("table_too_large", "maxTableBytes",
            () -> search(RIDGE).fit(frame(withVector(SCANS.subList(0, 1), 0, wide), 1)));
    }

    @Test
    void unevenPartitionsJustWithinTheLimitArriveWhole() {
        Dataset<Row> uneven = frame(SCANS, 1).repartition(7, expr("id = '3'"));
        assertArrayEquals(search(RIDGE).fit(frame(SCANS, 1)).toBytes(),
            search(RIDGE).setMaxTableBytes(13_000).fit(uneven).toBytes());
        assertRefused("table_too_large", "12000", () -> search(RIDGE).setMaxTableBytes(12_000).fit(uneven));
    }

    @Test
    void wrongParamsAreRefused() {
        Dataset<Row> data = frame(SCANS, 1);
        assertRefused("unknown_column", "`groupCol` names `farm`", () -> search(RIDGE).setGroupCol("farm").fit(data));
        assertRefused("invalid_param", "holds vectors", () -> search(RIDGE).setLabelCol("features").fit(data));
        assertRefused("invalid_param", "`site`", () -> search(RIDGE).setPredictionCol("site").fit(data));
        assertRefused("invalid_param", "spark.task.cpus", () -> search(RIDGE).setOptions("{\"threads\": 2}").fit(data));
        assertRefused("invalid_param", "sampleCol",
            () -> search(RIDGE).setOptions("{\"data\": {\"sample\": \"site\"}}").fit(data));
        assertRefused("unknown_operator", "Ridge", () -> search("[{model: Rigde}]").fit(data));
        assertRefused("empty_table", "no rows", () -> search(RIDGE).fit(data.limit(0)));
    }

    @Test
    void theDriverWritesTheRunsFolder(@TempDir Path folder) throws IOException {
        String options = Json.of(Map.of("out", folder.resolve("run"), "nested", false)).toString();
        OutfoldModel model = search(SEARCH).setOptions(options).fit(frame(SCANS, 2));
        assertArrayEquals(model.toBytes(), Files.readAllBytes(folder.resolve("run/model.outfold")));
        assertFalse(model.summary().has("nested_score"));
    }

    @Test
    void aCopyHasParamsOfItsOwn() {
        OutfoldSearch search = search(RIDGE);
        OutfoldSearch copy = search.copy(new ParamMap().put(search.sampleCol(), "other"));
        assertEquals(List.of("other", RIDGE, "id"), List.of(copy.getOrDefault(copy.sampleCol()),
            copy.getOrDefault(copy.pipeline()), search.getOrDefault(search.sampleCol())));
        OutfoldModel model = search.fit(frame(SCANS, 1)).copy(ParamMap.empty());
        assertSame(search, model.parent());
        assertEquals(search.transformSchema(SCHEMA), model.transform(frame(SCANS, 1)).schema());
    }

    @Test
    void aPipelineSavesAndLoadsBeforeAndAfterFitting(@TempDir Path folder) throws IOException {
        Dataset<Row> data = frame(SCANS, 2).withColumnRenamed("features", "nir");
        VectorAssembler assembler = new VectorAssembler().setInputCols(new String[] {"nir"}).setOutputCol("features");
        new Pipeline().setStages(new PipelineStage[] {assembler, search(SEARCH).setPredictionCol("fat")})
            .save(folder + "/search");
        PipelineModel fitted = Pipeline.load(folder + "/search").fit(data);
        fitted.save(folder + "/model");
        PipelineModel loaded = PipelineModel.load(folder + "/model");
        List<Row> scored = loaded.transform(data).collectAsList();
        try (org.outfold.Model alone = Outfold.load(modelFile(job(SEARCH).sample("id"), columns(SCANS)))) {
            assertArrayEquals(alone.predict(matrix(scored)), numbers(scored, "fat"), 1e-12);
        }
        assertRefused("invalid_param", "loaded", ((OutfoldModel) loaded.stages()[1])::summary);
    }

    @Test
    void aRefusedKeyIsNamedOrKept() {
        List<Row> rows = new ArrayList<>(withVector(SCANS, 2, null));
        SCANS.stream().filter(row -> row.get(1).equals("north"))
            .forEach(row -> rows.add(RowFactory.create(row.get(0), null, row.get(2), row.get(3))));
        OutfoldSearch search = search(RIDGE).setNumTasks(1);
        assertActionFails("null_vector", "where `site` is `south`: `features` is null in the row whose `id` is `00`",
            search.fitByKey(frame(rows, 2), "site"));
        List<Row> kept = search.setKeepRefusedKeys(true).fitByKey(frame(rows, 2), "site").collectAsList();
        assertEquals(Arrays.asList(null, "north", "south"), kept.stream().map(row -> row.get(0)).toList());
        assertArrayEquals(kept.get(0).<byte[]>getAs("model"), kept.get(1).getAs("model"));
        assertEquals("null_vector", kept.get(2).getAs("error_code"));
        assertNull(kept.get(2).getAs("model"));
        assertTrue(search.setMaxTableBytes(1000).fitByKey(frame(SCANS, 1), "site").collectAsList().stream()
            .allMatch(row -> "table_too_large".equals(row.getAs("error_code"))));
    }

    @Test
    void aKeyKeepsItsTypeAndMayHaveSeveralColumns() {
        Dataset<Row> data = frame(SCANS, 2).withColumn("year", expr("2020 + length(id) * 0"));
        Dataset<Row> models = search(RIDGE).setNumTasks(2).fitByKey(data, "year", "site");
        assertEquals(new StructType().add("year", "int").add("site", "string"),
            models.select("year", "site").schema());
        assertEquals(List.of(RowFactory.create(2020, "north", 12L), RowFactory.create(2020, "south", 12L)),
            models.select("year", "site", "n_samples").coalesce(1).sortWithinPartitions("site").collectAsList());
    }
}
