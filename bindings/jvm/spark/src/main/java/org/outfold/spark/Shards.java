package org.outfold.spark;

import java.io.Serial;
import java.io.Serializable;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.outfold.Job;
import org.outfold.Json;
import org.outfold.Outfold;
import org.outfold.Run;
import org.outfold.Table;

/** One search on the cluster: the driver plans, each task scores a shard, and the driver merges and refits. */
final class Shards {
    private final JavaSparkContext context;
    private final Map<String, Object> seconds = new LinkedHashMap<>();
    private long lapStart = System.nanoTime();

    private Shards(JavaSparkContext context) {
        this.context = context;
    }

    /** With 0 shards, there is one for each task that the cluster can run at once. */
    static Results search(Dataset<?> data, Training training, int count) {
        Shards shards = new Shards(JavaSparkContext.fromSparkContext(data.sparkSession().sparkContext()));
        Batch batch = training.collect(Frames.rows(data, training.layout().ordinals()));
        shards.lap("collect");
        return Refusals.namingRows(batch::name,
            () -> shards.search(batch, training.job(batch), count > 0 ? count : slots(data)));
    }

    static int slots(Dataset<?> data) {
        JavaSparkContext context = JavaSparkContext.fromSparkContext(data.sparkSession().sparkContext());
        return Math.max(1, (int) (context.defaultParallelism() / context.getConf().getDouble("spark.task.cpus", 1)));
    }

    private Results search(Batch batch, Job job, int count) {
        int cores = context.getConf().getInt("spark.driver.cores", 0);
        Job onDriver = cores > 0 ? job.with("threads", cores) : job;
        try (Table table = batch.table()) {
            List<String> shards = Outfold.plan(onDriver.with("out", null).with("shards", count), table).document()
                .get("shards").asList().stream().map(Json::toString).toList();
            lap("plan");
            List<Scored> scored = score(batch, job.with("out", null), shards);
            List<Json> results = scored.stream().map(each -> Json.parse(each.result)).toList();
            try (Run run = Outfold.run(onDriver.with("merge", results), table)) {
                lap("merge");
                seconds.put("each_load", scored.stream().map(each -> each.loading).toList());
                seconds.put("each_score", scored.stream().map(each -> each.scoring).toList());
                return Results.of(run, batch, Json.of(seconds));
            }
        }
    }

    /** A task has no effect but its result, and Spark keeps one result for each shard however often it ran. */
    private List<Scored> score(Batch batch, Job job, List<String> shards) {
        Broadcast<Batch> shared = context.broadcast(batch);
        lap("broadcast");
        try {
            return Refusals.fromTasks(() -> context.parallelize(shards, shards.size()).map(shard -> {
                long start = System.nanoTime();
                Table table = shared.value().table();
                long loaded = System.nanoTime();
                try (Run run = Training.runInTask(job.with("shard", Json.parse(shard)), table)) {
                    return new Scored(run.summary().toString(), loaded - start, System.nanoTime() - loaded);
                }
            }).collect());
        } finally {
            shared.destroy();
            lap("shards");
        }
    }

    private void lap(String step) {
        long now = System.nanoTime();
        seconds.put(step, (now - lapStart) / 1e9);
        lapStart = now;
    }

    private static final class Scored implements Serializable {
        @Serial
        private static final long serialVersionUID = 1;

        private final String result;
        private final double loading;
        private final double scoring;

        Scored(String result, long loadingNanos, long scoringNanos) {
            this.result = result;
            loading = loadingNanos / 1e9;
            scoring = scoringNanos / 1e9;
        }
    }
}
