package org.outfold;

/** Finds the fitted state that a {@code host_only} controller keeps outside model files. */
public interface ArtifactStore {
    /** {@code artifact} is an {@code artifact_ref} document, and comes from an untrusted file. */
    Materialized materialize(Json artifact);

    /** Called once for each handle. */
    default void release(long handle) {
    }

    sealed interface Materialized {
    }

    /** The library checks their size and digest, and the controller loads them. */
    record Bytes(byte[] bytes) implements Materialized {
    }

    /** State that the store has checked and loaded, and that the controller's tasks will name. It is never 0. */
    record Loaded(long handle) implements Materialized {
    }
}
