package org.outfold.spark;

import static org.apache.spark.sql.types.DataTypes.BinaryType;
import static org.apache.spark.sql.types.DataTypes.DoubleType;
import static org.apache.spark.sql.types.DataTypes.LongType;
import static org.apache.spark.sql.types.DataTypes.StringType;

import java.io.Serializable;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;
import org.outfold.Json;
import org.outfold.OutfoldException;
import org.outfold.Run;
import org.outfold.Table;

/** A whole search for each key, inside the task that holds the key's rows. */
record ByKey(Training training, List<Field> keys, StructType output, boolean keepsRefused) implements Serializable {
    /** Keys are dealt by their hash, so many small tasks even out better than a few. */
    private static final int TASKS_PER_SLOT = 8;
    /** These are members of the summary. */
    private static final StructType SCORES = new StructType().add("metric", StringType).add("nested_score", DoubleType)
        .add("cv_score", DoubleType).add("best", StringType).add("n_samples", LongType);
    private static final StructType MORE = new StructType().add("summary", StringType).add("model", BinaryType)
        .add("error_code", StringType).add("error", StringType);

    static Dataset<Row> search(Dataset<?> data, Training training, List<Field> keys, int tasks, boolean keepsRefused) {
        StructType output = new StructType();
        for (Field key : keys) {
            output = Frames.append(output, new StructType().add(data.schema().fields()[key.ordinal]));
        }
        ByKey each = new ByKey(training, keys, Frames.append(Frames.append(output, SCORES), MORE), keepsRefused);
        int width = data.schema().size();
        IntStream needed = IntStream.concat(training.layout().ordinals(), keys.stream().mapToInt(key -> key.ordinal));
        int partitions = tasks > 0 ? tasks : TASKS_PER_SLOT * Shards.slots(data);
        return Frames.of(data.sparkSession(),
            Frames.grouped(data, needed, keys.stream().map(Frames::asText).toList(), partitions).mapPartitions(rows -> {
                Cursor cursor = new Cursor(rows, width, each.keys.size());
                return Frames.inParts(cursor, () -> List.of(each.searchNext(cursor)).iterator());
            }), each.output);
    }

    private InternalRow searchNext(Cursor cursor) {
        InternalRow first = cursor.row().copy();
        InternalRow result = new GenericInternalRow(output.size());
        for (int at = 0; at < keys.size(); at++) {
            int ordinal = keys.get(at).ordinal;
            result.update(at, first.isNullAt(ordinal) ? null : first.get(ordinal, output.fields()[at].dataType()));
        }
        Intake intake = new Intake(training.layout(), training.limit(), 1);
        try {
            do {
                try {
                    intake.add(cursor.row());
                } finally {
                    cursor.advance();
                }
            } while (cursor.continuesGroup() && intake.bytes() <= training.limit());
            Batch batch = training.table(List.of(intake));
            return Refusals.namingRows(batch::name, () -> search(batch, result));
        } catch (OutfoldException failure) {
            if (!keepsRefused || failure.status() != OutfoldException.Status.REFUSED) {
                String key = keys.stream().map(part -> "`" + part.name + "` is `" + part.text(first) + "`")
                    .collect(Collectors.joining(" and "));
                throw Refusals.reworded(failure, "where " + key + ": " + failure.descriptor().message());
            }
            while (cursor.continuesGroup()) {
                cursor.advance();
            }
            set(result, "error_code", failure.code());
            set(result, "error", failure.getMessage());
            return result;
        }
    }

    private InternalRow search(Batch batch, InternalRow result) {
        try (Table table = batch.table(); Run run = Training.runInTask(training.job(batch), table)) {
            Json summary = run.summary();
            for (String name : SCORES.fieldNames()) {
                set(result, name, summary.asMap().get(name));
            }
            set(result, "summary", summary.toString());
            set(result, "model", Results.file(run));
            return result;
        }
    }

    private void set(InternalRow result, String column, Object value) {
        result.update(output.fieldIndex(column), value instanceof String text ? UTF8String.fromString(text) : value);
    }
}
