package org.outfold;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** The inputs of one call as native tables. Closing it closes those that it made. */
final class Inputs implements AutoCloseable {
    private final List<Table> made = new ArrayList<>();
    private final int threads;

    /** Files are read on no more threads than these options allow. */
    Inputs(Json options) {
        NativeLibrary.load();
        threads = options.has("threads") && options.get("threads").value() instanceof Long count
            ? (int) Math.max(0, Math.min(count, Integer.MAX_VALUE)) : 0;
    }

    Object[] pack(Input... inputs) {
        return Arrays.stream(inputs).map(input -> {
            Input.Assigned assigned =
                input instanceof Input.Assigned own ? own : new Input.Assigned(Input.Role.SOURCE, null, input);
            String role = assigned.role().name().toLowerCase(Locale.ROOT);
            return new Object[] {role, assigned.name(), table(assigned.data())};
        }).toArray();
    }

    private Table table(Input data) {
        if (data instanceof Table table) {
            return table;
        } else if (data instanceof Input.File file) {
            made.add(Table.read(file.path(), threads));
        } else {
            made.add(data instanceof Matrix matrix ? Table.of(matrix) : Table.of((Columns) data));
        }
        return made.get(made.size() - 1);
    }

    @Override
    public void close() {
        made.forEach(Table::close);
    }
}
