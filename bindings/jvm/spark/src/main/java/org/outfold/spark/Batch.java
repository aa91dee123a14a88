package org.outfold.spark;

import java.io.Serial;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.outfold.Columns;
import org.outfold.Table;

/** Rows of a DataFrame, as columns. */
final class Batch implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    final Layout layout;
    final Cells[] cells;
    final int rows;
    private transient Table table;

    Batch(Layout layout, Cells[] cells, int rows) {
        this.layout = layout;
        this.cells = cells;
        this.rows = rows;
    }

    /** One or more batches whose vectors agree in size. */
    static Batch join(List<Batch> parts) {
        if (parts.size() == 1) {
            return parts.get(0);
        }
        Batch whole = parts.get(0).blank(parts.stream().mapToInt(part -> part.rows).reduce(0, Math::addExact));
        int at = 0;
        for (Batch part : parts) {
            whole.copy(at, part, 0, part.rows);
            at += part.rows;
        }
        return whole;
    }

    /** In an order that depends on the rows alone. */
    Batch sorted() {
        List<Integer> order = IntStream.range(0, rows).boxed().sorted(this::compare).toList();
        Batch sorted = blank(rows);
        for (int at = 0; at < rows; at++) {
            sorted.copy(at, this, order.get(at), 1);
        }
        return sorted;
    }

    private int compare(int a, int b) {
        int order = 0;
        for (int column = 0; order == 0 && column < cells.length; column++) {
            order = cells[column].compare(a, b);
        }
        return order;
    }

    private Batch blank(int count) {
        return new Batch(layout,
            Arrays.stream(cells).map(own -> new Cells(own.field, own.width, count)).toArray(Cells[]::new), count);
    }

    private void copy(int at, Batch from, int first, int count) {
        for (int column = 0; column < cells.length; column++) {
            cells[column].copy(at, from.cells[column], first, count);
        }
    }

    /** Made on first use. An executor holds one copy of a broadcast batch, so all its tasks share one table. */
    synchronized Table table() {
        if (table == null) {
            Columns.Builder columns = Columns.builder();
            Arrays.stream(cells).forEach(own -> columns.add(own.field.name, own.column()));
            table = Table.of(columns.build());
        }
        return table;
    }

    String name(int row) {
        return layout.named(Arrays.stream(cells).filter(own -> layout.id != null)
            .filter(own -> own.field.ordinal == layout.id.ordinal).findFirst().map(own -> own.column().get(row))
            .orElse(null));
    }
}
