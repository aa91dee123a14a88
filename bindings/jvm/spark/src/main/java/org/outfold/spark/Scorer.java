package org.outfold.spark;

import static org.apache.spark.sql.functions.regexp_replace;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;
import org.outfold.Column;
import org.outfold.Columns;
import org.outfold.Json;
import org.outfold.Matrix;
import org.outfold.Model;
import org.slf4j.LoggerFactory;

/**
 * Predicts a DataFrame in batches.
 *
 * @param sample the column by which repeats are combined, or null to predict each row
 */
record Scorer(StructType input, Wiring wiring, Layout layout, Outputs outputs, Field sample) implements Serializable {
    private static final int BATCH_BYTES = 1 << 21;
    private static final int BATCH_ROWS = 4096;
    private static final int NOTES_PER_TASK = 3;
    /** The library does not count the space around an id. */
    private static final String MARGINS = "(?U)^[\\s\\uFEFF\\u200B]+|[\\s\\uFEFF\\u200B]+$";

    static Scorer of(StructType input, Wiring wiring, Outputs outputs, String sample, boolean combines) {
        if (!combines) {
            Layout layout = new Layout(wiring.fields(), Layout.idAmong(Field.all(input), sample));
            return new Scorer(input, wiring, layout, outputs, null);
        }
        Field key = Field.text(sample, input.size());
        Layout layout = new Layout(Stream.concat(Stream.of(key), wiring.fields().stream()).toList(), key);
        return new Scorer(input, wiring, layout, outputs, Field.scalar(input, "sampleCol", sample));
    }

    StructType schema() {
        return Frames.append(
            sample == null ? input : new StructType().add(sample.name, DataTypes.StringType), outputs.schema());
    }

    /** Predicts no rows, so that a missing column or an impossible interval is refused before any task starts. */
    Scorer checked(Model model) {
        if (!isDirect()) {
            predictTable(model, new Intake(layout, 0, 1).batch(), 1);
        }
        return this;
    }

    JavaRDD<InternalRow> score(Dataset<?> data, ModelFile file) {
        Broadcast<ModelFile> shared =
            JavaSparkContext.fromSparkContext(data.sparkSession().sparkContext()).broadcast(file);
        JavaRDD<InternalRow> rows = sample == null ? Frames.rows(data)
            : Frames.grouped(data, layout.ordinals(), List.of(regexp_replace(Frames.asText(sample), MARGINS, "")), 0);
        return rows.mapPartitions(own -> {
            Cursor cursor = new Cursor(own, input.size(), sample == null ? 0 : 1);
            Set<String> noted = new HashSet<>();
            return Frames.inParts(cursor, () -> scoreNext(cursor, shared.value().model(), note -> {
                if (noted.size() < NOTES_PER_TASK && noted.add(note)) {
                    LoggerFactory.getLogger(OutfoldModel.class).warn(note);
                }
            }));
        });
    }

    private boolean isDirect() {
        return wiring.isMatrix() && sample == null && !outputs.needTable();
    }

    /** A batch never parts the rows of a sample, since a stack or a median needs all of them at once. */
    private Iterator<InternalRow> scoreNext(Cursor cursor, Model model, Consumer<String> notes) {
        long cells = wiring.fields().stream().mapToLong(field -> Math.max(1, field.size)).sum();
        int size = (int) Math.max(1, Math.min(BATCH_ROWS, BATCH_BYTES / Double.BYTES / Math.max(1, cells)));
        Intake intake = new Intake(layout, Long.MAX_VALUE, size);
        List<InternalRow> held = new ArrayList<>();
        long heldBytes = 0;
        int count = 0;
        do {
            InternalRow row = cursor.row();
            if (sample == null) {
                held.add(row.copy());
                heldBytes += row instanceof UnsafeRow unsafe ? unsafe.getSizeInBytes() : 0;
            } else if (layout.id.textLength(row) == 0) {
                throw Refusals.data("empty_id", "`" + sample.name + "` is null or empty in some row",
                    "Fill it, or filter the row out.", Map.of("column", sample.name));
            }
            intake.add(row);
            count++;
            cursor.advance();
        } while (cursor.continuesGroup() || cursor.row() != null && count < size && heldBytes < 8 * BATCH_BYTES);
        Batch batch = intake.batch();
        return Refusals.namingRows(sample == null ? row -> layout.name(held.get(row)) : batch::name,
            () -> predict(model, batch, held, notes));
    }

    private Iterator<InternalRow> predict(Model model, Batch batch, List<InternalRow> held, Consumer<String> notes) {
        int threads = Training.taskThreads();
        if (isDirect()) {
            Column.Vectors vectors = (Column.Vectors) batch.cells[0].column();
            Matrix features = Matrix.of(batch.rows, vectors.width(), vectors.values());
            return join(batch.rows, held::get, outputs.predict(model, features, threads));
        }
        Model.Predicted predicted = predictTable(model, batch, threads);
        // The library's remark that it combined rows is what was asked for.
        predicted.notes().stream().filter(note -> !note.contains(Wiring.SAMPLE)).forEach(notes);
        Columns table = predicted.table();
        String[] ids = table.text("sample");
        IntFunction<InternalRow> id = row -> new GenericInternalRow(new Object[] {UTF8String.fromString(ids[row])});
        return join(table.rows(), sample == null ? held::get : id, outputs.read(model, table));
    }

    private Model.Predicted predictTable(Model model, Batch batch, int threads) {
        Json options =
            Json.of(Map.of("sample", Wiring.SAMPLE, "threads", threads, "domain", !outputs.outsideDomain().isEmpty()));
        Column samples = sample == null ? Column.of(IntStream.range(0, batch.rows).toArray()) : batch.cells[0].column();
        return model.predictTable(outputs.interval() > 0 ? options.with("interval", outputs.interval()) : options,
            wiring.inputs(batch, samples));
    }

    private static Iterator<InternalRow> join(int rows, IntFunction<InternalRow> own, List<IntFunction<Object>> added) {
        return IntStream.range(0, rows).<InternalRow>mapToObj(row -> {
            Object[] cells = new Object[added.size()];
            Arrays.setAll(cells, column -> added.get(column).apply(row));
            return new JoinedRow(own.apply(row), new GenericInternalRow(cells));
        }).iterator();
    }
}
