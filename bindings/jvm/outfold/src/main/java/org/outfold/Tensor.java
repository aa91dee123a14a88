package org.outfold;

/**
 * A matrix that the library made, row after row.
 *
 * @param <A> {@code double[]} or {@code float[]}
 * @param presence false on padding, or null if there is no mask
 * @param validity false on padding and on gaps, or null if every cell is a value
 * @param labels an object that names the rows and columns, or JSON null
 */
public record Tensor<A>(int rows, int columns, A values, boolean[] presence, boolean[] validity, Json labels) {
    static Tensor<double[]> doubles(Object[] parts) {
        return unpack(parts, (double[]) parts[1]);
    }

    static Tensor<float[]> floats(Object[] parts) {
        return unpack(parts, (float[]) parts[1]);
    }

    private static <A> Tensor<A> unpack(Object[] parts, A values) {
        int[] shape = (int[]) parts[0];
        return new Tensor<>(shape[0], shape[1], values, Columns.flags((byte[]) parts[2]),
            Columns.flags((byte[]) parts[3]), Json.trusted((String) parts[4]));
    }
}
