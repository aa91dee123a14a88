package org.outfold;

import java.nio.file.Path;

/** Chooses and loads models with the built-in operators. {@link OutfoldRuntime} does the same with more. */
public final class Outfold {
    private Outfold() {
    }

    /** Runs a search to its end on this thread. See {@link Run#await} for interruption. */
    public static Run run(Job job, Input... inputs) {
        return start(job, inputs).awaitOrClose();
    }

    /** Starts a search and returns at once. Drive it with {@link Run#await}. */
    public static Run start(Job job, Input... inputs) {
        return OutfoldRuntime.start(null, job, inputs);
    }

    /** What a job would run, as a {@code plan_overview}. With the option {@code shards}, it lists them. */
    public static Findings plan(Job job, Input... inputs) {
        return plan(job, "overview", inputs);
    }

    /** The views {@code text} and {@code dot} draw the graph. With null, the document is the whole plan. */
    public static Findings plan(Job job, String view, Input... inputs) {
        return OutfoldRuntime.plan(null, job, view, inputs);
    }

    /** The roles, axis, repeats, copies and gaps of data, under the roles of a job. */
    public static Findings inspect(Job job, Input... inputs) {
        Json roles = job.document().has("data") ? job.document().get("data") : Json.trusted("{}");
        try (Inputs tables = new Inputs(job.document())) {
            return Findings.unpack(Native.inspect(roles.toString(), tables.pack(job.withLabels(inputs))));
        }
    }

    /** Reads and checks a model file. No code from it runs. */
    public static Model load(Path path) {
        NativeLibrary.load();
        return new Model(Native.modelLoad(null, path.toFile().getPath()), false);
    }

    public static Model load(byte[] bytes) {
        NativeLibrary.load();
        return new Model(Native.modelOfBytes(null, bytes), false);
    }

    /** Runs a {@code replay_request}. PREDICT and EXPLAIN give the table {@code result}, and REFIT gives a model. */
    public static Run replay(Json request, Input... inputs) {
        return OutfoldRuntime.replay(null, request, inputs);
    }

    /** Writes a run's folder as RO-Crate, W3C PROV or OpenLineage, as an {@code export_request} asks. */
    public static Exported exportProvenance(Json request) {
        NativeLibrary.load();
        Json done = Json.trusted(Native.exportProvenance(request.toString()));
        return new Exported(
            Path.of(done.get("path").asText()), done.get("run_id").asText(), done.get("bundle_id").asText());
    }

    /** The file or folder that was written. {@code runId} is the same in every export of one run. */
    public record Exported(Path path, String runId, String bundleId) {
    }

    /** The release of the native library, such as {@code 0.1.0}. */
    public static String version() {
        NativeLibrary.load();
        return Json.trusted(Native.version()).get("version").asText();
    }

    public static int abiVersion() {
        NativeLibrary.load();
        return Json.trusted(Native.version()).get("abi").asInt();
    }

    /** The number of native objects that this class loader's library has not yet freed. */
    public static long liveHandles() {
        NativeLibrary.load();
        return Native.liveHandles();
    }
}
