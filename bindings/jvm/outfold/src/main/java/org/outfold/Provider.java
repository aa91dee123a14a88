package org.outfold;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Features and targets in native memory. They stay until its last data and view are closed too. */
public final class Provider extends Handle {
    private Provider(long id) {
        super(id);
    }

    public static Builder builder(Json envelope) {
        return new Builder(envelope);
    }

    /** Each buffer's ids, shape and fingerprint. */
    public List<Json> manifests() {
        return Json.trusted(Native.providerManifests(this)).asList();
    }

    /** Checks a {@code materialization_request} against the envelope. */
    public Data materialize(Json request) {
        return new Data(Native.providerMaterialize(this, request.toString()));
    }

    /** The rows of the requested sources. Once it is closed, its views give errors. */
    public static final class Data extends Handle {
        private Data(long id) {
            super(id);
        }

        /** The buffers that cover these rows. */
        public List<Json> bindings() {
            return Json.trusted(Native.dataBindings(this)).asList();
        }

        /** Applies a {@code data_view} document. No features are copied. */
        public View view(Json selector) {
            return new View(Native.dataView(this, selector.toString()), this);
        }
    }

    /** Some rows and columns of {@link Data}. */
    public static final class View extends Handle {
        /** Keeps the garbage collector from closing it under this view. */
        private final Data data;

        private View(long id, Data data) {
            super(id);
            this.data = data;
        }

        public Data data() {
            return data;
        }

        /** A row for each observation. */
        public Columns identity() {
            return Columns.unpack(Native.viewIdentity(this));
        }

        /** A row for each sample, which must have this target. */
        public Columns target(String id) {
            return Columns.unpack(Native.viewTarget(this, id));
        }

        /** A row for each sample, with a gap where it lacks a target. */
        public Columns targets(List<String> ids) {
            return Columns.unpack(Native.viewTargets(this, ids.toArray(String[]::new)));
        }

        /** A row for each observation, of the feature set or the fusion that a {@code feature_selector} names. */
        public Columns features(Json selector) {
            return Columns.unpack(Native.viewFeatures(this, selector.toString()));
        }

        /** The same features as a tensor, under a {@code collation_policy}. */
        public Tensor<double[]> collate(Json selector, Json policy) {
            return Tensor.doubles(Native.viewCollate(this, selector.toString(), policy.toString()));
        }

        public Tensor<float[]> collateFloats(Json selector, Json policy) {
            return Tensor.floats(Native.viewCollateFloats(this, selector.toString(), policy.toString()));
        }
    }

    public static final class Builder {
        private final Json envelope;
        private final List<Json> targets = new ArrayList<>();
        private final List<Object[]> buffers = new ArrayList<>();

        private Builder(Json envelope) {
            this.envelope = envelope;
        }

        /** A {@code target_table}. */
        public Builder target(Json table) {
            targets.add(table);
            return this;
        }

        /** A {@code buffer_header} and its cells. Only a validity mask marks gaps. */
        public Builder buffer(Json header, Matrix cells) {
            buffers.add(new Object[] {header.toString(), cells.pack(), null});
            return this;
        }

        /** A {@code table_buffer} and its table. */
        public Builder buffer(Json header, Table table) {
            buffers.add(new Object[] {header.toString(), null, Objects.requireNonNull(table, "table")});
            return this;
        }

        public Provider build() {
            NativeLibrary.load();
            return new Provider(Native.providerNew(envelope.toString(), Native.texts(targets), buffers.toArray()));
        }
    }
}
