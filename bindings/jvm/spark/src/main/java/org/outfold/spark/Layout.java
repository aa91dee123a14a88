package org.outfold.spark;

import java.io.Serial;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;

/** The columns that are read, and the one by which messages name a row. */
final class Layout implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;
    private static final Pattern ID = Pattern.compile("(.*[\\W_])?(?i:id)|.*(Id|ID)|(?i:sample.*)");

    final Field[] fields;
    /** Null if there is none. */
    final Field id;

    Layout(List<Field> fields, Field id) {
        this.fields = fields.toArray(Field[]::new);
        this.id = id;
    }

    /** The sample column, or else the first that is named like an id, or else the first of text. May be null. */
    static Field idAmong(List<Field> fields, String sample) {
        Comparator<Field> best = Comparator.comparing((Field field) -> !field.name.equals(sample))
            .thenComparing(field -> !ID.matcher(field.name).matches());
        return fields.stream().filter(field -> field.kind != Field.Kind.VECTOR)
            .filter(field -> field.name.equals(sample) || ID.matcher(field.name).matches() || !field.isNumeric())
            .min(best).orElse(null);
    }

    IntStream ordinals() {
        return Stream.concat(Arrays.stream(fields), Stream.ofNullable(id)).mapToInt(field -> field.ordinal);
    }

    String name(InternalRow row) {
        return named(id == null ? null : id.text(row));
    }

    String named(Object value) {
        return value == null ? "a row without an id" : "the row whose `" + id.name + "` is `" + value + "`";
    }
}
