package org.outfold.spark;

import org.junit.jupiter.api.Test;

class ThreadsTest extends Lab {
    /** The library refuses this many, which shows that the setting reaches it. */
    @Test
    void eachTaskAsksForAsManyThreadsAsItHasCpus() {
        spark = session("local[2000]").config("spark.task.cpus", 2000).config("spark.default.parallelism", 1)
            .getOrCreate();
        String limit = "`threads` must be between 1 and 1024";
        assertRefused("invalid_option", limit, () -> search(RIDGE).fit(frame(SCANS, 1)));
        assertActionFails("invalid_option", limit, search(RIDGE).fitByKey(frame(SCANS, 1), "site"));
        OutfoldModel model = OutfoldModel.fromBytes(modelFile(job(RIDGE).sample("id"), columns(SCANS)));
        assertActionFails("invalid_option", limit, model.setCombineRepeats(true).transform(frame(SCANS, 1)));
    }
}
