package org.outfold.conformance;

import java.io.Serial;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.outfold.Answer;
import org.outfold.ArtifactStore;
import org.outfold.Columns;
import org.outfold.Controller;
import org.outfold.DataProvider;
import org.outfold.Handle;
import org.outfold.Json;
import org.outfold.Matrix;
import org.outfold.OutfoldException;
import org.outfold.OutfoldRuntime;
import org.outfold.PredictionCache;
import org.outfold.Provider;
import org.outfold.Task;

/** The controller, the stores and the provider that the script's README describes. */
public final class Host implements ArtifactStore, PredictionCache {
    /** Fitted means, data and views, by id. */
    public final Map<Long, Object> held = new ConcurrentHashMap<>();
    private final Map<String, byte[]> shelf = new ConcurrentHashMap<>();
    private final AtomicLong lastId = new AtomicLong();

    static final class Broke extends RuntimeException {
        @Serial
        private static final long serialVersionUID = 1;

        Broke() {
            super("the host broke");
        }
    }

    static byte[] littleEndian(double... values) {
        ByteBuffer bytes = ByteBuffer.allocate(values.length * Double.BYTES).order(ByteOrder.LITTLE_ENDIAN);
        bytes.asDoubleBuffer().put(values);
        return bytes.array();
    }

    private static double sum(double[] values) {
        return Arrays.stream(values).reduce(0, Double::sum);
    }

    private long keep(Object item) {
        long id = lastId.incrementAndGet();
        held.put(id, item);
        return id;
    }

    @Override
    public Materialized materialize(Json artifact) {
        return new Bytes(shelf.get(artifact.get("uri").asText()));
    }

    @Override
    public void store(Json record, byte[] payload) {
        shelf.put(record.get("cache_id").asText(), payload);
    }

    @Override
    public Optional<byte[]> load(Json record) {
        return Optional.ofNullable(shelf.get(record.get("cache_id").asText()));
    }

    OutfoldRuntime runtime(Json step) {
        OutfoldRuntime.Builder builder = OutfoldRuntime.builder().controller(new Operators(step));
        for (String store : step.has("stores") ? step.get("stores").asTextList() : List.<String>of()) {
            switch (store) {
                case "artifacts" -> builder.artifactStore(this);
                case "predictions" -> builder.predictionCache(this);
                default -> throw new IllegalArgumentException("unknown store " + store);
            }
        }
        return builder.build();
    }

    private final class Operators implements Controller {
        private final Json step;

        Operators(Json step) {
            this.step = step;
        }

        @Override
        public List<Json> manifests() {
            return step.get("manifests").asList();
        }

        @Override
        public Answer invoke(Task task) {
            if (task.params().has("fault")) {
                boolean refuses = task.params().get("fault").asText().equals("refuse");
                throw refuses ? OutfoldException.refusal("the host declined") : new Broke();
            }
            return switch (task.action()) {
                case FIT, LOAD -> Answer.handle(keep(mean(task)));
                case APPLY, FIT_PREDICT -> predict(task);
                case SAVE -> save(littleEndian(mean(task)));
                case AGGREGATE -> largestOfEachUnit(task);
                default -> throw new IllegalStateException("the script never asks for " + task.action());
            };
        }

        @Override
        public void release(long handle) {
            held.remove(handle);
        }

        private double mean(Task task) {
            if (task.train() != null) {
                return sum(task.train().targets().values()) / task.train().count();
            }
            return task.state() != 0 ? (Double) held.get(task.state())
                : ByteBuffer.wrap(task.payload().bytes()).order(ByteOrder.LITTLE_ENDIAN).getDouble();
        }

        private Answer predict(Task task) {
            Matrix input = task.input().features();
            double mean = mean(task);
            double k = task.params().get("k").asDouble();
            double[] values = new double[input.rows()];
            Arrays.setAll(values, row -> mean + k * sum(input.row(row)));
            return Answer.values(Matrix.of(values.length, 1, values));
        }

        private Answer save(byte[] bytes) {
            if (!step.has("location")) {
                return Answer.payload("raw", bytes);
            }
            String uri = step.get("location").get("uri").asText();
            shelf.put(uri, bytes);
            return Answer.location("raw", uri, step.get("location").get("sha256").asText(), 0);
        }

        private Answer largestOfEachUnit(Task task) {
            Map<Long, Double> largest = new TreeMap<>();
            for (int row = 0; row < task.units().length; row++) {
                largest.merge((long) task.units()[row], task.input().features().get(row, 0), Math::max);
            }
            double[] values = largest.values().stream().mapToDouble(value -> value).toArray();
            long[] units = largest.keySet().stream().mapToLong(unit -> unit).toArray();
            return Answer.values(Matrix.of(values.length, 1, values), units);
        }
    }

    /** A provider that passes each call on to a built-in one. */
    public DataProvider relay(Provider provider) {
        return new DataProvider() {
            @Override
            public long materialize(Json request) {
                return keep(provider.materialize(request));
            }

            @Override
            public long makeView(long data, Json selector) {
                return keep(((Provider.Data) held.get(data)).view(selector));
            }

            @Override
            public Columns identity(long view) {
                return ((Provider.View) held.get(view)).identity();
            }

            @Override
            public Columns targets(long view, List<String> targetIds) {
                return ((Provider.View) held.get(view)).targets(targetIds);
            }

            @Override
            public Columns features(long view, Json selector) {
                return ((Provider.View) held.get(view)).features(selector);
            }

            @Override
            public void release(long id) {
                ((Handle) held.remove(id)).close();
            }
        };
    }
}
