package org.outfold;

import java.io.Serial;
import java.io.Serializable;
import java.nio.Buffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;

/**
 * An immutable fitted pipeline, which threads may share.
 *
 * <p>It is serialized as its model file. One that needs a host's operators must go through {@link #toBytes} and
 * {@link OutfoldRuntime#load(byte[])} instead.
 */
public final class Model extends Handle implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;
    /** An array of more values is copied out of the heap in blocks. */
    private static final int LARGE = 1 << 19;
    /** So many values are still in the cache when they are predicted. */
    private static final int BLOCK = 1 << 16;
    private static final int FEWEST_BLOCK_ROWS = 8;
    private static final int MOST_BLOCK_ROWS = 1024;

    private final transient List<String> targets;
    private final transient List<String> classes;
    private final transient int width;
    /** Whether it may call a host, which it then does on the calling thread. */
    private final transient boolean hosted;

    /** {@code notes} are what the user should be told, such as the samples that a source lacks. */
    public record Predicted(Columns table, List<String> notes) implements Serializable {
    }

    Model(long id, boolean hosted) {
        super(id);
        this.hosted = hosted;
        Object[] outputs = Native.modelOutputs(this);
        targets = Native.strings(outputs[0]);
        classes = outputs[1] == null ? List.of() : Native.strings(outputs[1]);
        width = classes.isEmpty() ? targets.size() : classes.size();
    }

    public List<String> targets() {
        return targets;
    }

    /** A classifier's labels, in the order of its probabilities. Empty for any other model. */
    public List<String> classes() {
        return classes;
    }

    /** The number of values for each row: one for each target, or for each class. */
    public int width() {
        return width;
    }

    /** Predicts one row on this thread, and gives its {@link #width} values. */
    public double[] predict(double[] row) {
        double[] values = new double[width];
        Native.modelPredictMatrix(this, row, Matrix.DOUBLES, 0, 1, row.length, 1, values, null);
        return values;
    }

    /** Predicts each row, and gives the {@link #width} values of each, row after row. Columns go by position. */
    public double[] predict(Matrix features) {
        return predict(features, 0);
    }

    /** {@code threads} is 0 for one on each core. */
    public double[] predict(Matrix features, int threads) {
        return predict(features, threads, null);
    }

    /** A classifier's label for each row. */
    public String[] classify(Matrix features) {
        return classify(features, 0);
    }

    public String[] classify(Matrix features, int threads) {
        if (classes.isEmpty()) {
            throw OutfoldException.argument("this model is not a classifier");
        }
        int[] chosen = new int[features.rows()];
        predict(features, threads, chosen);
        return Arrays.stream(chosen).mapToObj(classes::get).toArray(String[]::new);
    }

    /** As {@link #predict(Matrix, int)}. For a classifier, {@code chosen} takes each row's index in the classes. */
    public double[] predict(Matrix features, int threads, int[] chosen) {
        int rows = features.rows();
        if (features.names != null) {
            throw OutfoldException.argument("this matrix has names, so give it to `predictTable`, which matches them");
        } else if (chosen != null && chosen.length != rows) {
            throw OutfoldException.argument("`chosen` has " + chosen.length + " places, for " + rows + " rows");
        }
        Matrix plain = features.validity == null ? features : Matrix.of(rows, features.columns(), features.values());
        double[] values = new double[Math.multiplyExact(rows, width)];
        if (!predictInBlocks(plain, Native.threads(threads), values, chosen)) {
            Native.modelPredictMatrix(this, plain.cells, plain.kind, 0, rows, plain.columns(), threads, values, chosen);
        }
        return values;
    }

    /**
     * Copying an array costs more than a linear model does, and only a Java thread may do it. So each thread copies
     * and predicts its own blocks. Gives false where one call must do all, as to name a faulty row.
     */
    private boolean predictInBlocks(Matrix features, int threads, double[] values, int[] chosen) {
        int rows = features.rows();
        int columns = features.columns();
        if (hosted || rows * columns <= LARGE || features.cells instanceof Buffer) {
            return false;
        }
        // A lone row may round otherwise, so the last block takes the rest, and no block depends on the threads.
        int step = Math.max(FEWEST_BLOCK_ROWS, Math.min(MOST_BLOCK_ROWS, BLOCK / columns));
        int blocks = Math.max(1, rows / step);
        int lanes = Math.min(blocks, threads == 0 ? Runtime.getRuntime().availableProcessors() : threads);
        AtomicInteger next = new AtomicInteger();
        return IntStream.range(0, lanes).parallel().filter(lane -> {
            try {
                for (int block = next.getAndIncrement(); block < blocks; block = next.getAndIncrement()) {
                    int end = block == blocks - 1 ? rows : (block + 1) * step;
                    Native.modelPredictMatrix(
                        this, features.cells, features.kind, block * step, end, columns, 1, values, chosen);
                }
                return true;
            } catch (OutfoldException refused) {
                next.set(blocks);
                return false;
            }
        }).count() == lanes;
    }

    /** Predicts each sample, matching columns by name. Gives {@code sample}, each {@code <target>_pred}, and more. */
    public Predicted predictTable(Input... sources) {
        return predictTable(Json.NULL, sources);
    }

    /** {@code options} is a {@code predict_options} document. A lone file is read a part at a time. */
    public Predicted predictTable(Json options, Input... sources) {
        if (sources.length == 1 && sources[0] instanceof Input.File file && !options.has("file")) {
            Json given = options.isNull() ? Json.trusted("{}") : options;
            return predictTable(given.with("file", file.path().toFile().getPath()));
        }
        try (Inputs tables = new Inputs(options)) {
            Object[] both = Native.modelPredict(this, options.toString(), tables.pack(sources));
            return new Predicted(Columns.unpack((Object[]) both[0]), Native.strings(both[1]));
        }
    }

    /** Explains it alone, on new data, or on its training data. The run's summary lists its {@code tables}. */
    public Run explain(Input... inputs) {
        return explain(Json.NULL, inputs);
    }

    public Run explain(Json options, Input... inputs) {
        try (Inputs tables = new Inputs(options)) {
            return new Run(Native.modelExplain(this, options.toString(), tables.pack(inputs)), hosted).awaitOrClose();
        }
    }

    /** The file is replaced whole or not at all. */
    public void save(Path path) {
        Native.modelSave(this, path.toFile().getPath());
    }

    /** The bytes of its model file. */
    public byte[] toBytes() {
        return Native.modelBytes(this);
    }

    /** Its {@code origin}, the {@code input} that it takes and its {@code reducer}. */
    public Json describe() {
        return Json.trusted(Native.modelDescribe(this));
    }

    /** The {@code bundle} document: the manifest of its file. */
    public Json bundle() {
        return Json.trusted(Native.modelBundle(this));
    }

    @Serial
    private Object writeReplace() {
        return new Saved(toBytes());
    }

    private record Saved(byte[] bytes) implements Serializable {
        @Serial
        private Object readResolve() {
            return Outfold.load(bytes);
        }
    }
}
