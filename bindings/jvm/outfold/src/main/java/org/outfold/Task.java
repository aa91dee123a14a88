package org.outfold;

import java.util.Arrays;
import java.util.List;

/**
 * What a controller is asked. It is a copy, so it may be kept. A part that its action does not use is null.
 *
 * @param phase {@code FIT_CV}, {@code REFIT}, {@code PREDICT} and so on
 * @param header all but its numbers, as a {@code node_task} document
 * @param classes for classes, the number that there are, and otherwise 0
 * @param columns the number of columns that the answer must have, or 0 where that is not known
 * @param state the handle that {@code FIT} or {@code LOAD} was answered with, or 0
 * @param units for {@code AGGREGATE}, the unit of each row of the input
 */
public record Task(
    Action action, Lineage lineage, String phase, String controllerId, String operator, Json header,
    int classes, int columns, long state, Payload payload, Rows train, Rows input, int[] units) {

    /** The native side numbers these in this order. */
    public enum Action {
        FIT, FIT_PREDICT, APPLY, INVERT, EXPLAIN, SAVE, LOAD, SPLIT, SCORE, AGGREGATE
    }

    /** Which task this is, with the seed for whatever is random in it. */
    public record Lineage(long taskId, long nodeId, long foldId, long seed) {
    }

    /** State as bytes. The backend names their format. */
    public record Payload(String backend, byte[] bytes) {
    }

    /**
     * The rows that a task fits on or applies to.
     *
     * @param partition {@code fold_train}, {@code fold_validation}, {@code full_train}, {@code predict} or {@code all}
     * @param firstRow the number of the first row, for an answer that lists its rows
     * @param pieces features that the host holds, whose columns come before those of {@code features}
     */
    public record Rows(
        String partition, int count, long firstRow, Matrix features, Matrix targets, double[] weights,
        List<Piece> pieces) {
    }

    /**
     * Row {@code rows[i]} of the handle is row {@code positions[i]} of the task. Parts go side by side.
     *
     * @param producer the controller that answered with the handle, or null for a view of the data provider
     */
    public record Piece(int part, long handle, String producer, int[] rows, int[] positions) {
    }

    /** The operator's parameters. */
    public Json params() {
        return header.get("params");
    }

    static Task unpack(Object packed) {
        Object[] parts = (Object[]) packed;
        long[] numbers = (long[]) parts[0];
        List<String> names = Native.strings(parts[1]);
        Payload payload = parts[3] instanceof Object[] both ? new Payload((String) both[0], (byte[]) both[1]) : null;
        return new Task(
            Action.values()[(int) numbers[0]], new Lineage(numbers[1], numbers[2], numbers[3], numbers[4]),
            names.get(0), names.get(1), names.get(2), Json.trusted((String) parts[2]), (int) numbers[6],
            (int) numbers[7], numbers[5], payload, rows(parts[4]), rows(parts[5]), (int[]) parts[6]);
    }

    private static Rows rows(Object packed) {
        if (!(packed instanceof Object[] parts)) {
            return null;
        }
        long[] numbers = (long[]) parts[1];
        return new Rows(
            (String) parts[0], (int) numbers[0], numbers[1], Matrix.unpack(parts[2]), Matrix.unpack(parts[3]),
            (double[]) parts[4], Arrays.stream((Object[]) parts[5]).map(Task::piece).toList());
    }

    private static Piece piece(Object packed) {
        Object[] parts = (Object[]) packed;
        long[] numbers = (long[]) parts[0];
        return new Piece((int) numbers[0], numbers[1], (String) parts[1], (int[]) parts[2], (int[]) parts[3]);
    }
}
