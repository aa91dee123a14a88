package org.outfold.spark;

import java.io.Serializable;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.types.StructType;
import org.outfold.Column;
import org.outfold.Columns;
import org.outfold.Input;
import org.outfold.Json;

/**
 * Which columns of a DataFrame feed each source of a model.
 *
 * @param fields all that are read
 * @param isMatrix whether the only one is a vector that holds just what the model takes, in order
 */
record Wiring(List<Source> sources, List<Field> fields, boolean isMatrix) implements Serializable {
    /** The name under which the library is given the samples. */
    static final String SAMPLE = "outfold sample";

    /** If {@code names} is not null, the first column is a vector whose values get those names. */
    record Source(String name, List<Field> columns, List<String> names) implements Serializable {
    }

    static String prefix(Field vector) {
        return vector.name.strip() + "_";
    }

    /**
     * @param input that of the model's description
     * @param features empty if the library is to find them by name
     * @param sizes those that vectors had in training, by column
     */
    static Wiring of(Json input, StructType schema, List<String> features, Json sizes) {
        List<Field> all = Field.all(schema);
        List<Field> declared = features.stream().map(name -> Field.require(schema, "featuresCols", name)).toList();
        List<String> routes = new ArrayList<>(input.get("routed_by").asTextList());
        routes.addAll(input.has("tags") ? List.of(input.get("tags").asText()) : List.of());
        List<Field> routed = all.stream().filter(field -> field.kind != Field.Kind.VECTOR
            && routes.stream().anyMatch(field.name.strip()::equalsIgnoreCase)).toList();

        List<Json> described = input.get("sources").asList();
        List<Source> sources = new ArrayList<>();
        Set<String> foundByName = new HashSet<>();
        for (Json source : described) {
            String name = source.get("name").asText();
            String home = described.size() > 1 ? name : source.has("array_width") ? "features" : null;
            List<Field> open = declared.isEmpty() ? all : declared;
            List<Field> atHome = open.stream()
                .filter(field -> field.kind == Field.Kind.VECTOR && field.name.equals(home)).toList();
            List<Field> chosen = atHome.size() == 1 && (declared.isEmpty() || described.size() > 1) ? atHome : declared;
            Source wired = wire(source, chosen.isEmpty() ? all : chosen, chosen.size() == 1, sizes);
            if (wired.names() == null && !names(source).stream().distinct().allMatch(foundByName::add)) {
                throw Refusals.param("the source `" + name + "` has the same column names as another",
                    "Give each source as a column of vectors under its own name.");
            }
            sources.add(new Source(name, distinct(Stream.concat(wired.columns().stream(), routed.stream())),
                wired.names()));
        }
        List<Field> fields = distinct(sources.stream().flatMap(source -> source.columns().stream()));
        Field only = fields.size() == 1 && sources.size() == 1 && routes.isEmpty() ? fields.get(0) : null;
        boolean isMatrix = only != null && only.kind == Field.Kind.VECTOR && isOneBlock(described.get(0))
            && (sources.get(0).names() != null || names(described.get(0)).equals(numbered(prefix(only), only.size)));
        return new Wiring(sources, fields, isMatrix);
    }

    private static Source wire(Json source, List<Field> open, boolean isChosenAlone, Json sizes) {
        List<String> names = names(source);
        String name = source.get("name").asText();
        List<Field> columns = open.stream()
            .map(field -> field.kind == Field.Kind.VECTOR ? field.ofSize(size(field, names, sizes)) : field)
            .filter(field -> field.kind != Field.Kind.VECTOR || field.size > 0).toList();
        if (!isChosenAlone || !columns.isEmpty()) {
            return new Source(name, columns, null);
        } else if (!isOneBlock(source)) {
            throw Refusals.param("`" + open.get(0).name + "` holds vectors, and the source `" + name
                + "` is not one block of numbers", "Give the columns of the training data, under their names.");
        }
        return new Source(name, List.of(open.get(0).ofSize(names.size())), names);
    }

    /** The size of a vector whose values the model knows by name, and otherwise 0. */
    private static int size(Field vector, List<String> names, Json sizes) {
        String prefix = prefix(vector);
        int last = names.stream().filter(name -> name.startsWith(prefix)).map(name -> name.substring(prefix.length()))
            .filter(rest -> rest.matches("\\d{1,9}")).mapToInt(Integer::parseInt).max().orElse(-1);
        return last >= 0 && sizes.has(vector.name) ? sizes.get(vector.name).asInt()
            : names.contains(prefix + 0) ? last + 1 : 0;
    }

    /** A source's columns, in the order of the training data. */
    private static List<String> names(Json source) {
        if (source.has("array_width")) {
            return numbered("x_", source.get("array_width").asInt());
        }
        return blocks(source).flatMap(block -> switch (block.get("kind").asText()) {
            case "spectrum" -> {
                // The library takes `X1100` for `1100`, and only the latter can have a sign.
                String prefix = block.get("prefix").asText().replaceFirst("^[Xx]$", "");
                yield block.get("axis").asList().stream()
                    .map(at -> prefix + BigDecimal.valueOf(at.asDouble()).stripTrailingZeros().toPlainString());
            }
            case "table" -> block.get("columns").asList().stream().map(column -> column.get("name").asText());
            default -> Stream.of(block.get("column").asText());
        }).toList();
    }

    private static boolean isOneBlock(Json source) {
        return blocks(source).count() == 1 && blocks(source).allMatch(block -> block.has("axis") || block.has("columns")
            && block.get("columns").asList().stream().noneMatch(column -> column.has("categories")));
    }

    private static Stream<Json> blocks(Json source) {
        return source.get("blocks").asList().stream().map(block -> block.get("columns"));
    }

    private static List<String> numbered(String prefix, int count) {
        return IntStream.range(0, count).mapToObj(at -> prefix + at).toList();
    }

    private static List<Field> distinct(Stream<Field> fields) {
        Map<Integer, Field> byOrdinal = new LinkedHashMap<>();
        fields.forEach(field -> byOrdinal.putIfAbsent(field.ordinal, field));
        return List.copyOf(byOrdinal.values());
    }

    /** A table for each source. */
    Input[] inputs(Batch batch, Column samples) {
        Map<Integer, Column> columns = new LinkedHashMap<>();
        Arrays.stream(batch.cells).forEach(cells -> columns.put(cells.field.ordinal, cells.column()));
        return sources.stream().map(source -> {
            Columns.Builder table = Columns.builder().add(SAMPLE, samples);
            for (Field field : source.columns()) {
                if (source.names() != null && columns.get(field.ordinal) instanceof Column.Vectors vectors) {
                    split(vectors, source.names(), table);
                } else {
                    table.add(field.name, columns.get(field.ordinal));
                }
            }
            return Input.source(source.name(), table.build());
        }).toArray(Input[]::new);
    }

    private static void split(Column.Vectors vectors, List<String> names, Columns.Builder table) {
        for (int at = 0; at < vectors.width(); at++) {
            double[] values = new double[vectors.size()];
            for (int row = 0; row < values.length; row++) {
                values[row] = vectors.values()[row * vectors.width() + at];
            }
            table.add(names.get(at), values);
        }
    }
}
