package org.outfold;

import java.nio.file.Path;
import java.util.Objects;

/** Data for a run, a plan or a prediction. Without a {@link Role} it is a source of features. */
public sealed interface Input permits Table, Columns, Matrix, Input.File, Input.Assigned {
    enum Role {
        /** Features, and perhaps targets. */
        SOURCE,
        /** Targets and other roles, joined to the sources by sample id, or else row by row. */
        LABELS,
        /** Held-out data for the final model. */
        TEST
    }

    /** A CSV, TSV, Parquet, Arrow IPC or xlsx file, which is read on each use. */
    record File(Path path) implements Input {
    }

    /** {@code name} is that of the source, and may be null. */
    record Assigned(Role role, String name, Input data) implements Input {
        public Assigned {
            if (Objects.requireNonNull(data, "data") instanceof Assigned) {
                throw OutfoldException.argument("this input has a role already");
            }
        }
    }

    static Input file(Path path) {
        return new File(path);
    }

    static Input source(String name, Input data) {
        return new Assigned(Role.SOURCE, name, data);
    }

    static Input labels(Input data) {
        return new Assigned(Role.LABELS, null, data);
    }

    static Input test(Input data) {
        return new Assigned(Role.TEST, null, data);
    }

    /** Held-out data for one of several sources. */
    static Input test(String name, Input data) {
        return new Assigned(Role.TEST, name, data);
    }
}
