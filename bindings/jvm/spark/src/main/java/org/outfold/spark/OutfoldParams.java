package org.outfold.spark;

import java.util.List;
import org.apache.spark.ml.param.DoubleParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.param.StringArrayParam;

/**
 * The params that a search hands on to its model. A column's name is taken as it is written, without quoting.
 *
 * @param <S> the stage itself
 */
public interface OutfoldParams<S> extends Params {
    default StringArrayParam featuresCols() {
        return new StringArrayParam(this, "featuresCols", "the columns of features: vectors, arrays or scalars");
    }

    default Param<String> sampleCol() {
        return new Param<>(this, "sampleCol", "the column with the specimen that a row measures");
    }

    default Param<String> predictionCol() {
        return new Param<>(this, "predictionCol", "the column to add for predictions");
    }

    default Param<String> probabilityCol() {
        return new Param<>(this, "probabilityCol", "the column to add for a classifier's probabilities, if any");
    }

    default Param<String> outsideDomainCol() {
        return new Param<>(this, "outsideDomainCol", "the column to add for rows unlike the training data, if any");
    }

    default DoubleParam interval() {
        return new DoubleParam(this, "interval", "the share of samples that added intervals cover, or 0 for none",
            ParamValidators.inRange(0, 1, true, false));
    }

    /** Sets a param, and gives the stage. */
    @SuppressWarnings("unchecked")
    default <T> S with(Param<T> param, T value) {
        return (S) set(param, value);
    }

    default S setFeaturesCol(String column) {
        return setFeaturesCols(column);
    }

    default S setFeaturesCols(String... columns) {
        return with(featuresCols(), columns.clone());
    }

    default S setFeaturesCols(List<String> columns) {
        return setFeaturesCols(columns.toArray(String[]::new));
    }

    default S setSampleCol(String column) {
        return with(sampleCol(), column);
    }

    default S setPredictionCol(String column) {
        return with(predictionCol(), column);
    }

    default S setProbabilityCol(String column) {
        return with(probabilityCol(), column);
    }

    default S setOutsideDomainCol(String column) {
        return with(outsideDomainCol(), column);
    }

    default S setInterval(double level) {
        return with(interval(), level);
    }
}
