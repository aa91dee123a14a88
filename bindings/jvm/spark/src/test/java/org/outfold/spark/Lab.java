package org.outfold.spark;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.SparkException;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.function.Executable;
import org.outfold.Columns;
import org.outfold.Job;
import org.outfold.Matrix;
import org.outfold.Model;
import org.outfold.Outfold;
import org.outfold.OutfoldException;
import org.outfold.Run;

/** Small tables in both forms: as a DataFrame, and as the columns of a run in one process. */
abstract class Lab {
    static final int CHANNELS = 18;
    static final String RIDGE = "[{model: Ridge}]";
    static final String SEARCH = "[{_or_: [null, SNV]}, {_or_: [{model: {class: PLSRegression, params: "
        + "{n_components: {_range_: [1, 3]}}}}, {model: KNeighborsRegressor}]}]";
    static final StructType SCHEMA = new StructType().add("id", "string").add("site", "string")
        .add("label", "double").add("features", SQLDataTypes.VectorType());
    /** Two scans each of 24 samples at two sites. As numbers, {@code 7} and {@code 07} would be one sample. */
    static final List<Row> SCANS = scans(24, 2);
    static SparkSession spark;

    static SparkSession.Builder session(String master) {
        return SparkSession.builder().master(master).config("spark.ui.enabled", false)
            .config("spark.driver.host", "127.0.0.1").config("spark.sql.shuffle.partitions", 3)
            .config("spark.sql.adaptive.coalescePartitions.enabled", false)
            .config("spark.sql.warehouse.dir", System.getProperty("outfold.build") + "/warehouse");
    }

    @AfterAll
    static void stop() {
        if (spark != null) {
            spark.stop();
        }
    }

    static List<Row> scans(int samples, int repeats) {
        Random random = new Random(samples);
        List<Row> rows = new ArrayList<>();
        for (int sample = 0; sample < samples; sample++) {
            double[] pure = random.doubles(CHANNELS).toArray();
            double label = 3 * pure[1] - pure[4] + random.nextGaussian() / 10;
            for (int scan = 0; scan < repeats; scan++) {
                double[] values = Arrays.stream(pure).map(at -> at < 0.3 ? 0 : at + random.nextDouble() / 9).toArray();
                String id = (sample % 2 == 0 ? "" : "0") + sample / 2;
                rows.add(RowFactory.create(id, sample % 2 == 0 ? "north" : "south", label, Vectors.dense(values)));
            }
        }
        return rows;
    }

    /** In an order that differs with the number of partitions. */
    static Dataset<Row> frame(List<Row> rows, int partitions) {
        List<Row> shuffled = new ArrayList<>(rows);
        Collections.shuffle(shuffled, new Random(partitions));
        return spark.createDataFrame(shuffled, SCHEMA).repartition(partitions);
    }

    static List<Row> withVector(List<Row> rows, int at, Vector vector) {
        List<Row> changed = new ArrayList<>(rows);
        changed.set(at, RowFactory.create(rows.get(at).get(0), rows.get(at).get(1), rows.get(at).get(2), vector));
        return changed;
    }

    static Matrix matrix(List<Row> rows) {
        return Matrix.of(rows.stream().map(row -> row.<Vector>getAs(3).toArray()).toArray(double[][]::new));
    }

    static Columns columns(List<Row> rows) {
        return Columns.builder().add("id", rows.stream().map(row -> row.getString(0)).toArray(String[]::new))
            .add("site", rows.stream().map(row -> row.getString(1)).toArray(String[]::new))
            .add("label", rows.stream().mapToDouble(row -> row.getDouble(2)).toArray())
            .addVectors("features", CHANNELS, matrix(rows).values()).build();
    }

    static Job.Builder job(String pipeline) {
        return Job.builder().target("label").features("features_*").pipeline(pipeline);
    }

    static OutfoldSearch search(String pipeline) {
        return new OutfoldSearch().setSampleCol("id").setPipeline(pipeline);
    }

    static byte[] modelFile(Job.Builder job, Columns table) {
        try (Run run = Outfold.run(job.build(), table)) {
            return Results.file(run);
        }
    }

    static List<Row> rows(Columns table) {
        return IntStream.range(0, table.rows()).mapToObj(row -> RowFactory.create(table.row(row).values().toArray()))
            .toList();
    }

    static double[] numbers(List<Row> rows, String column) {
        return rows.stream().mapToDouble(row -> row.<Double>getAs(column)).toArray();
    }

    static Map<Object, Object> byFirst(List<Row> rows, int column) {
        return rows.stream().collect(Collectors.toMap(row -> row.get(0), row -> row.get(column)));
    }

    static void assertSameRun(Run expected, OutfoldModel model) {
        assertEquals(rows(expected.leaderboard()), model.leaderboard().collectAsList());
        assertEquals(rows(expected.oof()), model.oof().collectAsList());
        assertEquals(expected.summary().get("nested_score").asDouble(), model.summary().get("nested_score").asDouble());
    }

    /** Checks the prediction of each row, and of each sample, against those of one process. */
    static void assertSamePredictions(Model expected, OutfoldModel model, Dataset<Row> data) {
        List<Row> scored = model.transform(data).collectAsList();
        assertEquals(SCANS.size(), scored.size());
        assertArrayEquals(expected.predict(matrix(scored)), numbers(scored, "prediction"), 1e-12);
        assertSameSamples(expected, model, data);
    }

    static void assertSameSamples(Model expected, OutfoldModel model, Dataset<Row> data) {
        Map<Object, Object> wanted = byFirst(rows(expected.predictTable(columns(SCANS)).table()), 1);
        Map<Object, Object> found = byFirst(model.transform(data, model.combineRepeats().w(true)).collectAsList(), 1);
        assertEquals(wanted.keySet(), found.keySet());
        wanted.forEach((id, value) -> assertEquals((Double) value, (Double) found.get(id), 1e-12));
    }

    static void assertRefused(String code, String words, Executable call) {
        OutfoldException failure = assertThrows(OutfoldException.class, call);
        assertEquals(code, failure.code(), failure.getMessage());
        assertTrue(failure.getMessage().contains(words), failure.getMessage());
    }

    /** An action throws Spark's exception, with ours as its cause. */
    static void assertActionFails(String code, String words, Dataset<Row> data) {
        Exception failure = assertThrows(SparkException.class, data::collectAsList);
        assertRefused(code, words, () -> {
            throw failure.getCause();
        });
    }
}
