import static org.apache.spark.sql.functions.sum;

import com.sun.management.OperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.evaluation.RegressionEvaluator;
import org.apache.spark.ml.feature.StandardScaler;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.tuning.CrossValidator;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.outfold.Job;
import org.outfold.Json;
import org.outfold.Outfold;
import org.outfold.Run;
import org.outfold.Table;
import org.outfold.spark.OutfoldModel;
import org.outfold.spark.OutfoldSearch;

/** Times the works that a JSON task lists, on one cluster: {@code SparkDriver TASK ANSWER}. See bench/spark.py. */
public final class SparkDriver {
    private final Json task;
    private final Dataset<Row> data;

    private SparkDriver(Json task, Dataset<Row> data) {
        this.task = task;
        this.data = data;
    }

    public static void main(String[] arguments) throws IOException {
        Json task = Json.parse(Files.readString(Path.of(arguments[0])));
        Map<String, Object> answer = new LinkedHashMap<>();
        if (task.has("balance")) {
            // Before Spark starts, since its threads would count as the process's time.
            answer.put("alone", shardsAlone(task));
        }
        SparkSession spark = SparkSession.builder().getOrCreate();
        try {
            Dataset<Row> data = spark.read().parquet(task.get("data").asText()).repartition(2)
                .withColumn("features", org.apache.spark.ml.functions.array_to_vector(functions.col("features")));
            SparkDriver driver = new SparkDriver(task, cached(data));
            Map<String, Supplier<Object>> works =
                Map.of("search", driver::search, "scoring", driver::scoring, "balance", driver::balance);
            for (String work : List.of("search", "scoring", "balance")) {
                answer.put(work, task.has(work) ? works.get(work).get() : null);
            }
        } finally {
            spark.stop();
        }
        Files.writeString(Path.of(arguments[1]), Json.of(answer).toString());
    }

    private static Dataset<Row> cached(Dataset<Row> data) {
        data.cache().count();
        return data;
    }

    private static OutfoldSearch outfold(Json work) {
        return new OutfoldSearch().setSampleCol("sample").setFoldCol("fold").setOptions("{\"nested\": false}")
            .setPipeline(work.get("pipeline").toString());
    }

    private static double[] scores(OutfoldModel model) {
        return model.leaderboard().collectAsList().stream().mapToDouble(row -> row.<Double>getAs("rmse")).toArray();
    }

    private Object search() {
        Json work = task.get("search");
        LinearRegression ridge = new LinearRegression().setSolver("normal");
        ParamMap[] grid = work.get("penalties").asList().stream()
            .map(penalty -> new ParamMap().put(ridge.regParam().w(penalty.asDouble()))).toArray(ParamMap[]::new);
        CrossValidator validator = new CrossValidator().setEstimator(ridge).setFoldCol("fold").setParallelism(2)
            .setNumFolds(work.get("folds").asInt()).setEvaluator(new RegressionEvaluator().setMetricName("mse"));
        // The first candidate alone warms the JVMs up.
        validator.setEstimatorParamMaps(Arrays.copyOf(grid, 1)).fit(data);
        Object peer = fastest(1, () ->
            Arrays.stream(validator.setEstimatorParamMaps(grid).fit(data).avgMetrics()).map(Math::sqrt).toArray());
        return Map.of("peer", peer, "ours", fastest(repeats() + 1, () -> scores(outfold(work).fit(data))));
    }

    private Object scoring() {
        Json work = task.get("scoring");
        PipelineStage[] stages = {
            new StandardScaler().setWithMean(true).setInputCol("features").setOutputCol("scaled"),
            new LinearRegression().setSolver("normal").setFeaturesCol("scaled")
                .setRegParam(work.get("penalty").asDouble())};
        Dataset<Row> many = cached(data.withColumn("copy",
            functions.explode(functions.sequence(functions.lit(1), functions.lit(work.get("copies").asInt())))));
        Object answer = Map.of("peer", score(new Pipeline().setStages(stages).fit(data), many),
            "ours", score(outfold(work).fit(data), many));
        many.unpersist(true);
        return answer;
    }

    /** Times the sum of many predictions, and gives those of the training rows. */
    private Object score(Transformer model, Dataset<Row> many) {
        double[] predictions = model.transform(data).orderBy("sample").select("prediction").collectAsList().stream()
            .mapToDouble(row -> row.getDouble(0)).toArray();
        return fastest(repeats() + 1, () -> {
            model.transform(many).agg(sum("prediction")).collectAsList();
            return predictions;
        });
    }

    private Object balance() {
        Json work = task.get("balance");
        outfold(task.get("warm_up")).fit(data);
        return work.get("counts").asList().stream().map(count -> outfold(work).setNumTasks(count.asInt()).fit(data))
            .map(model -> Map.of("timing", model.timing(), "values", scores(model))).toList();
    }

    /** The processor time, on one thread, of the whole search and of each shard. */
    private static Object shardsAlone(Json task) {
        Json work = task.get("balance");
        Job job = Job.builder().target("label").sample("sample").folds("fold").nested(false).threads(1)
            .pipeline(work.get("pipeline").toString()).build();
        try (Table table = Table.read(Path.of(task.get("data").asText()))) {
            Map<String, Object> answer = new LinkedHashMap<>();
            double start = processorSeconds();
            try (Run run = Outfold.run(job, table)) {
                answer.put("seconds", processorSeconds() - start);
                answer.put("values", run.leaderboard().numbers("rmse"));
            }
            List<List<Double>> splits = new ArrayList<>();
            for (Json count : work.get("counts").asList()) {
                List<Json> shards = Outfold.plan(job.with("shards", count), table).document().get("shards").asList();
                splits.add(shards.stream().map(shard -> {
                    double before = processorSeconds();
                    Outfold.run(job.with("shard", shard), table).close();
                    return processorSeconds() - before;
                }).toList());
            }
            answer.put("shards", splits);
            return answer;
        }
    }

    private static double processorSeconds() {
        return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getProcessCpuTime() / 1e9;
    }

    private int repeats() {
        return task.get("repeats").asInt();
    }

    private static Object fastest(int repeats, Supplier<double[]> work) {
        double seconds = Double.POSITIVE_INFINITY;
        double[] values = null;
        for (int repeat = 0; repeat < repeats; repeat++) {
            long start = System.nanoTime();
            values = work.get();
            seconds = Math.min(seconds, (System.nanoTime() - start) / 1e9);
        }
        return Map.of("seconds", seconds, "values", values);
    }
}
