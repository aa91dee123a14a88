package org.outfold.spark;

import java.util.Arrays;
import java.util.stream.Collectors;
import org.outfold.Columns;
import org.outfold.Findings;
import org.outfold.Json;
import org.outfold.Model;
import org.outfold.Run;

/** All that a search gave, so that its run and its copy of the data can be freed. */
record Results(
    byte[] file, Findings findings, Columns leaderboard, Columns oof, String report, Json vectorSizes, Json timing) {
    static Results of(Run run, Batch batch, Json timing) {
        Json sizes = Json.of(Arrays.stream(batch.cells).filter(cells -> cells.field.kind == Field.Kind.VECTOR)
            .collect(Collectors.toMap(cells -> cells.field.name, cells -> cells.width)));
        return new Results(file(run), run.findings(), run.leaderboard(), run.oof(), run.report(), sizes, timing);
    }

    static byte[] file(Run run) {
        try (Model model = run.model()) {
            return model.toBytes();
        }
    }
}
