package org.outfold;

import java.io.Serializable;
import java.util.Arrays;
import java.util.Objects;

/** One column in plain arrays, which are shared with the caller and not copied. */
public sealed interface Column extends Serializable {
    int size();

    /** A {@code Double}, {@code Long}, {@code Boolean}, {@code String} or {@code double[]}, or null for a gap. */
    Object get(int row);

    static Column of(double[] values) {
        return new Numbers(values);
    }

    static Column of(long[] values) {
        return new Integers(values, null);
    }

    static Column of(int[] values) {
        return of(Arrays.stream(values).asLongStream().toArray());
    }

    static Column of(boolean[] values) {
        return new Flags(values, null);
    }

    static Column of(String[] values) {
        return new Text(values);
    }

    private static void checkGaps(int size, boolean[] gaps) {
        if (gaps != null && gaps.length != size) {
            throw OutfoldException.argument(size + " values have " + gaps.length + " marks for gaps");
        }
    }

    /** NaN is a gap. */
    record Numbers(double[] values) implements Column {
        @Override
        public int size() {
            return values.length;
        }

        @Override
        public Double get(int row) {
            return Double.isNaN(values[row]) ? null : values[row];
        }
    }

    /** {@code gaps} is null if there are none. */
    record Integers(long[] values, boolean[] gaps) implements Column {
        public Integers {
            checkGaps(values.length, gaps);
        }

        @Override
        public int size() {
            return values.length;
        }

        @Override
        public Long get(int row) {
            return gaps != null && gaps[row] ? null : values[row];
        }
    }

    /** {@code gaps} is null if there are none. */
    record Flags(boolean[] values, boolean[] gaps) implements Column {
        public Flags {
            checkGaps(values.length, gaps);
        }

        @Override
        public int size() {
            return values.length;
        }

        @Override
        public Boolean get(int row) {
            return gaps != null && gaps[row] ? null : values[row];
        }
    }

    /** Null is a gap. */
    record Text(String[] values) implements Column {
        @Override
        public int size() {
            return values.length;
        }

        @Override
        public String get(int row) {
            return values[row];
        }
    }

    /** A series of any length in each row. Null is a gap, and so is NaN within a series. */
    record Series(double[][] values) implements Column {
        @Override
        public int size() {
            return values.length;
        }

        @Override
        public double[] get(int row) {
            return values[row];
        }
    }

    /** A spectrum of {@code width} values in each row, row after row. Results have none. */
    record Vectors(int width, double[] values) implements Column {
        public Vectors {
            if (width < 1 || values.length % width != 0) {
                throw OutfoldException.argument(values.length + " values are not rows of " + width);
            }
        }

        @Override
        public int size() {
            return values.length / width;
        }

        @Override
        public double[] get(int row) {
            int start = Objects.checkIndex(row, size()) * width;
            return Arrays.copyOfRange(values, start, start + width);
        }
    }
}
