import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.outfold.Columns;
import org.outfold.Input;
import org.outfold.Job;
import org.outfold.Json;
import org.outfold.Matrix;
import org.outfold.Model;
import org.outfold.Outfold;
import org.outfold.Run;

/** Times a search or predictions for the benchmarks: {@code Driver TASK}. bench/interfaces.py describes the task. */
public final class Driver {
    private record Timed(double seconds, double[] values) {
    }

    private Driver() {
    }

    public static void main(String[] arguments) throws IOException {
        Json task = Json.parse(Files.readString(Path.of(arguments[0])));
        int rows = task.get("rows").asInt();
        int repeats = task.get("repeats").asInt();
        double[] cells = new double[rows * task.get("columns").asInt()];
        ByteBuffer.wrap(Files.readAllBytes(Path.of(task.get("x").asText())))
            .order(ByteOrder.LITTLE_ENDIAN).asDoubleBuffer().get(cells);
        Matrix x = Matrix.of(rows, task.get("columns").asInt(), cells);
        String op = task.get("op").asText();
        Timed timed;
        if (op.equals("search")) {
            timed = search(x, task, repeats);
        } else {
            try (Model model = Outfold.load(Path.of(task.get("model").asText()))) {
                timed = op.equals("predict_one")
                    ? predictSingly(model, x, repeats) : fastest(repeats + 1, () -> model.predict(x));
            }
        }
        System.out.println(Json.of(Map.of("seconds", timed.seconds(), "values", timed.values())));
    }

    private static Timed search(Matrix x, Json task, int repeats) {
        Function<String, Stream<Json>> label = name -> task.get("labels").get(name).asList().stream();
        Columns labels = Columns.builder()
            .add("y", label.apply("y").mapToDouble(Json::asDouble).toArray())
            .add("sample", label.apply("sample").mapToLong(Json::asLong).toArray())
            .add("fold", label.apply("fold").mapToLong(Json::asLong).toArray()).build();
        // Loading the library is no part of a search.
        Outfold.version();
        return fastest(repeats, () -> {
            try (Run run = Outfold.run(Job.of(task.get("job")), x, Input.labels(labels))) {
                return run.leaderboard().numbers("rmse");
            }
        });
    }

    /** The mean time of {@code repeats} calls, after as many for the compiler. */
    private static Timed predictSingly(Model model, Matrix x, int repeats) {
        double[][] rows = IntStream.range(0, x.rows()).mapToObj(x::row).toArray(double[][]::new);
        double[] values = Arrays.stream(rows).mapToDouble(row -> model.predict(row)[0]).toArray();
        long start = 0;
        for (int at = 0; at < 2 * repeats; at++) {
            start = at == repeats ? System.nanoTime() : start;
            values[at % rows.length] = model.predict(rows[at % rows.length])[0];
        }
        return new Timed((System.nanoTime() - start) / 1e9 / repeats, values);
    }

    private static Timed fastest(int repeats, Supplier<double[]> work) {
        Timed best = new Timed(Double.POSITIVE_INFINITY, null);
        for (int repeat = 0; repeat < repeats; repeat++) {
            long start = System.nanoTime();
            double[] values = work.get();
            best = new Timed(Math.min(best.seconds(), (System.nanoTime() - start) / 1e9), values);
        }
        return best;
    }
}
