package org.outfold.spark;

import java.util.Iterator;
import java.util.Objects;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.unsafe.types.UTF8String;

/** Walks a partition, and tells where the keys of {@link Frames#grouped} change. */
final class Cursor {
    private final Iterator<InternalRow> rows;
    private final int firstKey;
    private final UTF8String[] key;
    private InternalRow row;
    private boolean startsGroup;

    /** Without keys, each row is a group. */
    Cursor(Iterator<InternalRow> rows, int firstKey, int keys) {
        this.rows = rows;
        this.firstKey = firstKey;
        key = new UTF8String[keys];
        advance();
    }

    /** Null at the end. It is valid until the cursor advances. */
    InternalRow row() {
        return row;
    }

    /** Whether the row belongs with the one before it. */
    boolean continuesGroup() {
        return row != null && !startsGroup;
    }

    void advance() {
        row = rows.hasNext() ? rows.next() : null;
        startsGroup = key.length == 0;
        for (int at = 0; row != null && at < key.length; at++) {
            UTF8String part = row.isNullAt(firstKey + at) ? null : row.getUTF8String(firstKey + at);
            if (!Objects.equals(part, key[at])) {
                startsGroup = true;
                key[at] = part == null ? null : part.copy();
            }
        }
    }
}
