package org.outfold;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.Float8Vector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.junit.jupiter.api.Test;

class ArrowTest extends Lab {
    private static final Columns CELLS = Columns.builder()
        .add("id", new String[] {"样品", null, "\uD83C\uDF3E"}).add("y", new double[] {1.5, 2, Double.NaN}).build();

    private static byte[] written(BufferAllocator allocator) throws IOException {
        VarCharVector ids = new VarCharVector("id", allocator);
        Float8Vector numbers = new Float8Vector("y", allocator);
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (VectorSchemaRoot root = VectorSchemaRoot.of(ids, numbers);
             ArrowStreamWriter writer = new ArrowStreamWriter(root, null, bytes)) {
            // A batch for each row.
            for (int row = 0; row < CELLS.rows(); row++) {
                root.allocateNew();
                if (CELLS.column("id").get(row) instanceof String id) {
                    ids.setSafe(0, id.getBytes(StandardCharsets.UTF_8));
                }
                if (CELLS.column("y").get(row) instanceof Double number) {
                    numbers.setSafe(0, number);
                }
                root.setRowCount(1);
                writer.writeBatch();
            }
        }
        return bytes.toByteArray();
    }

    private static void expectCells(ArrowReader opened) throws IOException {
        try (ArrowReader reader = opened) {
            assertTrue(reader.loadNextBatch());
            assertEquals("id\ty\n样品\t1.5\nnull\t2.0\n\uD83C\uDF3E\tnull\n",
                reader.getVectorSchemaRoot().contentToTSVString());
            assertFalse(reader.loadNextBatch());
        }
    }

    // Closing an allocator throws if any of its memory was not released.

    @Test
    void tablesCrossAsCStreams() throws IOException {
        try (BufferAllocator allocator = new RootAllocator();
             ArrowArrayStream in = ArrowArrayStream.allocateNew(allocator);
             ArrowArrayStream out = ArrowArrayStream.allocateNew(allocator)) {
            ArrowReader reader = new ArrowStreamReader(new ByteArrayInputStream(written(allocator)), allocator);
            org.apache.arrow.c.Data.exportArrayStream(allocator, reader, in);
            try (Table table = Table.fromArrowStream(in.memoryAddress())) {
                assertEquals(CELLS, table.columns());
                table.toArrowStream(out.memoryAddress());
            }
            expectCells(org.apache.arrow.c.Data.importArrayStream(allocator, out));
            assertThrows(OutfoldException.class, () -> Table.fromArrowStream(in.memoryAddress()));
        }
        assertEquals("invalid_argument", code(() -> Table.fromArrowStream(0)));
    }

    @Test
    void tablesCrossAsIpcBytes() throws IOException {
        try (BufferAllocator allocator = new RootAllocator(); Table table = Table.fromIpc(written(allocator))) {
            assertEquals(CELLS, table.columns());
            expectCells(new ArrowStreamReader(new ByteArrayInputStream(CELLS.toIpc()), allocator));
        }
        assertEquals("invalid_argument", code(() -> Table.fromIpc(new byte[] {1, 2, 3, 4, 5})));
    }

    @Test
    void aColumnOfVectorsIsSearchedAsItsMatrixIs() {
        try (Table table = Table.of(Columns.builder().addVectors("x", 3, X.values()).build());
             Run run = Outfold.run(pls().build(), table)) {
            assertArrayEquals(Y, run.oof().numbers("y_pred"), 1e-10);
            assertEquals(ROWS, table.columns().rows());
        }
    }

    @Test
    void anArrayNeverJoinsOnAColumnThatHasItsRolesName() {
        int[] scans = IntStream.range(0, ROWS).toArray();
        Columns data = Columns.builder().addVectors("x", 3, X.values()).add("sample", scans).build();
        Job pairs = pls().sample(Column.of(IntStream.of(scans).map(scan -> scan / 2).toArray())).build();
        try (Table table = Table.of(data); Run run = Outfold.run(pls().sample(Column.of(scans)).build(), data)) {
            assertEquals(ROWS, run.oof().rows());
            for (Input source : List.of(data, table, Input.file(Path.of("scans.csv")))) {
                assertEquals("invalid_argument", code(() -> Outfold.run(pairs, source)));
            }
        }
    }

    @Test
    void testDataHoldsTheRolesThatWereArraysAsColumns() {
        double[] far = {3, 0, -3, -3, 0, 3};
        Columns held = Columns.builder().addVectors("x", 3, far).add("y", new double[] {10, -8}).build();
        try (Run run = Outfold.run(pls().build(), X, Input.test(held))) {
            assertArrayEquals(held.numbers("y"), run.test().numbers("y_pred"), 1e-9);
        }
    }

    @Test
    void seriesOfDifferingLengthsGoInAndComeOut() {
        double[][] traces = {{1, Double.NaN}, {2, 3, 4}};
        Columns columns = Columns.builder().add("trace", new Column.Series(traces)).build();
        try (Table table = Table.of(columns); Table copy = Table.fromIpc(table.toIpc())) {
            assertEquals(columns, copy.columns());
        }
    }

    @Test
    void integersAndFlagsKeepTheirGaps() {
        boolean[] gaps = {false, true};
        Columns columns = Columns.builder().add("n", new Column.Integers(new long[] {9007199254740993L, 0}, gaps))
            .add("f", new Column.Flags(new boolean[] {true, false}, gaps)).add("t", new String[] {"a", "b"}).build();
        assertEquals("n,f,t\n9007199254740993,true,a\n,,b\n", columns.toCsv());
    }
}
