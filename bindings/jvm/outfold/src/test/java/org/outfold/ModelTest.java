package org.outfold;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

class ModelTest extends Lab {
    @Test
    void everyKindOfArrayAndBufferPredictsTheRule() {
        double[] doubles = {0.5, -3, 2, 1, 0.25, -1};
        float[] floats = {0.5f, -3, 2, 1, 0.25f, -1};
        List<Matrix> forms = new ArrayList<>(List.of(Matrix.of(2, 3, doubles), Matrix.of(2, 3, floats),
            Matrix.of(new double[][] {{0.5, -3, 2}, {1, 0.25, -1}}), Matrix.of(2, 3, DoubleBuffer.wrap(doubles))));
        for (ByteOrder order : List.of(ByteOrder.BIG_ENDIAN, ByteOrder.LITTLE_ENDIAN)) {
            DoubleBuffer wide = ByteBuffer.allocateDirect(80).order(order).asDoubleBuffer();
            FloatBuffer narrow = ByteBuffer.allocateDirect(80).order(order).asFloatBuffer();
            forms.add(Matrix.of(2, 3, wide.put(9).put(doubles).flip().position(1)));
            forms.add(Matrix.of(2, 3, narrow.put(9).put(floats).flip().position(1)));
        }
        try (Model model = fit()) {
            for (Matrix form : forms) {
                assertArrayEquals(new double[] {0, 4}, model.predict(form), 1e-10);
                assertArrayEquals(new double[] {0, 4}, model.predictTable(form).table().numbers("y_pred"), 1e-10);
            }
            assertArrayEquals(new double[] {4}, model.predict(new double[] {1, 0.25, -1}), 1e-10);
            assertEquals(0, model.predict(Matrix.of(0, 3, new double[0])).length);
        }
    }

    @Test
    void wrongShapesAreRefused() {
        ByteBuffer odd = ByteBuffer.allocateDirect(25).position(1).slice().order(ByteOrder.nativeOrder());
        try (Model model = fit()) {
            assertEquals("wrong_width", code(() -> model.predict(new double[2])));
            for (Executable call : List.<Executable>of(
                () -> model.predict(new double[0]),
                () -> Matrix.of(2, 3, new double[5]),
                () -> Matrix.of(new double[][] {{1, 2}, {3}}),
                () -> model.predict(Matrix.of(1, 3, odd.asDoubleBuffer())),
                () -> model.predict(X.withNames(List.of("c", "b", "a"))),
                () -> model.predict(X, -1),
                () -> X.withValidity(new boolean[ROWS * 3 + 1]),
                () -> model.classify(X))) {
                assertEquals("invalid_argument", code(call));
            }
        }
    }

    @Test
    void anArrayOfSeveralBlocksPredictsAndFailsAsAWholeBufferDoes() {
        int rows = 180_000;
        double[] cells = new Random(0).doubles(rows * 3L).toArray();
        DoubleBuffer direct = ByteBuffer.allocateDirect(rows * 24).order(ByteOrder.nativeOrder()).asDoubleBuffer();
        Matrix[] forms = {Matrix.of(rows, 3, cells), Matrix.of(rows, 3, direct.put(0, cells))};
        try (Model model = fit()) {
            assertArrayEquals(model.predict(forms[1], 1), model.predict(forms[0], 2));
            assertArrayEquals(model.predict(forms[1], 2), model.predict(forms[0], 1));
            cells[cells.length - 1] = Double.POSITIVE_INFINITY;
            direct.put(0, cells);
            assertEquals(assertThrows(OutfoldException.class, () -> model.predict(forms[1])).descriptor(),
                assertThrows(OutfoldException.class, () -> model.predict(forms[0])).descriptor());
        }
    }

    @Test
    void blocksAndThreadsChangeNoBitOfAKernelModelsPredictions() {
        int rows = 1117;
        double[] cells = new Random(0).doubles(rows * 700L).toArray();
        DoubleBuffer direct = ByteBuffer.allocateDirect(rows * 5600).order(ByteOrder.nativeOrder()).asDoubleBuffer();
        Matrix training = Matrix.of(ROWS, 700, Arrays.copyOf(cells, ROWS * 700));
        try (Run run = Outfold.run(job("[{model: KernelRidge}]").build(), training); Model model = run.model()) {
            double[] whole = model.predict(Matrix.of(rows, 700, direct.put(0, cells)));
            for (int threads = 1; threads <= 3; threads++) {
                assertArrayEquals(whole, model.predict(Matrix.of(rows, 700, cells), threads));
            }
        }
    }

    @Test
    void aModelPredictsTheSameFromAFileFromBytesAndSerialized(@TempDir Path folder) throws Exception {
        try (Model model = fit()) {
            model.save(folder.resolve("m.outfold"));
            for (Model copy : List.of(
                Outfold.load(folder.resolve("m.outfold")), Outfold.load(model.toBytes()), serialized(model))) {
                try (copy) {
                    assertArrayEquals(model.predict(X), copy.predict(X));
                    assertEquals(model.bundle(), copy.bundle());
                }
            }
            assertEquals("damaged_model", code(() -> Outfold.load(Arrays.copyOf(model.toBytes(), 100))));
        }
    }

    @Test
    void anIntervalSurroundsItsPrediction() {
        Job job = job("[{model: Ridge}]").build();
        try (Run run = Outfold.run(job, X); Model model = run.model()) {
            Columns table = model.predictTable(Json.of(Map.of("interval", 0.8)), X).table();
            assertTrue(table.numbers("y_lower")[0] < table.numbers("y_pred")[0]);
            assertTrue(table.numbers("y_upper")[0] > table.numbers("y_pred")[0]);
        }
    }

    @Test
    void aFileReadInPartsPredictsAsItsTableDoes(@TempDir Path folder) {
        Path file = folder.resolve("new.csv");
        try (Model model = fit(); Table table = Table.of(X)) {
            table.columns().saveCsv(file);
            assertEquals(model.predictTable(table).table(), model.predictTable(Json.of(Map.of("file", file))).table());
            assertEquals(model.predictTable(table).table(), model.predictTable(Input.file(file)).table());
        }
    }

    @Test
    void anExplanationGivesTheTablesThatItLists() {
        try (Model model = fit(); Run explained = model.explain(X)) {
            List<String> names = explained.summary().get("tables").asTextList();
            assertFalse(names.isEmpty());
            names.forEach(name -> assertTrue(explained.table(name).rows() > 0, name));
        }
    }

    @Test
    void aClassifierGivesItsUsersLabels() {
        String[] kinds = IntStream.range(0, ROWS).mapToObj(row -> Y[row] > 1 ? "高" : "low").toArray(String[]::new);
        Job job = job("[{model: LinearDiscriminantAnalysis}]").target(Column.of(kinds)).build();
        try (Run run = Outfold.run(job, X); Model model = run.model()) {
            Matrix far = Matrix.of(new double[][] {{3, 0, -3}, {-3, 0, 3}});
            assertArrayEquals(new String[] {"高", "low"}, model.classify(far));
            assertEquals(1, model.predict(far)[model.classes().indexOf("高")], 1e-3);
        }
    }

    @Test
    void closingUnderOtherThreadsGivesThemAnError() throws Exception {
        Model model = fit();
        CountDownLatch busy = new CountDownLatch(2);
        Callable<String> user = () -> code(() -> {
            while (model.predict(X, 1).length == ROWS) {
                busy.countDown();
            }
        });
        ExecutorService pool = Executors.newFixedThreadPool(2);
        List<Future<String>> users = List.of(pool.submit(user), pool.submit(user));
        pool.shutdown();
        assertTrue(busy.await(1, TimeUnit.MINUTES));
        model.close();
        for (Future<String> outcome : users) {
            assertEquals("closed", outcome.get());
        }
    }

    @Test
    void aForgottenHandleGoesWithTheGarbage() throws InterruptedException {
        Table.of(X);
        for (int tries = 0; tries < 600 && Outfold.liveHandles() > 0; tries++) {
            System.gc();
            Thread.sleep(50);
        }
        assertEquals(0, Outfold.liveHandles());
    }
}
