package org.outfold;

import java.util.Objects;

/** What a controller answers to one task. It copies its arrays, so the next task of a batch may use them again. */
public final class Answer {
    final long handle;
    private final Object[] values;
    private final long[] rows;
    private final Object[] payload;
    private final Object[] location;
    private final Throwable failure;

    private Answer(long handle, Object[] values, long[] rows, Object[] payload, Object[] location, Throwable failure) {
        this.handle = handle;
        this.values = values;
        this.rows = rows;
        this.payload = payload;
        this.location = location;
        this.failure = failure;
    }

    /** To {@code LOAD}: give the payload with each task. */
    public static Answer nothing() {
        return handle(0);
    }

    /** The host's id, never 0, of fitted state or of features that stay with it. */
    public static Answer handle(long handle) {
        return new Answer(handle, null, null, null, null, null);
    }

    /** A row for each row of the input, in its order. */
    public static Answer values(Matrix values) {
        return values(values, null);
    }

    /** {@code rows} has the number of each row of the values. */
    public static Answer values(Matrix values, long[] rows) {
        Object[] packed = {new int[] {values.rows(), values.columns()}, values.values().clone()};
        return new Answer(0, packed, rows == null ? null : rows.clone(), null, null, null);
    }

    /** State as bytes. The backend names their format, such as {@code json} or {@code raw}. */
    public static Answer payload(String backend, byte[] bytes) {
        return new Answer(0, null, null, new Object[] {backend, bytes.clone()}, null, null);
    }

    /** Where the host keeps saved state itself, with its SHA-256 in hex, and its size or 0. */
    public static Answer location(String backend, String uri, String sha256, long sizeBytes) {
        return new Answer(0, null, null, null, new Object[] {backend, uri, sha256, new long[] {sizeBytes}}, null);
    }

    /** Within a batch, stands for throwing from one task. */
    public static Answer failure(Throwable failure) {
        return new Answer(0, null, null, null, null, Objects.requireNonNull(failure, "failure"));
    }

    Object[] pack() {
        return failure != null ? Bridge.failure(failure)
            : Bridge.success(new Object[] {new long[] {handle}, values, rows, payload, location});
    }
}
