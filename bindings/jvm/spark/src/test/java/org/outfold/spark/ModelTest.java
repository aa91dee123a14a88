package org.outfold.spark;

import static org.apache.spark.sql.functions.expr;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.outfold.Column;
import org.outfold.Columns;
import org.outfold.Input;
import org.outfold.Job;
import org.outfold.Json;
import org.outfold.Model;
import org.outfold.Outfold;
import org.outfold.Run;

class ModelTest extends Lab {
    private static final Columns TABLE = columns(SCANS);

    @BeforeAll
    static void start() {
        spark = session("local[2]").getOrCreate();
    }

    /** As a file of spectra has them: a column for each wavelength, here in descending order. */
    private static Columns byWavelength() {
        Columns.Builder table = Columns.builder().add("id", TABLE.text("id")).add("label", TABLE.numbers("label"));
        for (int at = 0; at < CHANNELS; at++) {
            int channel = at;
            table.add(1200.5 - 2 * at + " nm",
                SCANS.stream().mapToDouble(row -> row.<Vector>getAs(3).apply(channel)).toArray());
        }
        return table.build();
    }

    @Test
    void repeatsAreCombinedByTheModelsOwnRule() {
        String stack = "[{branch: [[{model: PLSRegression}], [{model: Ridge}]]}, {merge: predictions}, {model: Ridge}]";
        List<Row> triples = scans(24, 3);
        for (String pipeline : List.of(RIDGE, stack)) {
            byte[] file =
                modelFile(job(pipeline).sample("id").option("reducer", Map.of("reducer", "median")), TABLE);
            Dataset<Row> padded = frame(triples, 7).withColumn("id", expr("if(rand(1) < 0.5, concat(id, '\t '), id)"));
            List<Row> found = OutfoldModel.fromBytes(file).setCombineRepeats(true).transform(padded).collectAsList();
            try (Model alone = Outfold.load(file)) {
                Map<Object, Object> wanted = byFirst(rows(alone.predictTable(columns(triples)).table()), 1);
                assertEquals(24, found.size());
                found.forEach(row -> assertEquals((Double) wanted.get(row.get(0)), row.getDouble(1), 1e-12));
            }
        }
    }

    @Test
    void noSampleIsPartedBetweenBatches() {
        Dataset<Row> training = spark.range(0, 20, 1, 1).selectExpr("id * 2.0d as label", "double(id) as x");
        OutfoldModel model =
            new OutfoldSearch().setFeaturesCol("x").setPipeline("[{model: LinearRegression}]").fit(training);
        Dataset<Row> many = spark.range(0, 15_000, 1, 1).selectExpr("id div 3 as key", "double(id) as x");
        List<Row> each = model.transform(many).collectAsList();
        assertArrayEquals(IntStream.range(0, 15_000).mapToDouble(x -> 2 * x).toArray(), numbers(each, "prediction"),
            1e-7);
        spark.conf().set("spark.sql.shuffle.partitions", 1);
        List<Row> combined = model.setSampleCol("key").setCombineRepeats(true).transform(many).collectAsList();
        spark.conf().set("spark.sql.shuffle.partitions", 3);
        assertEquals(5000, combined.size());
        combined.forEach(row -> assertEquals(6 * Long.parseLong(row.getString(0)) + 2, row.getDouble(1), 1e-7));
        assertEquals(0, model.transform(many.limit(0)).count());
    }

    @Test
    void aFileOfNamedColumnsReadsThemByNameOrAVectorByPosition(@TempDir Path folder) throws IOException {
        Columns named = byWavelength();
        byte[] file = modelFile(Job.builder().target("label").sample("id").pipeline(RIDGE), named);
        String path = Files.write(folder.resolve("model.outfold"), file).toString();
        try (Model alone = Outfold.load(file)) {
            assertArrayEquals(alone.predict(matrix(SCANS)),
                numbers(OutfoldModel.fromFile(path).transform(Frames.of(spark, named)).collectAsList(), "prediction"),
                1e-12);
            Map<Object, Object> wanted = byFirst(rows(alone.predictTable(named).table()), 1);
            OutfoldModel byPosition = OutfoldModel.fromFile(path).setFeaturesCol("features");
            List<Row> scored = byPosition.transform(frame(SCANS, 2)).collectAsList();
            assertArrayEquals(alone.predict(matrix(scored)), numbers(scored, "prediction"), 1e-12);
            assertEquals(wanted,
                byFirst(byPosition.setCombineRepeats(true).transform(frame(SCANS, 2)).collectAsList(), 1));
        }
        assertRefused("missing_column", "1200.5", () -> OutfoldModel.fromFile(path).transformSchema(SCHEMA));
    }

    @Test
    void aFileOfABareArrayReadsTheFeaturesColumn() {
        Job job = Job.builder().target(Column.of(TABLE.numbers("label"))).sample(Column.of(TABLE.text("id")))
            .pipeline(RIDGE).build();
        try (Run run = Outfold.run(job, matrix(SCANS)); Model alone = run.model()) {
            OutfoldModel model = OutfoldModel.fromBytes(alone.toBytes()).setSampleCol("id");
            List<Row> scored = model.transform(frame(SCANS, 2)).collectAsList();
            assertArrayEquals(alone.predict(matrix(scored)), numbers(scored, "prediction"), 1e-12);
            assertEquals(24, model.setCombineRepeats(true).transform(frame(SCANS, 2)).collectAsList().size());
        }
    }

    @Test
    void eachSourceOfAFileReadsTheVectorsOfItsName() {
        Columns named = byWavelength();
        Job job = Job.builder().target("label").sample("id").pipeline(RIDGE).build();
        Input[] both = {Input.source("nir", named), Input.source("mir", named)};
        try (Run run = Outfold.run(job, both); Model alone = run.model()) {
            OutfoldModel model = OutfoldModel.fromBytes(alone.toBytes()).setCombineRepeats(true);
            Dataset<Row> data = frame(SCANS, 2).selectExpr("id", "features as nir", "features as mir");
            assertEquals(byFirst(rows(alone.predictTable(both).table()), 1),
                byFirst(model.transform(data).collectAsList(), 1));
            assertRefused("invalid_param", "same column names", () -> model.transform(Frames.of(spark, named)));
        }
    }

    @Test
    void aPipelineRoutesByMetadataAndMayIgnoreTheEndOfAVector() {
        String routed = "{data: {ignore: features_17}, pipeline: "
            + "[{branch: {by_metadata: site, steps: [{model: Ridge}]}}, {merge: concat}]}";
        try (Model alone = Outfold.load(modelFile(job(routed).sample("id"), TABLE))) {
            assertSameSamples(alone, search(routed).fit(frame(SCANS, 2)), frame(SCANS, 3));
        }
    }

    @Test
    void aClassifierGivesLabelsOfItsTrainingTypeAndProbabilities() {
        Dataset<Row> numeric = frame(SCANS, 1).withColumn("label", expr("if(label > 1, 10, 2)"));
        OutfoldSearch search = search("[{model: PLSDA}]").setProbabilityCol("p");
        OutfoldModel model = search.fit(numeric);
        assertEquals(search.transformSchema(numeric.schema()), model.transformSchema(numeric.schema()));
        List<Row> scored = model.transform(numeric).collectAsList();
        try (Model alone = Outfold.load(model.toBytes())) {
            String[] labels = alone.classify(matrix(scored));
            assertArrayEquals(Arrays.stream(labels).mapToDouble(Double::parseDouble).toArray(),
                numbers(scored, "prediction"));
            double[] probabilities = alone.predict(matrix(scored));
            assertArrayEquals(probabilities, flat(scored, "p"), 1e-12);
            List<Row> asText = model.setNumericClasses(false).setInterval(0.8).transform(numeric).collectAsList();
            assertArrayEquals(labels, asText.stream().map(row -> row.getAs("prediction")).toArray());
            assertArrayEquals(probabilities, flat(asText, "p"), 1e-12);
            asText.forEach(row -> assertTrue(row.getList(6).contains(row.getAs("prediction"))));
        }
        assertRefused("invalid_param", "no classifier",
            () -> search(RIDGE).fit(frame(SCANS, 1)).setProbabilityCol("p").transformSchema(SCHEMA));
    }

    @Test
    void severalTargetsGiveVectorsWithIntervalsAndDomainFlags() {
        Dataset<Row> data = frame(SCANS, 1).withColumn("square", expr("label * label"));
        OutfoldModel model = search(RIDGE).setLabelCols("label", "square").fit(data);
        List<Row> plain = model.transform(data).collectAsList();
        List<Row> full = model.setInterval(0.8).setOutsideDomainCol("odd").transform(data).collectAsList();
        try (Model alone = Outfold.load(model.toBytes())) {
            assertArrayEquals(alone.predict(matrix(plain)), flat(plain, "prediction"), 1e-12);
            Columns wanted = alone.predictTable(Json.of(Map.of("interval", 0.8)), matrix(full)).table();
            for (int row = 0; row < full.size(); row++) {
                assertEquals(wanted.column("outside_domain").get(row), full.get(row).getAs("odd"));
                for (String end : List.of("_lower", "_upper")) {
                    double[] bounds = {wanted.numbers("label" + end)[row], wanted.numbers("square" + end)[row]};
                    assertArrayEquals(bounds, full.get(row).<Vector>getAs("prediction" + end).toArray(), 1e-12);
                }
            }
        }
    }

    @Test
    void aBadRowIsNamedByItsId() {
        OutfoldModel model = search(RIDGE).fit(frame(SCANS, 1));
        String row = "the row whose `id` is `01`";
        assertActionFails("null_vector", row, model.transform(frame(withVector(SCANS, 6, null), 1)));
        assertActionFails("ragged_vector", "19 values in " + row + ", and the model takes 18",
            model.transform(frame(withVector(SCANS, 6, Vectors.zeros(19)), 1)));
        Vector gap = Vectors.sparse(CHANNELS, new int[] {2}, new double[] {Double.NaN});
        assertActionFails("gap_in_spectrum", row, model.transform(frame(withVector(SCANS, 6, gap), 1)));
        assertActionFails("empty_id", "`id`",
            model.setCombineRepeats(true).transform(frame(SCANS, 1).withColumn("id", expr("nullif(id, '3')"))));
    }

    private static double[] flat(List<Row> rows, String column) {
        return rows.stream().flatMapToDouble(row -> Arrays.stream(row.<Vector>getAs(column).toArray())).toArray();
    }
}
