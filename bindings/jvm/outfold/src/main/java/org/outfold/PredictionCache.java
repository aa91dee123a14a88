package org.outfold;

import java.util.Optional;

/** Keeps the out-of-fold predictions that a stack is refitted on, under the {@code cache_id} of a record. */
public interface PredictionCache {
    void store(Json record, byte[] payload);

    Optional<byte[]> load(Json record);
}
