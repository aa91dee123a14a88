package org.outfold;

import java.util.Map;

/** Imputation, one-hot encoding and series collation, as learned from some training rows. */
public final class Adapters extends Handle {
    private Adapters(long id) {
        super(id);
    }

    /** Fits an {@code adapter_plan} on the training rows of each source, by its id. */
    public static Adapters fit(Json plan, Map<String, Matrix> training) {
        NativeLibrary.load();
        return new Adapters(Native.adaptersFit(plan.toString(), pack(training)));
    }

    public static Adapters load(Json saved) {
        NativeLibrary.load();
        return new Adapters(Native.adaptersLoad(saved.toString()));
    }

    /** The adapted sources side by side. The labels give their {@code widths}. */
    public Tensor<double[]> apply(Map<String, Matrix> sources) {
        return Tensor.doubles(Native.adaptersApply(this, pack(sources)));
    }

    /** The {@code plan}, its portable {@code manifest}, and the {@code payloads} by URI. */
    public Json save() {
        return Json.trusted(Native.adaptersSave(this));
    }

    private static Object[] pack(Map<String, Matrix> sources) {
        return sources.entrySet().stream().map(named -> new Object[] {named.getKey(), named.getValue().pack()})
            .toArray();
    }
}
