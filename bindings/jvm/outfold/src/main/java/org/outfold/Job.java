package org.outfold;

import java.io.Serial;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/** What to search for: a {@code job} document, and any roles that were given as arrays. It is immutable. */
public final class Job implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    private final Json document;
    private final Columns labels;

    private Job(Json document, Columns labels) {
        this.document = document;
        this.labels = labels;
    }

    public static Builder builder() {
        return new Builder();
    }

    public static Job of(Json document) {
        return new Job(document, Columns.builder().build());
    }

    public Json document() {
        return document;
    }

    /** A copy with one key of the document set, such as {@code shards}, {@code shard} or {@code merge}. */
    public Job with(String key, Object value) {
        return new Job(document.with(key, value), labels);
    }

    /** These inputs, and the roles that were given as arrays. */
    Input[] withLabels(Input[] inputs) {
        List<Input> sources = Arrays.stream(inputs)
            .filter(input -> !(input instanceof Input.Assigned assigned) || assigned.role() == Input.Role.SOURCE)
            .map(input -> input instanceof Input.Assigned assigned ? assigned.data() : input).toList();
        Columns added = labels.names().isEmpty() || sources.size() != 1 ? labels : beside(sources.get(0));
        Stream<Input> own = added.names().isEmpty() ? Stream.empty() : Stream.of(Input.labels(added));
        return Stream.concat(Arrays.stream(inputs), own).toArray(Input[]::new);
    }

    /** The arrays that the source lacks. Another column of the same name would be hidden, or joined on. */
    private Columns beside(Input source) {
        if (source instanceof Input.File) {
            throw OutfoldException.argument("a role is an array, and rows never join a file by position: "
                + "name a column of the file, or give `Input.labels` with ids");
        }
        List<String> names = source instanceof Columns columns ? columns.names()
            : source instanceof Table table ? Native.strings(Native.tableNames(table))
            : source instanceof Matrix matrix && matrix.names != null ? Arrays.asList(matrix.names) : List.of();
        Columns.Builder lacking = Columns.builder();
        for (String name : labels.names()) {
            if (names.stream().noneMatch(own -> own != null && own.strip().equalsIgnoreCase(name))) {
                lacking.add(name, labels.column(name));
            } else if (!(source instanceof Columns columns && names.contains(name) && columns.agrees(labels, name))) {
                throw OutfoldException.argument("the array for `" + name + "` has the name of a column of the data: "
                    + "if they are the same, give the column's name, and otherwise rename the column");
            }
        }
        return lacking.build();
    }

    @Override
    public String toString() {
        return document.toString();
    }

    /** A role is the name of a column, or a {@link Column} with a value for each row of the data. */
    public static final class Builder {
        private final Map<String, Object> options = new LinkedHashMap<>();
        private final Map<String, Object> data = new LinkedHashMap<>();
        private final Map<String, Column> labels = new LinkedHashMap<>();

        private Builder() {
        }

        public Builder target(String... columns) {
            return data("target", columns);
        }

        /** The target is then called {@code y}. */
        public Builder target(Column values) {
            return role("target", values);
        }

        /** The specimen that a row measures. */
        public Builder sample(String column) {
            return data("sample", column);
        }

        public Builder sample(Column ids) {
            return role("sample", ids);
        }

        /** Samples that no fold may separate. */
        public Builder group(String column) {
            return data("group", column);
        }

        public Builder group(Column ids) {
            return role("group", ids);
        }

        public Builder folds(String column) {
            return data("folds", column);
        }

        public Builder folds(Column folds) {
            return role("folds", folds);
        }

        /** Names, axis ranges such as {@code 1100:2400}, or globs. */
        public Builder features(String... selectors) {
            return data("features", selectors);
        }

        public Builder ignore(String... selectors) {
            return data("ignore", selectors);
        }

        /** Any role as an array, such as {@code weight} or {@code time}. */
        public Builder role(String role, Column values) {
            data(role, columnOf(role));
            labels.put(columnOf(role), Objects.requireNonNull(values, role));
            return this;
        }

        private static String columnOf(String role) {
            return role.equals("target") ? "y" : role;
        }

        /** Any key of a {@code data_spec}, such as {@code task} or {@code allow}. */
        public Builder data(String key, Object value) {
            data.put(key, Json.of(value));
            labels.remove(columnOf(key));
            return this;
        }

        /** YAML or JSON text. Without a pipeline, a search suited to the data runs. */
        public Builder pipeline(String text) {
            return option("pipeline", Map.of("text", text));
        }

        public Builder pipeline(Path file) {
            return option("pipeline", Map.of("path", file));
        }

        /** Steps as lists and maps. */
        public Builder pipeline(List<?> steps) {
            return option("pipeline", Map.of("value", steps));
        }

        public Builder metric(String name) {
            return option("metric", name);
        }

        public Builder nested(boolean nested) {
            return option("nested", nested);
        }

        public Builder seed(long seed) {
            return option("seed", seed);
        }

        /** The default is one for each core. It never changes a result. */
        public Builder threads(int threads) {
            return option("threads", threads);
        }

        /** The run's folder. Without one, nothing is written. */
        public Builder out(Path folder) {
            return option("out", folder);
        }

        /** Any key of a {@code job}. See {@link Json#of} for the values that it takes. */
        public Builder option(String key, Object value) {
            if (key.equals("data")) {
                Json.of(value).asMap().forEach(this::data);
            } else {
                options.put(key, Json.of(value));
            }
            return this;
        }

        public Job build() {
            Columns.Builder columns = Columns.builder();
            labels.forEach(columns::add);
            Json document = Json.of(options);
            return new Job(data.isEmpty() ? document : document.with("data", data), columns.build());
        }
    }
}
