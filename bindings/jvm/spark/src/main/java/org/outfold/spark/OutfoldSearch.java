package org.outfold.spark;

import java.io.Serial;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.param.BooleanParam;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.LongParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.StringArrayParam;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.DefaultParamsWritable;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructType;
import org.outfold.Json;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Chooses a model by cross-validation that keeps samples and groups whole, with the candidates spread over tasks. */
public final class OutfoldSearch extends Estimator<OutfoldModel>
    implements OutfoldParams<OutfoldSearch>, DefaultParamsWritable {
    @Serial
    private static final long serialVersionUID = 1;
    private static final Logger LOG = LoggerFactory.getLogger(OutfoldSearch.class);
    private static final long DEFAULT_LIMIT = 256L << 20;
    /** A column of vectors must fit in one Java array. */
    private static final long HIGHEST_LIMIT = 8L << 30;
    private static final Map<String, String> RESERVED = Map.of("pipeline", "Use `setPipeline`.",
        "threads", "Set `spark.task.cpus`.", "shards", "Use `setNumTasks`.", "shard", "Remove it.",
        "merge", "Remove it.");

    private final String uid;

    public OutfoldSearch() {
        this(Identifiable.randomUID("outfoldSearch"));
    }

    public OutfoldSearch(String uid) {
        this.uid = uid;
        Outputs.setDefaults(this);
        List.of(groupCol(), foldCol(), weightCol(), pipeline()).forEach(param -> setDefault(param, ""));
        setDefault(labelCols(), new String[] {"label"});
        setDefault(options(), "{}");
        setDefault(numTasks(), 0);
        setDefault(maxTableBytes(), DEFAULT_LIMIT);
        setDefault(keepRefusedKeys(), false);
    }

    public static MLReader<OutfoldSearch> read() {
        return new DefaultParamsReader<>();
    }

    public static OutfoldSearch load(String path) {
        return read().load(path);
    }

    @Override
    public String uid() {
        return uid;
    }

    public StringArrayParam labelCols() {
        return new StringArrayParam(this, "labelCols", "the column to predict, or several numeric ones");
    }

    public Param<String> groupCol() {
        return new Param<>(this, "groupCol", "the column with samples that no fold may separate");
    }

    public Param<String> foldCol() {
        return new Param<>(this, "foldCol", "the column with each sample's fold");
    }

    public Param<String> weightCol() {
        return new Param<>(this, "weightCol", "the column with each row's weight in a fit");
    }

    public Param<String> pipeline() {
        return new Param<>(this, "pipeline", "the search space as YAML or JSON, or empty for one suited to the data");
    }

    public Param<String> options() {
        return new Param<>(this, "options", "further keys of the job as JSON, such as nested, metric, seed or data");
    }

    public IntParam numTasks() {
        return new IntParam(this, "numTasks", "the most tasks to spread shards or keys over, or 0 to suit the cluster",
            ParamValidators.gtEq(0));
    }

    public LongParam maxTableBytes() {
        return new LongParam(this, "maxTableBytes", "the size past which the table of one search is refused",
            ParamValidators.inRange(1, HIGHEST_LIMIT));
    }

    public BooleanParam keepRefusedKeys() {
        return new BooleanParam(this, "keepRefusedKeys", "whether a refused key gives a row with its error");
    }

    public OutfoldSearch setLabelCol(String column) {
        return setLabelCols(column);
    }

    public OutfoldSearch setLabelCols(String... columns) {
        return with(labelCols(), columns.clone());
    }

    public OutfoldSearch setLabelCols(List<String> columns) {
        return setLabelCols(columns.toArray(String[]::new));
    }

    public OutfoldSearch setGroupCol(String column) {
        return with(groupCol(), column);
    }

    public OutfoldSearch setFoldCol(String column) {
        return with(foldCol(), column);
    }

    public OutfoldSearch setWeightCol(String column) {
        return with(weightCol(), column);
    }

    public OutfoldSearch setPipeline(String text) {
        return with(pipeline(), text);
    }

    public OutfoldSearch setOptions(String json) {
        return with(options(), json);
    }

    public OutfoldSearch setNumTasks(int tasks) {
        return with(numTasks(), tasks);
    }

    public OutfoldSearch setMaxTableBytes(long bytes) {
        return with(maxTableBytes(), bytes);
    }

    public OutfoldSearch setKeepRefusedKeys(boolean keep) {
        return with(keepRefusedKeys(), keep);
    }

    @Override
    public OutfoldSearch copy(ParamMap extra) {
        return defaultCopy(extra);
    }

    /** Only fitting settles the task. Until then, text labels or a {@code probabilityCol} mean classes. */
    @Override
    public StructType transformSchema(StructType schema) {
        training(schema, List.of());
        boolean isNumeric = hasNumericLabels(schema);
        boolean hasClasses = !isNumeric || !getOrDefault(probabilityCol()).isEmpty();
        int targets = getOrDefault(labelCols()).length;
        return Frames.append(schema, Outputs.of(this, targets, hasClasses, isNumeric).schema());
    }

    @Override
    public OutfoldModel fit(Dataset<?> data) {
        transformSchema(data.schema());
        Training training = training(data.schema(), List.of());
        Results results = Shards.search(data, training, (Integer) getOrDefault(numTasks()));
        results.findings().lines().forEach(LOG::info);
        results.findings().document().get("notes").asTextList().forEach(LOG::warn);
        OutfoldModel model = copyValues(new OutfoldModel(uid, results, data.sparkSession()), ParamMap.empty());
        return model.setFeaturesCols(training.features()).setNumericClasses(hasNumericLabels(data.schema()))
            .with(model.vectorSizes(), results.vectorSizes().toString()).setParent(this);
    }

    /**
     * Runs a whole search for each key, side by side. Gives a row for each, with its scores and its model file.
     *
     * <p>The searches run whenever the result is computed, so write it or cache it.
     */
    public Dataset<Row> fitByKey(Dataset<?> data, String... keyCols) {
        return fitByKey(data, List.of(keyCols));
    }

    public Dataset<Row> fitByKey(Dataset<?> data, List<String> keyCols) {
        List<Field> keys = keyCols.stream().map(name -> Field.scalar(data.schema(), "keyCols", name)).toList();
        Training training = training(data.schema(), keyCols);
        if (keys.isEmpty()) {
            throw Refusals.param("there is no key", "Name at least one column, or use `fit`.");
        } else if (training.document().has("out")) {
            throw Refusals.param("every key would write to the folder `out`", "Remove it from the options.");
        }
        return ByKey.search(
            data, training, keys, (Integer) getOrDefault(numTasks()), (Boolean) getOrDefault(keepRefusedKeys()));
    }

    private boolean hasNumericLabels(StructType schema) {
        return Arrays.stream(getOrDefault(labelCols()))
            .allMatch(name -> Field.scalar(schema, "labelCols", name).isNumeric());
    }

    private Training training(StructType schema, List<String> keys) {
        Json job = job(schema);
        String[] named = getOrDefault(featuresCols());
        boolean isSelected = job.get("data").has("features");
        if (isSelected && named.length > 0) {
            throw Refusals.param("both `featuresCols` and the options set `data.features`", "Keep one of them.");
        }
        List<String> features =
            named.length == 0 && !isSelected && Field.exists(schema, "features") ? List.of("features") : List.of(named);
        features.forEach(name -> Field.require(schema, "featuresCols", name));
        // Every scalar goes along, so that the library sees an id that nobody declared, and keeps its rows together.
        Set<String> declared = Set.copyOf(features);
        List<Field> fields = Field.all(schema).stream().filter(field -> declared.contains(field.name)
            || !keys.contains(field.name) && (declared.isEmpty() || field.kind != Field.Kind.VECTOR)).toList();
        Layout layout = new Layout(fields, Layout.idAmong(fields, getOrDefault(sampleCol())));
        return new Training(job, features, layout, (Long) getOrDefault(maxTableBytes()));
    }

    private Json job(StructType schema) {
        Json job = Json.parse(getOrDefault(options()));
        if (!(job.value() instanceof Map) || job.has("data") && !(job.get("data").value() instanceof Map)) {
            throw Refusals.param("the options, or their `data`, are no JSON object", "Write `{\"nested\": false}`.");
        }
        RESERVED.forEach((key, hint) -> {
            if (job.has(key)) {
                throw Refusals.param("the options set `" + key + "`", hint);
            }
        });
        Map<String, Object> data = new LinkedHashMap<>(job.has("data") ? job.get("data").asMap() : Map.of());
        Arrays.stream(getOrDefault(labelCols())).forEach(name -> Field.scalar(schema, "labelCols", name));
        setRole(data, "target", labelCols(), getOrDefault(labelCols()));
        Map.of("sample", sampleCol(), "group", groupCol(), "folds", foldCol(), "weight", weightCol())
            .forEach((role, param) -> {
                if (!getOrDefault(param).isEmpty()) {
                    setRole(data, role, param, Field.scalar(schema, param.name(), getOrDefault(param)).name);
                }
            });
        String text = getOrDefault(pipeline());
        return job.with("data", data).with("pipeline", text.isEmpty() ? null : Map.of("text", text));
    }

    private static void setRole(Map<String, Object> data, String role, Param<?> param, Object columns) {
        if (data.put(role, columns) != null) {
            throw Refusals.param("the options set `data." + role + "`", "Set only `" + param.name() + "`.");
        }
    }
}
