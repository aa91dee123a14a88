package org.outfold;

import java.io.Serial;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;

/** A table of plain columns on the Java heap. Results come in this form, and any input may. */
public final class Columns implements Input, Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    private final LinkedHashMap<String, Column> columns;

    private Columns(Map<String, Column> columns) {
        this.columns = new LinkedHashMap<>(columns);
    }

    public static Builder builder() {
        return new Builder();
    }

    public List<String> names() {
        return List.copyOf(columns.keySet());
    }

    public int rows() {
        return columns.isEmpty() ? 0 : columns.values().iterator().next().size();
    }

    public Column column(String name) {
        Column column = columns.get(name);
        if (column == null) {
            throw OutfoldException.argument("there is no column `" + name + "` among " + columns.keySet());
        }
        return column;
    }

    /** A column of numbers or integers, with NaN for a gap. */
    public double[] numbers(String name) {
        Column column = column(name);
        if (column instanceof Column.Numbers numbers) {
            return numbers.values();
        } else if (column instanceof Column.Integers whole) {
            return IntStream.range(0, rows()).mapToDouble(row -> whole.get(row) == null ? Double.NaN : whole.get(row))
                .toArray();
        }
        throw OutfoldException.argument("column `" + name + "` does not hold numbers");
    }

    /** A column of text, with null for a gap. */
    public String[] text(String name) {
        if (column(name) instanceof Column.Text text) {
            return text.values();
        }
        throw OutfoldException.argument("column `" + name + "` does not hold text");
    }

    /** One row's cells by name, as {@link Column#get} gives them. */
    public Map<String, Object> row(int row) {
        Map<String, Object> cells = new LinkedHashMap<>();
        columns.forEach((name, column) -> cells.put(name, column.get(row)));
        return cells;
    }

    /** The bytes of an Arrow IPC stream. */
    public byte[] toIpc() {
        NativeLibrary.load();
        return Native.columnsToIpc(pack());
    }

    /** Writes a copy into the empty {@code ArrowArrayStream} at this address. A wrong address crashes the JVM. */
    public void toArrowStream(long address) {
        NativeLibrary.load();
        Native.columnsToStream(pack(), address);
    }

    /** CSV with every digit of its numbers, and no cell that a spreadsheet would run. */
    public String toCsv() {
        NativeLibrary.load();
        return new String(Native.columnsToCsv(pack()), StandardCharsets.UTF_8);
    }

    /** The file is replaced whole or not at all. */
    public void saveCsv(Path path) {
        NativeLibrary.load();
        Native.columnsSave(pack(), path.toFile().getPath());
    }

    /** Tables are equal when they have the same names in the same order, and the same cells. */
    @Override
    public boolean equals(Object other) {
        return other instanceof Columns that && names().equals(that.names())
            && columns.keySet().stream().allMatch(name -> agrees(that, name));
    }

    /** Whether a column that both have holds the same cells. */
    boolean agrees(Columns that, String name) {
        return rows() == that.rows() && IntStream.range(0, rows())
            .allMatch(row -> Objects.deepEquals(column(name).get(row), that.column(name).get(row)));
    }

    @Override
    public int hashCode() {
        return Objects.hash(names(), rows());
    }

    @Override
    public String toString() {
        return rows() + " rows of " + columns.keySet();
    }

    Object[] pack() {
        return columns.entrySet().stream().map(named -> new Object[] {named.getKey(), pack(named.getValue())})
            .toArray();
    }

    private static Object[] pack(Column column) {
        if (column instanceof Column.Numbers numbers) {
            return new Object[] {"numbers", numbers.values()};
        } else if (column instanceof Column.Text text) {
            return new Object[] {"text", text.values()};
        } else if (column instanceof Column.Series series) {
            return new Object[] {"series", series.values()};
        } else if (column instanceof Column.Integers integers) {
            return new Object[] {"integers", integers.values(), bytes(integers.gaps())};
        } else if (column instanceof Column.Flags flags) {
            return new Object[] {"flags", bytes(flags.values()), bytes(flags.gaps())};
        }
        Column.Vectors vectors = (Column.Vectors) column;
        return new Object[] {"vectors", vectors.values(), new int[] {vectors.width()}};
    }

    static Columns unpack(Object[] packed) {
        Builder builder = new Builder();
        for (Object item : packed) {
            Object[] named = (Object[]) item;
            Object[] parts = (Object[]) named[1];
            builder.add((String) named[0], switch ((String) parts[0]) {
                case "numbers" -> new Column.Numbers((double[]) parts[1]);
                case "text" -> new Column.Text(Native.strings(parts[1]).toArray(String[]::new));
                case "series" -> new Column.Series(Arrays.stream((Object[]) parts[1]).toArray(double[][]::new));
                case "integers" -> new Column.Integers((long[]) parts[1], flags((byte[]) parts[2]));
                case "flags" -> new Column.Flags(flags((byte[]) parts[1]), flags((byte[]) parts[2]));
                default -> new Column.Vectors(((int[]) parts[2])[0], (double[]) parts[1]);
            });
        }
        return builder.build();
    }

    static byte[] bytes(boolean[] flags) {
        if (flags == null) {
            return null;
        }
        byte[] bytes = new byte[flags.length];
        for (int at = 0; at < flags.length; at++) {
            bytes[at] = (byte) (flags[at] ? 1 : 0);
        }
        return bytes;
    }

    static boolean[] flags(byte[] bytes) {
        if (bytes == null) {
            return null;
        }
        boolean[] flags = new boolean[bytes.length];
        for (int at = 0; at < bytes.length; at++) {
            flags[at] = bytes[at] != 0;
        }
        return flags;
    }

    /** Takes columns in order. Their arrays are not copied. */
    public static final class Builder {
        private final Map<String, Column> columns = new LinkedHashMap<>();
        private int rows;

        private Builder() {
        }

        public Builder add(String name, Column column) {
            if (columns.containsKey(Objects.requireNonNull(name, "name"))) {
                throw OutfoldException.argument("there are two columns called `" + name + "`");
            } else if (!columns.isEmpty() && column.size() != rows) {
                throw OutfoldException.argument(
                    "column `" + name + "` has " + column.size() + " rows, and those before it have " + rows);
            }
            rows = column.size();
            columns.put(name, column);
            return this;
        }

        public Builder add(String name, double[] values) {
            return add(name, Column.of(values));
        }

        public Builder add(String name, long[] values) {
            return add(name, Column.of(values));
        }

        public Builder add(String name, int[] values) {
            return add(name, Column.of(values));
        }

        public Builder add(String name, boolean[] values) {
            return add(name, Column.of(values));
        }

        public Builder add(String name, String[] values) {
            return add(name, Column.of(values));
        }

        /** A spectrum of {@code width} values in each row, row after row. */
        public Builder addVectors(String name, int width, double[] values) {
            return add(name, new Column.Vectors(width, values));
        }

        public Columns build() {
            return new Columns(columns);
        }
    }
}
