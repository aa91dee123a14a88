package org.outfold;

import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;

/** Numbers, row after row, in which NaN is a gap. It shares the caller's flat array or direct buffer. */
public final class Matrix implements Input {
    // The native side knows these numbers.
    static final int DOUBLES = 0;
    private static final int FLOATS = 1;
    private static final int DIRECT_DOUBLES = 2;
    private static final int DIRECT_FLOATS = 3;

    final Object cells;
    final int kind;
    final String[] names;
    final byte[] validity;
    private final int rows;
    private final int columns;

    private Matrix(int rows, int columns, int kind, Object cells, String[] names, byte[] validity) {
        int length = cells instanceof Buffer buffer ? buffer.capacity() : Array.getLength(cells);
        if (rows < 0 || columns < 0 || (long) rows * columns != length) {
            throw OutfoldException.argument(length + " values are not " + rows + " rows of " + columns);
        }
        this.rows = rows;
        this.columns = columns;
        this.kind = kind;
        this.cells = cells;
        this.names = names;
        this.validity = validity;
    }

    public static Matrix of(int rows, int columns, double[] values) {
        return new Matrix(rows, columns, DOUBLES, values, null, null);
    }

    public static Matrix of(int rows, int columns, float[] values) {
        return new Matrix(rows, columns, FLOATS, values, null, null);
    }

    /** Takes the values from the position to the limit. Unless they are direct and in native order, they are copied. */
    public static Matrix of(int rows, int columns, DoubleBuffer values) {
        if (isNative(values, values.order())) {
            return new Matrix(rows, columns, DIRECT_DOUBLES, values.slice(), null, null);
        }
        double[] copy = new double[values.remaining()];
        values.get(values.position(), copy);
        return of(rows, columns, copy);
    }

    /** Takes the values from the position to the limit. Unless they are direct and in native order, they are copied. */
    public static Matrix of(int rows, int columns, FloatBuffer values) {
        if (isNative(values, values.order())) {
            return new Matrix(rows, columns, DIRECT_FLOATS, values.slice(), null, null);
        }
        float[] copy = new float[values.remaining()];
        values.get(values.position(), copy);
        return of(rows, columns, copy);
    }

    /** Copies rows of one length. */
    public static Matrix of(double[][] rows) {
        int columns = rows.length == 0 || rows[0] == null ? 0 : rows[0].length;
        double[] values = new double[Math.multiplyExact(rows.length, columns)];
        for (int row = 0; row < rows.length; row++) {
            if (rows[row] == null || rows[row].length != columns) {
                throw OutfoldException.argument("the row at index " + row
                    + (rows[row] == null ? " is null" : " has " + rows[row].length + " values, not " + columns));
            }
            System.arraycopy(rows[row], 0, values, row * columns, columns);
        }
        return of(rows.length, columns, values);
    }

    private static boolean isNative(Buffer buffer, ByteOrder order) {
        return buffer.isDirect() && buffer.hasRemaining() && order == ByteOrder.nativeOrder();
    }

    /** Names its columns, for example by wavelength. Without names they are {@code x_0}, {@code x_1} and so on. */
    public Matrix withNames(List<String> columnNames) {
        return new Matrix(rows, columns, kind, cells, columnNames.toArray(String[]::new), validity);
    }

    /** Marks each cell as a value (true) or a gap (false). A provider's buffer has no other way to mark gaps. */
    public Matrix withValidity(boolean[] valid) {
        if (valid != null && valid.length != rows * columns) {
            throw OutfoldException.argument(rows * columns + " values have " + valid.length + " marks of validity");
        }
        return new Matrix(rows, columns, kind, cells, names, Columns.bytes(valid));
    }

    public int rows() {
        return rows;
    }

    public int columns() {
        return columns;
    }

    public double get(int row, int column) {
        return at(Objects.checkIndex(row, rows) * columns + Objects.checkIndex(column, columns));
    }

    /** A copy of one row. */
    public double[] row(int row) {
        int start = Objects.checkIndex(row, rows) * columns;
        return IntStream.range(start, start + columns).mapToDouble(this::at).toArray();
    }

    /** Row after row. This is the matrix's own array, if it was made from a {@code double[]} with no validity. */
    public double[] values() {
        return kind == DOUBLES && validity == null
            ? (double[]) cells : IntStream.range(0, rows * columns).mapToDouble(this::at).toArray();
    }

    private double at(int index) {
        return validity != null && validity[index] == 0 ? Double.NaN : switch (kind) {
            case DOUBLES -> ((double[]) cells)[index];
            case FLOATS -> ((float[]) cells)[index];
            case DIRECT_DOUBLES -> ((DoubleBuffer) cells).get(index);
            default -> ((FloatBuffer) cells).get(index);
        };
    }

    Object[] pack() {
        return new Object[] {new int[] {rows, columns, kind}, cells, validity};
    }

    static Matrix unpack(Object packed) {
        if (packed instanceof Object[] parts && parts[0] instanceof int[] shape) {
            return of(shape[0], shape[1], (double[]) parts[1]);
        }
        return null;
    }
}
