package org.outfold.spark;

import java.io.Serial;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Objects;
import org.apache.spark.sql.catalyst.InternalRow;
import org.outfold.Column;

/** One column of a batch, in plain arrays. Only those of its kind are set. */
final class Cells implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    final Field field;
    final int width;
    private double[] numbers;
    private long[] integers;
    private boolean[] gaps;
    private String[] texts;

    Cells(Field field, int width, int capacity) {
        this.field = field;
        this.width = width;
        switch (field.kind) {
            case TEXT -> texts = new String[capacity];
            case INTEGER -> {
                integers = new long[capacity];
                gaps = new boolean[capacity];
            }
            default -> numbers = new double[Math.multiplyExact(capacity, width)];
        }
    }

    Cells resized(int rows, int capacity) {
        Cells resized = new Cells(field, width, capacity);
        resized.copy(0, this, 0, rows);
        return resized;
    }

    void read(int at, InternalRow row) {
        switch (field.kind) {
            case TEXT -> texts[at] = field.text(row);
            case NUMBER -> numbers[at] = field.number(row, field.ordinal);
            case VECTOR -> field.copyVector(row, numbers, at * width);
            default -> {
                gaps[at] = row.isNullAt(field.ordinal);
                integers[at] = gaps[at] ? 0 : field.integer(row, field.ordinal);
            }
        }
    }

    void copy(int at, Cells from, int first, int rows) {
        switch (field.kind) {
            case TEXT -> System.arraycopy(from.texts, first, texts, at, rows);
            case INTEGER -> {
                System.arraycopy(from.integers, first, integers, at, rows);
                System.arraycopy(from.gaps, first, gaps, at, rows);
            }
            default -> System.arraycopy(from.numbers, first * width, numbers, at * width, rows * width);
        }
    }

    int compare(int a, int b) {
        return switch (field.kind) {
            case TEXT -> Objects.compare(texts[a], texts[b], Comparator.nullsFirst(Comparator.naturalOrder()));
            case INTEGER -> gaps[a] || gaps[b]
                ? Boolean.compare(gaps[b], gaps[a]) : Long.compare(integers[a], integers[b]);
            default -> Arrays.compare(numbers, a * width, (a + 1) * width, numbers, b * width, (b + 1) * width);
        };
    }

    Column column() {
        return switch (field.kind) {
            case TEXT -> new Column.Text(texts);
            case INTEGER -> new Column.Integers(integers, gaps);
            case NUMBER -> new Column.Numbers(numbers);
            case VECTOR -> new Column.Vectors(width, numbers);
        };
    }
}
