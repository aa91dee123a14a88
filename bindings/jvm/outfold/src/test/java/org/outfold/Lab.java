package org.outfold;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.function.Executable;

/** Data with an exact linear rule, and a check after each test that it left nothing open. */
abstract class Lab {
    static final int ROWS = 30;
    static final Matrix X =
        Matrix.of(ROWS, 3, IntStream.range(0, ROWS * 3).mapToDouble(at -> Math.sin(at * at)).toArray());
    static final double[] Y = IntStream.range(0, ROWS).mapToDouble(row -> truth(X.row(row))).toArray();
    static final String STACK =
        "[{branch: [[{model: PLSRegression}], [{model: Ridge}]]}, {merge: predictions}, {model: Ridge}]";

    static double truth(double[] row) {
        return 1 + 2 * row[0] - row[2];
    }

    static Job.Builder job(String pipeline) {
        return Job.builder().target(Column.of(Y)).pipeline(pipeline);
    }

    static Job.Builder pls() {
        return job("[{model: {class: PLSRegression, params: {n_components: {_range_: [1, 3]}}}}]");
    }

    static Model fit() {
        try (Run run = Outfold.run(pls().build(), X)) {
            return run.model();
        }
    }

    static String code(Executable call) {
        return assertThrows(OutfoldException.class, call).code();
    }

    @SuppressWarnings("unchecked")
    static <T> T serialized(T object) throws IOException, ClassNotFoundException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(object);
        }
        return (T) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    }

    @AfterEach
    void nothingIsLeftOpen() {
        assertEquals(0, Outfold.liveHandles());
    }
}
