package org.outfold.spark;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.lit;

import java.lang.reflect.InvocationTargetException;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.outfold.Column.Flags;
import org.outfold.Column.Integers;
import org.outfold.Column.Text;
import org.outfold.Columns;

/** DataFrames to internal rows and back. Columns go by position, so that no name is ever parsed. */
final class Frames {
    private Frames() {
    }

    /** Spark reuses these rows, so one that is kept must be copied. */
    static JavaRDD<InternalRow> rows(Dataset<?> data) {
        if (data.isStreaming()) {
            throw Refusals.param("the DataFrame is a stream", "Call this inside `foreachBatch`.");
        }
        return Refusals.fromTasks(() -> data.queryExecution().toRdd().toJavaRDD());
    }

    /** The columns that are not needed are null, and so are not read. */
    static JavaRDD<InternalRow> rows(Dataset<?> data, IntStream needed) {
        Set<Integer> kept = needed.boxed().collect(Collectors.toSet());
        return rows(kept.size() == data.schema().size() ? data : select(data, kept, List.of()));
    }

    /**
     * As {@link #rows(Dataset, IntStream)}, with the keys as further columns, and the rows of each key side by side.
     * With 0 partitions, Spark chooses how many.
     */
    static JavaRDD<InternalRow> grouped(Dataset<?> data, IntStream needed, List<Column> keys, int partitions) {
        int first = data.schema().size();
        Column[] by = IntStream.range(first, first + keys.size()).mapToObj(Frames::at).toArray(Column[]::new);
        Dataset<Row> keyed = numbered(select(data, needed.boxed().collect(Collectors.toSet()), keys));
        return rows((partitions == 0 ? keyed.repartition(by) : keyed.repartition(partitions, by))
            .sortWithinPartitions(by));
    }

    /** A key for {@link #grouped}. */
    static Column asText(Field field) {
        return at(field.ordinal).cast(DataTypes.StringType);
    }

    private static Dataset<Row> select(Dataset<?> data, Set<Integer> kept, List<Column> more) {
        Stream<Column> own = IntStream.range(0, data.schema().size())
            .mapToObj(ordinal -> kept.contains(ordinal) ? at(ordinal) : lit(null));
        return numbered(data).select(Stream.concat(own, more.stream()).toArray(Column[]::new));
    }

    private static Dataset<Row> numbered(Dataset<?> data) {
        return data.toDF(IntStream.range(0, data.schema().size()).mapToObj(at -> "c" + at).toArray(String[]::new));
    }

    private static Column at(int ordinal) {
        return col("c" + ordinal);
    }

    /** Spark 3 and Spark 4 have this method on different classes. The public way would box every cell twice. */
    @SuppressWarnings("unchecked")
    static Dataset<Row> of(SparkSession session, JavaRDD<InternalRow> rows, StructType schema) {
        try {
            return (Dataset<Row>) session.getClass()
                .getMethod("internalCreateDataFrame", RDD.class, StructType.class, boolean.class)
                .invoke(session, rows.rdd(), schema, false);
        } catch (NoSuchMethodException | IllegalAccessException | InvocationTargetException cause) {
            throw new IllegalStateException("cannot make a DataFrame on Spark " + session.version(), cause);
        }
    }

    static Dataset<Row> of(SparkSession session, Columns table) {
        StructType schema = new StructType();
        for (String name : table.names()) {
            org.outfold.Column column = table.column(name);
            schema = schema.add(name, column instanceof Text ? DataTypes.StringType
                : column instanceof Integers ? DataTypes.LongType
                : column instanceof Flags ? DataTypes.BooleanType : DataTypes.DoubleType);
        }
        return session.createDataFrame(IntStream.range(0, table.rows())
            .mapToObj(row -> RowFactory.create(table.row(row).values().toArray())).toList(), schema);
    }

    /** Refuses a name that is taken. */
    static StructType append(StructType schema, StructType more) {
        for (String name : more.fieldNames()) {
            if (Field.exists(schema, name)) {
                throw Refusals.param("there would be two columns called `" + name + "`", "Rename one of them.");
            }
            schema = schema.add(more.apply(name));
        }
        return schema;
    }

    /** Asks for each part when it is needed, for as long as the cursor has rows. */
    static Iterator<InternalRow> inParts(Cursor cursor, Supplier<Iterator<InternalRow>> nextPart) {
        return new Iterator<>() {
            private Iterator<InternalRow> part = Collections.emptyIterator();

            @Override
            public boolean hasNext() {
                while (!part.hasNext() && cursor.row() != null) {
                    part = nextPart.get();
                }
                return part.hasNext();
            }

            @Override
            public InternalRow next() {
                if (!hasNext()) {
                    throw new NoSuchElementException();
                }
                return part.next();
            }
        };
    }
}
