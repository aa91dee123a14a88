package org.outfold;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;

/** {@code Soak CYCLES} creates, predicts and closes that often, then shares one model among threads. */
public final class Soak {
    private static final int THREADS = 8;
    private static final long MOST_GROWTH_KIB = 16 << 10;

    private Soak() {
    }

    public static void main(String[] arguments) throws Exception {
        int cycles = Integer.parseInt(arguments[0]);
        Matrix x = Matrix.of(40, 20, new Random(0).doubles(800).toArray());
        Column y = Column.of(new Random(1).doubles(40).toArray());
        Job job = Job.builder().target(y).pipeline("[SNV, {model: Ridge}]").build();
        long growth;
        try (Run run = Outfold.run(job, x); Model shared = run.model()) {
            byte[] bytes = shared.toBytes();
            double[] expected = shared.predict(x);
            Runnable cycle = () -> {
                try (Model model = Outfold.load(bytes); Table table = Table.of(x)) {
                    check(Arrays.equals(expected, model.predict(x)), "a copy predicts otherwise");
                    check(model.predictTable(table).table().rows() == x.rows(), "a table lost rows");
                }
            };
            // The compiler and the allocator settle first.
            IntStream.range(0, cycles / 5).forEach(unused -> cycle.run());
            long before = residentKib();
            IntStream.range(cycles / 5, cycles).forEach(unused -> cycle.run());
            growth = residentKib() - before;

            Callable<Boolean> user = () -> IntStream.range(0, cycles)
                .allMatch(at -> shared.predict(x.row(at % x.rows()))[0] == expected[at % x.rows()]);
            ExecutorService pool = Executors.newFixedThreadPool(THREADS);
            List<Future<Boolean>> users = pool.invokeAll(Collections.nCopies(THREADS, user));
            pool.shutdown();
            for (Future<Boolean> agreed : users) {
                check(agreed.get(), "a thread predicts otherwise");
            }
        }
        check(growth < MOST_GROWTH_KIB, "memory grew by " + growth + " KiB");
        check(Outfold.liveHandles() == 0, "handles are still live");
        System.out.println(cycles + " cycles: memory grew by " + growth + " KiB, and no handle is live");
    }

    private static long residentKib() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/status")).stream().filter(line -> line.startsWith("VmRSS:"))
            .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", ""))).findFirst().orElseThrow();
    }

    private static void check(boolean holds, String fault) {
        if (!holds) {
            throw new AssertionError(fault);
        }
    }
}
