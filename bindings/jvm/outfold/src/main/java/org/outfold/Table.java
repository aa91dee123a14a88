package org.outfold;

import java.nio.file.Path;

/** An immutable table in native memory, for data that several calls use. */
public final class Table extends Handle implements Input {
    private Table(long id) {
        super(id);
    }

    /** Reads a CSV, TSV, Parquet, Arrow IPC or xlsx file. */
    public static Table read(Path path) {
        return read(path, 0);
    }

    /** {@code threads} is 0 for one on each core. */
    public static Table read(Path path, int threads) {
        NativeLibrary.load();
        return new Table(Native.tableRead(path.toFile().getPath(), Native.threads(threads)));
    }

    public static Table of(Columns columns) {
        NativeLibrary.load();
        return new Table(Native.tableOfColumns(columns.pack()));
    }

    public static Table of(Matrix matrix) {
        NativeLibrary.load();
        return new Table(Native.tableOfMatrix(matrix.pack(), matrix.names));
    }

    /** Stands for all the data of a provider, as a {@code provided_data} document describes it. Use it alone. */
    public static Table of(DataProvider provider, Json description) {
        NativeLibrary.load();
        return new Table(Native.tableOfProvider(Bridge.to(provider), description.toString()));
    }

    /** Copies the bytes of an Arrow IPC stream. */
    public static Table fromIpc(byte[] bytes) {
        NativeLibrary.load();
        return new Table(Native.tableOfIpc(bytes));
    }

    /** Copies the {@code ArrowArrayStream} at this address, and releases it. A wrong address crashes the JVM. */
    public static Table fromArrowStream(long address) {
        NativeLibrary.load();
        return new Table(Native.tableOfStream(address));
    }

    /** The bytes of an Arrow IPC stream. */
    public byte[] toIpc() {
        return Native.tableToIpc(this);
    }

    /** Writes a copy into the empty {@code ArrowArrayStream} at this address. A wrong address crashes the JVM. */
    public void toArrowStream(long address) {
        Native.tableToStream(this, address);
    }

    /** A copy on the Java heap. */
    public Columns columns() {
        return Columns.unpack(Native.tableColumns(this));
    }
}
