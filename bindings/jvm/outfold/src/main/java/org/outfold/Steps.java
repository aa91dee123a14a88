package org.outfold;

import java.util.List;

/** Single steps of a search, for hosts that run their own loop. */
public final class Steps {
    /** {@code BY_COLUMN} is the transpose: each row of the tensor is one column of predictions. */
    public enum Order {
        BY_ROW, BY_COLUMN
    }

    /** {@code request} asks for all that the plan uses. {@code adapters} is JSON null unless all are built in. */
    public record DataPlan(Json envelope, Json request, Json adapters) {
    }

    private Steps() {
    }

    /** Solves a {@code plan_request}. */
    public static DataPlan planData(Json request) {
        NativeLibrary.load();
        Json plan = Json.trusted(Native.dataPlan(request.toString()));
        return new DataPlan(plan.get("envelope"), plan.get("request"), plan.get("adapters"));
    }

    /** Fuses the blocks of a {@code fusion} document. */
    public static Columns fuse(Json fusion) {
        NativeLibrary.load();
        return Columns.unpack(Native.fuse(fusion.toString()));
    }

    /** Collates a {@code feature_block} or a {@code fusion}, given under that key, by a {@code collation_policy}. */
    public static Tensor<double[]> collate(Json features, Json policy) {
        NativeLibrary.load();
        return Tensor.doubles(Native.collate(features.toString(), policy.toString()));
    }

    public static Tensor<float[]> collateFloats(Json features, Json policy) {
        NativeLibrary.load();
        return Tensor.floats(Native.collateFloats(features.toString(), policy.toString()));
    }

    /** Applies a {@code reduction} to a row of values for each of its observations. */
    public static Tensor<double[]> reduce(Json relations, Json reduction, Matrix values) {
        NativeLibrary.load();
        return Tensor.doubles(Native.reduce(relations.toString(), reduction.toString(), values.pack()));
    }

    /** Ranks {@code scored_candidates} under a {@code selection_policy}, and gives a decision for each group. */
    public static List<Json> select(Json policy, Json candidates) {
        NativeLibrary.load();
        return Json.trusted(Native.select(policy.toString(), candidates.toString())).asList();
    }

    /** Joins predictions into a row for each sample. {@code folds} is null if the request has a {@code fold_set}. */
    public static Tensor<double[]> joinOof(Json request, Columns folds, Columns predictions) {
        NativeLibrary.load();
        Object[] packedFolds = folds == null ? null : folds.pack();
        return Tensor.doubles(Native.joinOof(request.toString(), packedFolds, predictions.pack()));
    }

    /** The blocks of a {@code predictions} document, checked alone or, unless it is null, against a bundle. */
    public static Tensor<double[]> predictionTensor(Json predictions, Json bundle, Order order) {
        NativeLibrary.load();
        return Tensor.doubles(
            Native.predictionTensor(predictions.toString(), Json.textOrNull(bundle), order.ordinal()));
    }

    /** As {@link #predictionTensor}, with the fold and the unit of each row as columns. */
    public static Columns predictionTable(Json predictions, Json bundle) {
        NativeLibrary.load();
        return Columns.unpack(Native.predictionTable(predictions.toString(), Json.textOrNull(bundle)));
    }
}
