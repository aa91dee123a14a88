package org.outfold;

import java.util.List;

/**
 * A host that keeps its own data. Its methods are called on the thread that drives the run.
 *
 * <p>The ids that it gives are never 0. Each goes back to {@link #release} once, views before their data.
 */
public interface DataProvider {
    /** Checks a {@code materialization_request}, and gives the id of the data in its scope. */
    long materialize(Json request);

    /** Applies a {@code data_view} document, and gives the id of the view. */
    long makeView(long data, Json selector);

    /** A row for each observation: {@code observation_id}, {@code sample_id} and any further relations. */
    Columns identity(long view);

    /** A row for each sample: {@code sample_id}, and a column for each target. */
    Columns targets(long view, List<String> targetIds);

    /** A row for each observation: both ids, and the features that a {@code feature_selector} names. */
    Columns features(long view, Json selector);

    void release(long id);
}
