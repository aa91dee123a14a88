package org.outfold.spark;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.linalg.VectorUDT;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;
import org.outfold.Column;
import org.outfold.Columns;
import org.outfold.Matrix;
import org.outfold.Model;

/**
 * The columns that a model adds. A name is empty if its column is not wanted.
 *
 * @param hasClasses whether the model is a classifier
 * @param numericClasses whether its classes are given as numbers
 * @param interval 0 for none
 */
record Outputs(int targets, boolean hasClasses, boolean numericClasses, String prediction, String probability,
    double interval, String outsideDomain) implements Serializable {
    private static final VectorUDT VECTOR = new VectorUDT();

    static void setDefaults(OutfoldParams<?> stage) {
        stage.setDefault(stage.featuresCols(), new String[0]);
        stage.setDefault(stage.predictionCol(), "prediction");
        stage.setDefault(stage.interval(), 0.0);
        List.of(stage.sampleCol(), stage.probabilityCol(), stage.outsideDomainCol())
            .forEach(param -> stage.setDefault(param, ""));
    }

    static Outputs of(OutfoldParams<?> stage, int targets, boolean hasClasses, boolean numericClasses) {
        return new Outputs(targets, hasClasses, numericClasses, stage.getOrDefault(stage.predictionCol()),
            stage.getOrDefault(stage.probabilityCol()), (Double) stage.getOrDefault(stage.interval()),
            stage.getOrDefault(stage.outsideDomainCol()));
    }

    StructType schema() {
        DataType type = targets > 1 ? VECTOR
            : hasClasses && !numericClasses ? DataTypes.StringType : DataTypes.DoubleType;
        StructType schema = new StructType().add(prediction, type);
        if (!probability.isEmpty()) {
            schema = Frames.append(schema, new StructType().add(probability, VECTOR));
        }
        if (interval > 0) {
            schema = Frames.append(schema, hasClasses
                ? new StructType().add(prediction + "_set", DataTypes.createArrayType(type))
                : new StructType().add(prediction + "_lower", type).add(prediction + "_upper", type));
        }
        return outsideDomain.isEmpty() ? schema
            : Frames.append(schema, new StructType().add(outsideDomain, DataTypes.BooleanType));
    }

    boolean needTable() {
        return interval > 0 || !outsideDomain.isEmpty();
    }

    /** Predicts a matrix. Gives, for each column of the schema, its cell in a row. */
    List<IntFunction<Object>> predict(Model model, Matrix features, int threads) {
        int width = model.width();
        int[] chosen = hasClasses ? new int[features.rows()] : null;
        double[] values = model.predict(features, threads, chosen);
        IntFunction<Object> all = row -> vector(Arrays.copyOfRange(values, row * width, (row + 1) * width));
        Object[] labels = labels(model);
        IntFunction<Object> predicted = hasClasses ? row -> labels[chosen[row]] : width > 1 ? all : row -> values[row];
        return probability.isEmpty() ? List.of(predicted) : List.of(predicted, all);
    }

    /** The same from the library's table: the sample, predictions, probabilities, intervals and domain flags. */
    List<IntFunction<Object>> read(Model model, Columns table) {
        List<Column> columns = table.names().stream().map(table::column).toList();
        int width = model.width();
        int firstBound = 1 + (hasClasses ? 1 + width : width);
        Object[] labels = labels(model);
        List<IntFunction<Object>> cells = new ArrayList<>();
        cells.add(hasClasses ? row -> label((String) columns.get(1).get(row)) : numbers(columns, 1, 1, width));
        if (!probability.isEmpty()) {
            cells.add(numbers(columns, 2, 1, width));
        }
        if (interval > 0 && hasClasses) {
            cells.add(row -> new GenericArrayData(IntStream.range(0, width)
                .filter(at -> (Boolean) columns.get(firstBound + at).get(row)).mapToObj(at -> labels[at]).toArray()));
        } else if (interval > 0) {
            cells.add(numbers(columns, firstBound, 2, width));
            cells.add(numbers(columns, firstBound + 1, 2, width));
        }
        if (!outsideDomain.isEmpty()) {
            // A model of very few rows has no domain.
            boolean hasDomain = columns.size() > firstBound + (interval == 0 ? 0 : hasClasses ? width : 2 * width);
            cells.add(row -> hasDomain ? columns.get(columns.size() - 1).get(row) : null);
        }
        return cells;
    }

    private static IntFunction<Object> numbers(List<Column> columns, int first, int step, int count) {
        return count == 1 ? columns.get(first)::get : row -> vector(IntStream.range(0, count)
            .mapToDouble(at -> ((Column.Numbers) columns.get(first + at * step)).values()[row]).toArray());
    }

    Object[] labels(Model model) {
        return model.classes().stream().map(this::label).toArray();
    }

    private Object label(String text) {
        return numericClasses ? Double.valueOf(text) : UTF8String.fromString(text);
    }

    private static Object vector(double[] values) {
        return VECTOR.serialize(new DenseVector(values));
    }
}
