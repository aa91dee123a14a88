package org.outfold;

import java.util.List;

/** Runs a host's operators. Its methods are called on the thread that drives the run or asks for a prediction. */
public interface Controller {
    /** A {@code controller_manifest} document for each controller that it serves. */
    List<Json> manifests();

    /** {@link OutfoldException#refusal} fails the candidates that need this task. Anything else thrown ends the run. */
    Answer invoke(Task task);

    /** Answers up to a manifest's {@code max_tasks} at once, in order. */
    default List<Answer> invokeBatch(List<Task> tasks) {
        return tasks.stream().map(task -> {
            try {
                return invoke(task);
            } catch (Throwable thrown) {
                // The other answers must still arrive, or their handles would never be released.
                return Answer.failure(thrown);
            }
        }).toList();
    }

    /** Called once for each handle that an answer held, on any thread that closes its run or model. */
    default void release(long handle) {
    }
}
