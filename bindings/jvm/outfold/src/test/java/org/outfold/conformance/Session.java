package org.outfold.conformance;

import java.io.IOException;
import java.lang.reflect.Array;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.outfold.Column;
import org.outfold.Columns;
import org.outfold.Contracts;
import org.outfold.Handle;
import org.outfold.Input;
import org.outfold.Job;
import org.outfold.Json;
import org.outfold.Matrix;
import org.outfold.Model;
import org.outfold.Outfold;
import org.outfold.OutfoldRuntime;
import org.outfold.Provider;
import org.outfold.Run;
import org.outfold.Steps;
import org.outfold.Table;
import org.outfold.Tensor;

/** The objects and values of one case, and the calls that its steps make. */
final class Session {
    /** Each step, and the keys that it may have. */
    private static final List<List<String>> KEYS = Stream.of("read file", "from_columns columns", "from_matrix matrix",
        "from_arrow file", "through_arrow table", "from_provider provider description", "cells table",
        "data_plan request", "provider envelope targets buffers", "materialize provider request", "view data selector",
        "identity view", "targets view ids", "features view selector", "collate view selector policy dtype",
        "fuse fusion", "schema name", "validate name document context", "runtime manifests location stores",
        "run job inputs runtime cancel", "replay file phase inputs runtime", "summary run", "result run name",
        "model run", "predict model inputs", "predict_matrix model matrix", "save model file", "load file runtime",
        "through_bytes model runtime", "exchange model name matrix", "close object")
        .map(line -> List.of(line.split(" "))).toList();

    final Host host = new Host();
    final Map<String, Object> values;
    final Map<String, Object> named = new HashMap<>();
    final List<Handle> objects = new ArrayList<>();
    private final Path data;
    private final Path exchange;
    private final Path scratch = Files.createTempDirectory("outfold-conformance");

    Session(Json values, Path data, Path exchange) throws IOException {
        this.values = new HashMap<>(values.asMap());
        this.data = data;
        this.exchange = exchange;
    }

    static void checkKeys(Json step) {
        List<String> known = KEYS.stream().filter(keys -> keys.get(0).equals(step.get("op").asText())).findFirst()
            .orElseThrow(() -> new IllegalArgumentException("unknown step " + step.get("op")));
        Set<String> unknown = new HashSet<>(step.asMap().keySet());
        unknown.removeAll(List.of("op", "as", "expect", "tolerance", "error"));
        unknown.removeAll(known.subList(1, known.size()));
        if (!unknown.isEmpty()) {
            throw new IllegalArgumentException("unknown keys " + unknown);
        }
    }

    void closeAll() throws IOException {
        objects.forEach(Handle::close);
        for (Path file : list(scratch)) {
            Files.delete(file);
        }
        Files.delete(scratch);
    }

    /** Gives a handle, or anything that {@link Json#of} takes. */
    Object perform(Json step) throws IOException {
        Function<String, String> text = key -> step.get(key).asText();
        Table table = find(step, "table", Table.class);
        Provider provider = find(step, "provider", Provider.class);
        Provider.View view = find(step, "view", Provider.View.class);
        OutfoldRuntime runtime = find(step, "runtime", OutfoldRuntime.class);
        Run run = find(step, "run", Run.class);
        Model model = find(step, "model", Model.class);
        return switch (text.apply("op")) {
            case "read" -> Table.read(data.resolve(text.apply("file")));
            case "from_columns" -> Table.of(columns(step.get("columns")));
            case "from_matrix" -> Table.of(matrix(step.get("matrix")));
            case "from_arrow" -> Table.fromIpc(Files.readAllBytes(data.resolve(text.apply("file"))));
            case "through_arrow" -> Table.fromIpc(table.toIpc());
            case "from_provider" -> Table.of(host.relay(provider), step.get("description"));
            case "cells" -> cells(table.columns());
            case "data_plan" -> {
                Steps.DataPlan plan = Steps.planData(step.get("request"));
                yield Map.of("envelope", plan.envelope(), "request", plan.request());
            }
            case "provider" -> provider(step);
            case "materialize" -> provider.materialize(step.get("request"));
            case "view" -> find(step, "data", Provider.Data.class).view(step.get("selector"));
            case "identity" -> cells(view.identity());
            case "targets" -> cells(view.targets(step.get("ids").asTextList()));
            case "features" -> cells(view.features(step.get("selector")));
            case "collate" -> tensor(text.apply("dtype").equals("f32")
                ? view.collateFloats(step.get("selector"), step.get("policy"))
                : view.collate(step.get("selector"), step.get("policy")));
            case "fuse" -> cells(Steps.fuse(step.get("fusion")));
            case "schema" -> Contracts.schema(text.apply("name"));
            case "validate" -> Contracts.validate(text.apply("name"), step.get("document"),
                step.has("context") ? step.get("context") : null).orElse(null);
            case "runtime" -> host.runtime(step);
            case "run" -> run(step, runtime);
            case "replay" -> {
                Json request =
                    Json.of(Map.of("bundle", scratch.resolve(text.apply("file")), "phase", step.get("phase")));
                yield runtime == null ? Outfold.replay(request, inputs(step)) : runtime.replay(request, inputs(step));
            }
            case "summary" -> run.summary();
            case "result" -> cells(run.table(text.apply("name")));
            case "model" -> run.model();
            case "predict" -> cells(model.predictTable(inputs(step)).table());
            case "predict_matrix" -> model.predict(matrix(step.get("matrix")));
            case "load" -> {
                Path file = scratch.resolve(text.apply("file"));
                yield runtime == null ? Outfold.load(file) : runtime.load(file);
            }
            case "through_bytes" -> runtime == null ? Outfold.load(model.toBytes()) : runtime.load(model.toBytes());
            case "save" -> {
                model.save(scratch.resolve(text.apply("file")));
                yield null;
            }
            case "exchange" -> {
                exchange(model, text.apply("name"), matrix(step.get("matrix")));
                yield null;
            }
            default -> {
                find(step, "object", Handle.class).close();
                yield null;
            }
        };
    }

    /** The object that a key names, or null without that key. */
    private <T> T find(Json step, String key, Class<T> type) {
        return step.has(key) ? type.cast(Objects.requireNonNull(named.get(step.get(key).asText()), key)) : null;
    }

    private Input[] inputs(Json step) {
        return step.get("inputs").asList().stream().map(input -> new Input.Assigned(
            Input.Role.valueOf(((String) input.asMap().getOrDefault("role", "source")).toUpperCase(Locale.ROOT)),
            (String) input.asMap().get("name"), find(input, "table", Table.class))).toArray(Input[]::new);
    }

    private Run run(Json step, OutfoldRuntime runtime) {
        Job job = Job.of(step.get("job"));
        if (!step.has("cancel") || !step.get("cancel").asBoolean()) {
            return runtime == null ? Outfold.run(job, inputs(step)) : runtime.run(job, inputs(step));
        }
        Run run = runtime == null ? Outfold.start(job, inputs(step)) : runtime.start(job, inputs(step));
        objects.add(run);
        run.cancel();
        return run.await();
    }

    private Provider provider(Json step) {
        Provider.Builder builder = Provider.builder(step.get("envelope"));
        step.get("targets").asList().forEach(builder::target);
        for (Json buffer : step.get("buffers").asList()) {
            if (buffer.has("table")) {
                builder.buffer(buffer.get("header"), find(buffer, "table", Table.class));
            } else {
                builder.buffer(buffer.get("header"), matrix(buffer.get("matrix")));
            }
        }
        return builder.build();
    }

    private void exchange(Model model, String name, Matrix matrix) throws IOException {
        Path own = Files.createDirectories(exchange.resolve("jvm"));
        model.save(own.resolve(name + ".outfold"));
        Files.write(own.resolve(name + ".f64"), Host.littleEndian(model.predict(matrix)));
        for (Path other : list(exchange)) {
            if (Files.exists(other.resolve(name + ".f64"))) {
                try (Model theirs = Outfold.load(other.resolve(name + ".outfold"))) {
                    byte[] predicted = Host.littleEndian(theirs.predict(matrix));
                    if (!Arrays.equals(predicted, Files.readAllBytes(other.resolve(name + ".f64")))) {
                        throw new IllegalStateException("the model in " + other + " predicts otherwise here");
                    }
                    Files.write(own.resolve(name + "." + other.getFileName() + ".f64"), predicted);
                }
            }
        }
    }

    private static List<Path> list(Path folder) throws IOException {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.toList();
        }
    }

    private static double[] numbers(Json cells) {
        return cells.asList().stream().mapToDouble(cell -> cell.isNull() ? Double.NaN : cell.asDouble()).toArray();
    }

    private static Matrix matrix(Json written) {
        int rows = written.get("rows").asInt();
        int columns = written.get("columns").asInt();
        double[] doubles = numbers(written.get("values"));
        float[] floats = new float[doubles.length];
        IntStream.range(0, floats.length).forEach(at -> floats[at] = (float) doubles[at]);
        return written.get("dtype").asText().equals("f32")
            ? Matrix.of(rows, columns, floats) : Matrix.of(rows, columns, doubles);
    }

    private static Columns columns(Json written) {
        Columns.Builder builder = Columns.builder();
        for (Json column : written.asList()) {
            builder.add(column.get("name").asText(), column.has("numbers") ? Column.of(numbers(column.get("numbers")))
                : Column.of(column.get("text").asList().stream().map(Json::value).toArray(String[]::new)));
        }
        return builder.build();
    }

    private static Map<String, List<Object>> cells(Columns table) {
        return table.names().stream().collect(Collectors.toMap(
            name -> name, name -> IntStream.range(0, table.rows()).mapToObj(table.column(name)::get).toList()));
    }

    private static Json tensor(Tensor<?> tensor) {
        List<Double> cells = IntStream.range(0, tensor.rows() * tensor.columns())
            .mapToDouble(at -> Array.getDouble(tensor.values(), at))
            .mapToObj(cell -> Double.isNaN(cell) ? null : cell).toList();
        return Json.of(Map.of("shape", List.of(tensor.rows(), tensor.columns()), "values", cells))
            .with("labels", tensor.labels())
            .with("presence_mask", mask(tensor.presence())).with("validity_mask", mask(tensor.validity()));
    }

    private static int[] mask(boolean[] flags) {
        return flags == null ? null : IntStream.range(0, flags.length).map(at -> flags[at] ? 1 : 0).toArray();
    }
}
