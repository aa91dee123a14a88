package org.outfold.spark;

import java.util.Map;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.outfold.Json;
import org.outfold.OutfoldException;
import org.outfold.OutfoldException.Descriptor;
import org.outfold.OutfoldException.Status;

/** Failures in the library's own shape. */
final class Refusals {
    private static final Pattern ROW_NUMBER = Pattern.compile("the (?:table|matrix|array), row (\\d+)");

    private Refusals() {
    }

    static OutfoldException data(String code, String message, String hint, Map<String, ?> context) {
        return new OutfoldException(
            Status.REFUSED, new Descriptor("data", code, "error", message, hint, Json.of(context)));
    }

    static OutfoldException param(String message, String hint) {
        return new OutfoldException(Status.INVALID_ARGUMENT,
            new Descriptor("validation", "invalid_param", "error", message, hint, Json.of(Map.of())));
    }

    static OutfoldException reworded(OutfoldException failure, String message) {
        Descriptor old = failure.descriptor();
        OutfoldException reworded = new OutfoldException(failure.status(),
            new Descriptor(old.category(), old.code(), old.severity(), message, old.remediationHint(), old.context()));
        reworded.setStackTrace(failure.getStackTrace());
        return reworded;
    }

    /** The library counts the rows of a batch, which tells nothing of a DataFrame. */
    static <T> T namingRows(IntFunction<String> name, Supplier<T> work) {
        try {
            return work.get();
        } catch (OutfoldException failure) {
            throw reworded(failure, ROW_NUMBER.matcher(failure.descriptor().message())
                .replaceAll(found -> Matcher.quoteReplacement(name.apply(Integer.parseInt(found.group(1)) - 1))));
        }
    }

    /** Throws what a task threw, if that is ours, in place of Spark's report of the failed job. */
    static <T> T fromTasks(Supplier<T> job) {
        try {
            return job.get();
        } catch (Exception failure) {
            for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
                if (cause instanceof OutfoldException own) {
                    throw own;
                }
            }
            throw failure;
        }
    }
}
