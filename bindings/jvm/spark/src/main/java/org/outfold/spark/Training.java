package org.outfold.spark;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskKilledException;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.outfold.Job;
import org.outfold.Json;
import org.outfold.Outfold;
import org.outfold.Run;
import org.outfold.Table;

/**
 * A search, and the table that it needs.
 *
 * @param document the job, without the features, whose selectors depend on the sizes of vectors
 * @param features empty if the library is to infer them
 * @param limit the most bytes that the table may take
 */
record Training(Json document, List<String> features, Layout layout, long limit) implements Serializable {
    private static final int FIRST_WAVE = 256;
    /** What has a meaning in a selector. */
    private static final Pattern MARKS = Pattern.compile("[,*?=:-]");

    Job job(Batch batch) {
        String[] selectors = Arrays.stream(batch.cells).filter(cells -> features.contains(cells.field.name))
            .flatMap(Training::selectors).toArray(String[]::new);
        return Job.of(features.isEmpty() ? document
            : document.with("data", document.get("data").with("features", selectors)));
    }

    /** The library calls the values of a vector {@code name_0}, {@code name_1} and so on. */
    private static Stream<String> selectors(Cells cells) {
        String prefix = Wiring.prefix(cells.field);
        if (cells.field.kind != Field.Kind.VECTOR) {
            return Stream.of(cells.field.name);
        }
        return MARKS.matcher(prefix).find() ? IntStream.range(0, cells.width).mapToObj(at -> prefix + at)
            : Stream.of(prefix + "0:" + prefix + (cells.width - 1));
    }

    /**
     * Brings the table to the driver, which never holds more than the limit. A partition past its even share of that
     * is only measured, and is fetched once the whole is known to fit.
     */
    Batch collect(JavaRDD<InternalRow> rows) {
        int partitions = rows.getNumPartitions();
        List<Intake> parts = new ArrayList<>();
        // In growing waves, so that a huge table is refused long before its end.
        while (parts.size() < partitions) {
            int end = (int) Math.min(partitions, FIRST_WAVE + 4L * parts.size());
            parts.addAll(read(rows, IntStream.range(parts.size(), end).toArray(), limit / partitions));
            check(parts);
        }
        int[] withheld = IntStream.range(0, partitions).filter(at -> !parts.get(at).isWhole()).toArray();
        if (withheld.length > 0) {
            parts.removeIf(part -> !part.isWhole());
            parts.addAll(read(rows, withheld, limit));
        }
        return table(parts);
    }

    private List<Intake> read(JavaRDD<InternalRow> rows, int[] partitions, long allowance) {
        JavaRDD<Intake> read = rows.mapPartitions(own -> {
            Intake intake = new Intake(layout, allowance, 1);
            while (intake.bytes() <= limit && own.hasNext()) {
                intake.add(own.next());
            }
            return List.of(intake.trimmed()).iterator();
        });
        return Arrays.stream(Refusals.fromTasks(() -> read.collectPartitions(partitions))).map(part -> part.get(0))
            .toList();
    }

    /** Checks and joins the parts. */
    Batch table(List<Intake> parts) {
        check(parts);
        List<Batch> batches = parts.stream().filter(part -> part.bytes() > 0).map(Intake::batch).toList();
        if (batches.isEmpty()) {
            throw Refusals.data("empty_table", "the DataFrame has no rows", "Give a row for each measurement.",
                Map.of());
        }
        // Without ids the library numbers the rows, and those numbers must not depend on the partitions.
        return document.get("data").has("sample") ? Batch.join(batches) : Batch.join(batches).sorted();
    }

    private void check(List<Intake> parts) {
        Intake.checkSizes(parts);
        if (parts.stream().mapToLong(Intake::bytes).sum() > limit) {
            throw Refusals.data("table_too_large",
                "the training table takes more than `maxTableBytes`, which is " + limit,
                "Select fewer rows or columns, search by a finer key, or raise it along with Spark's memory.",
                Map.of("limit", limit));
        }
    }

    /** The running task's {@code spark.task.cpus}, rounded up. Spark 3 has no other method for it. */
    @SuppressWarnings("deprecation")
    static int taskThreads() {
        return TaskContext.get().cpus();
    }

    /** Runs a job inside a task, on that task's cores and no longer than the task lives. */
    static Run runInTask(Job job, Table table) {
        TaskContext task = TaskContext.get();
        Run run = Outfold.start(job.with("threads", taskThreads()), table);
        try {
            return run.await(progress -> {
                if (task.isInterrupted()) {
                    throw new TaskKilledException();
                }
            });
        } catch (Throwable thrown) {
            run.close();
            throw thrown;
        }
    }
}
