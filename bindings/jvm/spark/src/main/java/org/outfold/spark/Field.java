package org.outfold.spark;

import java.io.Serial;
import java.io.Serializable;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** Reads one column from Spark's internal rows, which hold numbers unboxed. No record, since Kryo may copy it. */
final class Field implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;
    // The struct in which Spark stores a vector.
    private static final int FORM = 0;
    private static final int SPARSE_SIZE = 1;
    private static final int INDICES = 2;
    private static final int VALUES = 3;
    private static final int PARTS = 4;
    private static final byte DENSE = 1;
    private static final Map<String, Type> TYPES = Map.of("double", Type.DOUBLE, "float", Type.FLOAT, "long", Type.LONG,
        "integer", Type.INT, "short", Type.SHORT, "byte", Type.BYTE, "boolean", Type.BOOLEAN, "date", Type.DATE,
        "timestamp", Type.TIMESTAMP, "timestamp_ntz", Type.TIMESTAMP);

    /** How the library is given the column. */
    enum Kind {
        NUMBER, INTEGER, TEXT, VECTOR
    }

    private enum Type {
        DOUBLE, FLOAT, LONG, INT, SHORT, BYTE, DECIMAL, STRING, BOOLEAN, DATE, TIMESTAMP, ML_VECTOR
    }

    final String name;
    final int ordinal;
    final Kind kind;
    /** The size that every vector must have, or 0 if the data decides. */
    final int size;
    /** Of an array, that of its elements. */
    private final Type type;
    private final int precision;
    private final int scale;

    private Field(String name, int ordinal, Kind kind, int size, Type type, int precision, int scale) {
        this.name = name;
        this.ordinal = ordinal;
        this.kind = kind;
        this.size = size;
        this.type = type;
        this.precision = precision;
        this.scale = scale;
    }

    /** The columns whose types can be read. */
    static List<Field> all(StructType schema) {
        return IntStream.range(0, schema.size()).mapToObj(ordinal -> of(schema.fields()[ordinal], ordinal))
            .filter(Objects::nonNull).toList();
    }

    static Field text(String name, int ordinal) {
        return new Field(name, ordinal, Kind.TEXT, 0, Type.STRING, 0, 0);
    }

    static boolean exists(StructType schema, String name) {
        return schema.getFieldIndex(name).isDefined();
    }

    /** The column that a param names. */
    static Field require(StructType schema, String param, String name) {
        int ordinal = ordinal(schema, param, name);
        Field field = of(schema.fields()[ordinal], ordinal);
        if (field == null) {
            throw Refusals.data("unsupported_type",
                "the column `" + name + "` has the type " + schema.fields()[ordinal].dataType().simpleString(),
                "Cast it to numbers, text, a date, an array of numbers or a vector of org.apache.spark.ml.",
                Map.of("column", name));
        }
        return field;
    }

    static Field scalar(StructType schema, String param, String name) {
        Field field = require(schema, param, name);
        if (field.kind == Kind.VECTOR) {
            throw Refusals.param("`" + param + "` names `" + name + "`, which holds vectors",
                "Name a column with one value in each row.");
        }
        return field;
    }

    private static int ordinal(StructType schema, String param, String name) {
        if (!exists(schema, name)) {
            throw Refusals.data("unknown_column", "`" + param + "` names `" + name + "`, and there is no such column",
                "Set it to one of " + Arrays.stream(schema.fieldNames()).limit(20).toList()
                    + (schema.size() > 20 ? " or the others." : "."), Map.of("column", name));
        }
        return schema.fieldIndex(name);
    }

    private static Field of(StructField column, int ordinal) {
        DataType whole = column.dataType();
        DataType item = whole instanceof ArrayType array && array.elementType() instanceof NumericType
            ? array.elementType() : whole;
        Type type = item instanceof DecimalType ? Type.DECIMAL : item instanceof StringType ? Type.STRING
            : SQLDataTypes.VectorType().equals(item) ? Type.ML_VECTOR : TYPES.get(item.typeName());
        if (type == null) {
            return null;
        }
        Kind kind = item != whole ? Kind.VECTOR : switch (type) {
            case ML_VECTOR -> Kind.VECTOR;
            case DOUBLE, FLOAT -> Kind.NUMBER;
            case LONG, INT, SHORT, BYTE -> Kind.INTEGER;
            default -> Kind.TEXT;
        };
        return item instanceof DecimalType decimal
            ? new Field(column.name(), ordinal, kind, 0, type, decimal.precision(), decimal.scale())
            : new Field(column.name(), ordinal, kind, 0, type, 0, 0);
    }

    Field ofSize(int required) {
        return new Field(name, ordinal, kind, required, type, precision, scale);
    }

    boolean isNumeric() {
        return kind != Kind.TEXT || type == Type.DECIMAL;
    }

    /** NaN for null. */
    double number(SpecializedGetters cells, int at) {
        return cells.isNullAt(at) ? Double.NaN : switch (type) {
            case DOUBLE -> cells.getDouble(at);
            case FLOAT -> cells.getFloat(at);
            case DECIMAL -> cells.getDecimal(at, precision, scale).toDouble();
            default -> integer(cells, at);
        };
    }

    long integer(SpecializedGetters cells, int at) {
        return switch (type) {
            case LONG -> cells.getLong(at);
            case INT -> cells.getInt(at);
            case SHORT -> cells.getShort(at);
            default -> cells.getByte(at);
        };
    }

    /** Any scalar. A decimal keeps all its digits, since it may be an id. Times are in UTC. */
    String text(InternalRow row) {
        return row.isNullAt(ordinal) ? null : switch (type) {
            case STRING -> row.getUTF8String(ordinal).toString();
            case DECIMAL -> row.getDecimal(ordinal, precision, scale).toJavaBigDecimal().toPlainString();
            case BOOLEAN -> Boolean.toString(row.getBoolean(ordinal));
            case DATE -> LocalDate.ofEpochDay(row.getInt(ordinal)).toString();
            case TIMESTAMP -> DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(
                LocalDateTime.ofInstant(Instant.EPOCH.plus(row.getLong(ordinal), ChronoUnit.MICROS), ZoneOffset.UTC));
            case DOUBLE, FLOAT -> Double.toString(number(row, ordinal));
            default -> Long.toString(integer(row, ordinal));
        };
    }

    /** The bytes of a string. Other text is short. */
    int textLength(InternalRow row) {
        return type == Type.STRING && !row.isNullAt(ordinal) ? row.getUTF8String(ordinal).numBytes() : 0;
    }

    /** The size of a vector that is not null. */
    int sizeIn(InternalRow row) {
        if (type != Type.ML_VECTOR) {
            return row.getArray(ordinal).numElements();
        }
        InternalRow vector = row.getStruct(ordinal, PARTS);
        return vector.getByte(FORM) == DENSE ? vector.getArray(VALUES).numElements() : vector.getInt(SPARSE_SIZE);
    }

    /** Copies a vector into places that hold zeros. */
    void copyVector(InternalRow row, double[] out, int start) {
        InternalRow vector = type == Type.ML_VECTOR ? row.getStruct(ordinal, PARTS) : null;
        ArrayData values = vector == null ? row.getArray(ordinal) : vector.getArray(VALUES);
        int count = values.numElements();
        if (vector == null) {
            for (int at = 0; at < count; at++) {
                out[start + at] = number(values, at);
            }
        } else if (vector.getByte(FORM) == DENSE) {
            System.arraycopy(values.toDoubleArray(), 0, out, start, count);
        } else {
            ArrayData indices = vector.getArray(INDICES);
            for (int at = 0; at < count; at++) {
                out[start + indices.getInt(at)] = values.getDouble(at);
            }
        }
    }
}
