package org.outfold.spark;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Serial;
import java.io.UncheckedIOException;
import java.util.List;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.param.BooleanParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.DefaultParamsWriter;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWritable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.outfold.Json;

/** Adds predictions to a DataFrame. It comes from an {@link OutfoldSearch}, or from any model file. */
public final class OutfoldModel extends Model<OutfoldModel> implements OutfoldParams<OutfoldModel>, MLWritable {
    @Serial
    private static final long serialVersionUID = 1;
    /** Inside the folder of a saved stage. */
    private static final String FILE = "data/model.outfold";

    private final String uid;
    private ModelFile file;
    // Null unless it comes straight from a search.
    private transient Results results;
    private transient SparkSession session;

    /** For Spark's reader. It has no model file yet. */
    public OutfoldModel(String uid) {
        this.uid = uid;
        Outputs.setDefaults(this);
        setDefault(combineRepeats(), false);
        setDefault(numericClasses(), false);
        setDefault(vectorSizes(), "{}");
    }

    OutfoldModel(String uid, Results results, SparkSession session) {
        this(uid);
        this.file = new ModelFile(results.file());
        this.results = results;
        this.session = session;
    }

    /** From the bytes of a model file, such as a cell of {@link OutfoldSearch#fitByKey}'s column {@code model}. */
    public static OutfoldModel fromBytes(byte[] bytes) {
        return new OutfoldModel(Identifiable.randomUID("outfoldModel")).holding(bytes.clone());
    }

    /** From a model file on any file system that the active session can read. */
    public static OutfoldModel fromFile(String path) {
        return fromBytes(readFile(SparkSession.active(), new Path(path)));
    }

    public static MLReader<OutfoldModel> read() {
        return new Reader();
    }

    /** From the folder of a saved stage. */
    public static OutfoldModel load(String path) {
        return read().load(path);
    }

    private OutfoldModel holding(byte[] bytes) {
        file = new ModelFile(bytes);
        file.model();
        return this;
    }

    @Override
    public String uid() {
        return uid;
    }

    public BooleanParam combineRepeats() {
        return new BooleanParam(this, "combineRepeats", "whether to give one row for each sample");
    }

    public BooleanParam numericClasses() {
        return new BooleanParam(this, "numericClasses", "whether to give a predicted class as a number, not as text");
    }

    public Param<String> vectorSizes() {
        return new Param<>(this, "vectorSizes", "the size of each column of vectors in training, as JSON");
    }

    public OutfoldModel setCombineRepeats(boolean combine) {
        return with(combineRepeats(), combine);
    }

    public OutfoldModel setNumericClasses(boolean numeric) {
        return with(numericClasses(), numeric);
    }

    /** The bytes of its model file. */
    public byte[] toBytes() {
        return file.bytes.clone();
    }

    /** Its {@code origin} with the scores, the {@code input} that it takes and its {@code reducer}. */
    public Json describe() {
        return file.model().describe();
    }

    /** A classifier's labels, in the order of its probabilities. Empty for any other model. */
    public List<String> classes() {
        return file.model().classes();
    }

    /** Whether it comes straight from a search. Only then has it a summary, tables, a report and timing. */
    public boolean hasSummary() {
        return results != null;
    }

    public Json summary() {
        return results().findings().document();
    }

    /** A row for each candidate, best first. */
    public Dataset<Row> leaderboard() {
        return Frames.of(session, results().leaderboard());
    }

    /** The winner's out-of-fold predictions, with each sample's fold. */
    public Dataset<Row> oof() {
        return Frames.of(session, results().oof());
    }

    /** One HTML page that needs no other file. */
    public String report() {
        return results().report();
    }

    /** The seconds that each step of the search took. */
    public Json timing() {
        return results().timing();
    }

    private Results results() {
        if (results == null) {
            throw Refusals.param("this model was loaded, so the results of its search are not at hand",
                "`describe()` gives its scores.");
        }
        return results;
    }

    @Override
    public OutfoldModel copy(ParamMap extra) {
        OutfoldModel copy = copyValues(new OutfoldModel(uid), extra);
        copy.file = file;
        copy.results = results;
        copy.session = session;
        return copy.setParent(parent());
    }

    @Override
    public StructType transformSchema(StructType schema) {
        return scorer(schema).schema();
    }

    @Override
    public Dataset<Row> transform(Dataset<?> data) {
        Scorer scorer = scorer(data.schema());
        StructType schema = scorer.schema();
        return Frames.of(data.sparkSession(), scorer.score(data, file), schema);
    }

    private Scorer scorer(StructType schema) {
        Json input = describe().get("input");
        String sample = getOrDefault(sampleCol());
        sample = sample.isEmpty() && input.has("sample") ? input.get("sample").asText() : sample;
        boolean combines = (Boolean) getOrDefault(combineRepeats());
        if (combines && sample.isEmpty()) {
            throw Refusals.param("`combineRepeats` needs a column of samples, and training had none",
                "Set `sampleCol`.");
        }
        Wiring wiring =
            Wiring.of(input, schema, List.of(getOrDefault(featuresCols())), Json.parse(getOrDefault(vectorSizes())));
        return Scorer.of(schema, wiring, outputs(), sample, combines).checked(file.model());
    }

    private Outputs outputs() {
        Outputs outputs = Outputs.of(
            this, file.model().targets().size(), !classes().isEmpty(), (Boolean) getOrDefault(numericClasses()));
        if (!outputs.hasClasses() && !outputs.probability().isEmpty()) {
            throw Refusals.param("`probabilityCol` is set, and this model is no classifier",
                "Set it to \"\", or search with a classifier.");
        }
        try {
            outputs.labels(file.model());
        } catch (NumberFormatException cause) {
            throw Refusals.param("`numericClasses` is set, and the classes are " + classes(), "Set it to false.");
        }
        return outputs;
    }

    @Override
    public MLWriter write() {
        return new Writer();
    }

    private static FileSystem fileSystem(SparkSession spark, Path path) throws IOException {
        return path.getFileSystem(spark.sparkContext().hadoopConfiguration());
    }

    private static byte[] readFile(SparkSession spark, Path path) {
        try (InputStream in = fileSystem(spark, path).open(path)) {
            return in.readAllBytes();
        } catch (IOException cause) {
            throw new UncheckedIOException("cannot read the model file " + path, cause);
        }
    }

    private final class Writer extends MLWriter {
        @Override
        public void saveImpl(String folder) {
            MLWriter params = new DefaultParamsWriter(OutfoldModel.this);
            params.session(sparkSession()).saveImpl(folder);
            Path path = new Path(folder, FILE);
            try (OutputStream out = fileSystem(sparkSession(), path).create(path)) {
                out.write(file.bytes);
            } catch (IOException cause) {
                throw new UncheckedIOException("cannot write the model file " + path, cause);
            }
        }
    }

    private static final class Reader extends MLReader<OutfoldModel> {
        @Override
        public OutfoldModel load(String folder) {
            MLReader<OutfoldModel> params = new DefaultParamsReader<>();
            OutfoldModel model = params.session(sparkSession()).load(folder);
            return model.holding(readFile(sparkSession(), new Path(folder, FILE)));
        }
    }
}
