package org.outfold.spark;

import java.io.Serial;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.sql.catalyst.InternalRow;
import org.outfold.OutfoldException;

/** Gathers rows into a batch. Once they outgrow its allowance or their vectors differ, it only measures them. */
final class Intake implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;
    /** About what a short string takes on the heap. */
    private static final int TEXT_BYTES = 48;

    private final Layout layout;
    private final long allowance;
    /** For each column of vectors, their sizes. */
    private final Sizes[] sizes;
    private Cells[] cells;
    private int capacity;
    private int rows;
    private long bytes;
    private boolean isWhole = true;

    /** {@code capacity} is the number of rows to expect, at least 1. */
    Intake(Layout layout, long allowance, int capacity) {
        this.layout = layout;
        this.allowance = allowance;
        this.capacity = capacity;
        sizes = Arrays.stream(layout.fields).map(field -> field.kind == Field.Kind.VECTOR ? new Sizes() : null)
            .toArray(Sizes[]::new);
    }

    long bytes() {
        return bytes;
    }

    /** Whether it kept every row. */
    boolean isWhole() {
        return isWhole;
    }

    void add(InternalRow row) {
        for (int column = 0; column < sizes.length; column++) {
            Field field = layout.fields[column];
            bytes += switch (field.kind) {
                case VECTOR -> (long) Double.BYTES * measure(field, sizes[column], row);
                case TEXT -> TEXT_BYTES + field.textLength(row);
                default -> Double.BYTES;
            };
        }
        isWhole &= bytes <= allowance;
        if (!isWhole) {
            cells = null;
            return;
        }
        if (cells == null) {
            allocate();
        } else if (rows == capacity) {
            resize((int) Math.min(2L * rows, rows + 1 + (allowance - bytes) / (bytes / (rows + 1))));
        }
        for (Cells column : cells) {
            column.read(rows, row);
        }
        rows++;
    }

    private int measure(Field field, Sizes seen, InternalRow row) {
        int size = row.isNullAt(field.ordinal) ? 0 : field.sizeIn(row);
        if (size == 0) {
            String fault = row.isNullAt(field.ordinal) ? "null" : "empty";
            throw Refusals.data("null_vector",
                "`" + field.name + "` is " + fault + " in " + layout.name(row),
                "Fill it, or filter the row out.", Map.of("column", field.name));
        } else if (field.size != 0 && size != field.size) {
            throw ragged(field, layout.name(row), size, "the model takes " + field.size);
        }
        if (seen.last == null || seen.last.size != size) {
            seen.last = seen.all.computeIfAbsent(size, unused -> new Tally(size, layout.name(row)));
            isWhole &= seen.all.size() == 1;
        }
        seen.last.count++;
        return size;
    }

    private void allocate() {
        cells = new Cells[sizes.length];
        Arrays.setAll(cells, column -> {
            Field field = layout.fields[column];
            int width = sizes[column] == null ? 1 : sizes[column].last == null ? field.size : sizes[column].last.size;
            return new Cells(field, width, capacity);
        });
    }

    private void resize(int wanted) {
        if (wanted != capacity) {
            capacity = wanted;
            Arrays.setAll(cells, column -> cells[column].resized(rows, wanted));
        }
    }

    /** Gives back the room that it did not use. */
    Intake trimmed() {
        if (cells != null) {
            resize(rows);
        }
        return this;
    }

    /** Needs it to be whole. */
    Batch batch() {
        if (cells == null) {
            allocate();
        }
        return new Batch(layout, trimmed().cells, rows);
    }

    /** Refuses a vector that has not the commonest size among all these rows. */
    static void checkSizes(List<Intake> parts) {
        Field[] fields = parts.isEmpty() ? new Field[0] : parts.get(0).layout.fields;
        for (int column = 0; column < fields.length; column++) {
            TreeMap<Integer, Tally> all = new TreeMap<>();
            for (Intake part : parts) {
                if (part.sizes[column] != null) {
                    part.sizes[column].all.forEach((size, tally) ->
                        all.computeIfAbsent(size, unused -> new Tally(size, tally.row)).count += tally.count);
                }
            }
            if (all.size() > 1) {
                List<Tally> ranked = all.values().stream().sorted(Comparator.comparing(tally -> tally.count)).toList();
                Tally odd = ranked.get(0);
                throw ragged(fields[column], odd.row, odd.size, "most rows have " + ranked.get(all.size() - 1).size);
            }
        }
    }

    private static OutfoldException ragged(Field field, String row, int size, String expected) {
        return Refusals.data("ragged_vector",
            "`" + field.name + "` has " + size + " values in " + row + ", and " + expected,
            "Give every row the same channels, or filter the row out.", Map.of("column", field.name));
    }

    private static final class Sizes implements Serializable {
        @Serial
        private static final long serialVersionUID = 1;

        private final HashMap<Integer, Tally> all = new HashMap<>();
        private Tally last;
    }

    /** The rows whose vectors have one size, and the name of the first. */
    private static final class Tally implements Serializable {
        @Serial
        private static final long serialVersionUID = 1;

        private final int size;
        private final String row;
        private long count;

        Tally(int size, String row) {
            this.size = size;
            this.row = row;
        }
    }
}
