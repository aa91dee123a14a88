package org.outfold;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * The built-in operators together with a host's controllers and stores. Its methods are those of {@link Outfold}.
 *
 * <p>Runs and models keep what they need of it, so it may be closed before them.
 */
public final class OutfoldRuntime extends Handle {
    private OutfoldRuntime(long id) {
        super(id);
    }

    public static Builder builder() {
        return new Builder();
    }

    public Run run(Job job, Input... inputs) {
        return start(job, inputs).awaitOrClose();
    }

    public Run start(Job job, Input... inputs) {
        return start(this, job, inputs);
    }

    public Findings plan(Job job, Input... inputs) {
        return plan(job, "overview", inputs);
    }

    public Findings plan(Job job, String view, Input... inputs) {
        return plan(this, job, view, inputs);
    }

    public Model load(Path path) {
        return new Model(Native.modelLoad(this, path.toFile().getPath()), true);
    }

    public Model load(byte[] bytes) {
        return new Model(Native.modelOfBytes(this, bytes), true);
    }

    public Run replay(Json request, Input... inputs) {
        return replay(this, request, inputs);
    }

    // Below, a null runtime has the built-in operators alone.

    static Run start(OutfoldRuntime runtime, Job job, Input[] inputs) {
        try (Inputs tables = new Inputs(job.document())) {
            long id = Native.runStart(runtime, job.toString(), tables.pack(job.withLabels(inputs)));
            return new Run(id, runtime != null);
        }
    }

    static Findings plan(OutfoldRuntime runtime, Job job, String view, Input[] inputs) {
        try (Inputs tables = new Inputs(job.document())) {
            return Findings.unpack(Native.plan(runtime, job.toString(), tables.pack(job.withLabels(inputs)), view));
        }
    }

    static Run replay(OutfoldRuntime runtime, Json request, Input[] inputs) {
        try (Inputs tables = new Inputs(request)) {
            long id = Native.replayStart(runtime, request.toString(), tables.pack(inputs));
            return new Run(id, runtime != null).awaitOrClose();
        }
    }

    public static final class Builder {
        private final List<Controller> controllers = new ArrayList<>();
        private Bridge store;
        private Bridge cache;
        private Json options = Json.trusted("{}");

        private Builder() {
        }

        public Builder controller(Controller controller) {
            controllers.add(Objects.requireNonNull(controller, "controller"));
            return this;
        }

        public Builder artifactStore(ArtifactStore artifacts) {
            store = Bridge.to(artifacts);
            return this;
        }

        public Builder predictionCache(PredictionCache predictions) {
            cache = Bridge.to(predictions);
            return this;
        }

        /** For example, {@code adapters} lists process adapters. */
        public Builder option(String key, Object value) {
            options = options.with(key, value);
            return this;
        }

        public OutfoldRuntime build() {
            NativeLibrary.load();
            Object[] packed = controllers.stream()
                .map(controller -> new Object[] {Bridge.to(controller), Native.texts(controller.manifests())})
                .toArray();
            return new OutfoldRuntime(Native.runtimeNew(packed, store, cache, options.toString()));
        }
    }
}
