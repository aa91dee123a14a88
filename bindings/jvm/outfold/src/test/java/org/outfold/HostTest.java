package org.outfold;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.outfold.conformance.Host;

class HostTest extends Lab {
    private static final Job MEANS = job("[{model: {class: Mean, params: {shift: {_or_: [5, 0, 1]}}}}]").build();

    /** Predicts the mean target plus {@code shift}, after a hook that may throw. */
    private static class Means implements Controller {
        final Map<Long, Double> states = new ConcurrentHashMap<>();
        final Set<Thread> threads = ConcurrentHashMap.newKeySet();
        private final AtomicLong last = new AtomicLong();
        private final Consumer<Task> hook;

        Means(Consumer<Task> hook) {
            this.hook = hook;
        }

        @Override
        public List<Json> manifests() {
            return List.of(Json.parse("""
                {"schema_version": 1, "controller_id": "means", "controller_version": "1", "max_tasks": 4,
                 "operator_kind": "regressor", "supported_phases": ["FIT_CV", "REFIT", "PREDICT"],
                 "capabilities": ["deterministic", "emits_predictions", "emits_artifacts"]}"""));
        }

        @Override
        public Answer invoke(Task task) {
            threads.add(Thread.currentThread());
            hook.accept(task);
            double mean = task.train() != null ? Arrays.stream(task.train().targets().values()).average().orElseThrow()
                : task.payload() != null ? ByteBuffer.wrap(task.payload().bytes()).getDouble()
                : states.get(task.state());
            return switch (task.action()) {
                case FIT, LOAD -> {
                    states.put(last.incrementAndGet(), mean);
                    yield Answer.handle(last.get());
                }
                case SAVE -> Answer.payload("raw", ByteBuffer.allocate(8).putDouble(mean).array());
                default -> {
                    double[] values = new double[task.input().count()];
                    Arrays.fill(values, mean + task.params().get("shift").asDouble());
                    yield Answer.values(Matrix.of(values.length, 1, values));
                }
            };
        }

        @Override
        public void release(long handle) {
            states.remove(handle);
        }
    }

    private static Run run(Controller controller) {
        try (OutfoldRuntime runtime = OutfoldRuntime.builder().controller(controller).build()) {
            return runtime.run(MEANS, X);
        }
    }

    @Test
    void aControllerRunsOnTheCallingThreadAndGetsItsHandlesBack() {
        Means means = new Means(task -> { });
        try (Run run = run(means); Model model = run.model()) {
            assertEquals(Arrays.stream(Y).average().orElseThrow(), model.predict(X.row(0))[0], 1e-12);
        }
        assertEquals(Set.of(Thread.currentThread()), means.threads);
        assertEquals(Map.of(), means.states);
    }

    @Test
    void aControllerIsAskedForALargeArrayOnTheCallingThreadToo() {
        Means means = new Means(task -> { });
        Matrix wide = Matrix.of(ROWS, 1000, new Random(0).doubles(ROWS * 1000).toArray());
        try (OutfoldRuntime runtime = OutfoldRuntime.builder().controller(means).build();
             Run run = runtime.run(MEANS, wide); Model model = run.model()) {
            assertEquals(600, model.predict(Matrix.of(600, 1000, new double[600_000]), 2).length);
        }
        assertEquals(Set.of(Thread.currentThread()), means.threads);
    }

    @Test
    void aControllerMayUseOneArrayForEachAnswerOfABatch() {
        Map<Integer, double[]> buffers = new ConcurrentHashMap<>();
        Means thrifty = new Means(task -> { }) {
            @Override
            public Answer invoke(Task task) {
                if (task.action() != Task.Action.FIT_PREDICT) {
                    return super.invoke(task);
                }
                double mean = Arrays.stream(task.train().targets().values()).average().orElseThrow();
                double[] values = buffers.computeIfAbsent(task.input().count(), double[]::new);
                Arrays.fill(values, mean + task.params().get("shift").asDouble());
                return Answer.values(Matrix.of(values.length, 1, values));
            }
        };
        try (Run expected = run(new Means(task -> { })); Run found = run(thrifty)) {
            assertEquals(expected.leaderboard(), found.leaderboard());
        }
        assertFalse(buffers.isEmpty());
    }

    @Test
    void whatAControllerThrowsComesBackAsItself() {
        RuntimeException exception = new IllegalStateException("half a pair: \uD83C");
        Error error = new StackOverflowError();
        for (Throwable thrown : List.of(exception, error)) {
            Means means = new Means(task -> {
                if (task.params().get("shift").asInt() == 1) {
                    if (thrown == error) {
                        throw error;
                    }
                    throw exception;
                }
            });
            assertSame(thrown, assertThrows(Throwable.class, () -> run(means)));
            assertEquals(Map.of(), means.states);
        }
    }

    @Test
    void whatAControllerThrowsInAPredictionComesBackAsItself() {
        RuntimeException thrown = new UnsupportedOperationException();
        Means means = new Means(task -> {
            if (task.phase().equals("PREDICT") && task.action() == Task.Action.APPLY) {
                throw thrown;
            }
        });
        try (Run run = run(means); Model model = run.model()) {
            assertSame(thrown, assertThrows(RuntimeException.class, () -> model.predict(X)));
        }
    }

    @Test
    void aRefusalFailsOnlyItsCandidate() {
        Means means = new Means(task -> {
            if (task.params().get("shift").asInt() == 0) {
                throw OutfoldException.refusal("no shift");
            }
        });
        try (Run run = run(means)) {
            assertTrue(run.summary().get("best").asText().contains("1"));
            assertTrue(run.leaderboard().row(2).toString().contains("no shift"));
        }
    }

    @Test
    void aBatchWithTooFewAnswersEndsTheRun() {
        Means means = new Means(task -> { }) {
            @Override
            public List<Answer> invokeBatch(List<Task> tasks) {
                return super.invokeBatch(tasks.subList(1, tasks.size()));
            }
        };
        assertEquals("invalid_argument", code(() -> run(means)));
        assertEquals(Map.of(), means.states);
    }

    @Test
    void aControllerThatHoldsFeaturesGetsPiecesOfTheProvidersViews() throws IOException {
        Json lab = Json.parse(Files.readString(Path.of("bindings/conformance/data/values.json"))).get("lab");
        Steps.DataPlan plan = Steps.planData(lab.get("request"));
        Json description = Json.of(Map.of("schema", lab.get("request").get("schema"), "envelope", plan.envelope()));
        Host host = new Host();
        Consumer<Task> check = task -> Stream.of(task.train(), task.input()).filter(Objects::nonNull).forEach(rows -> {
            Task.Piece piece = rows.pieces().get(0);
            assertNull(rows.features());
            assertNull(piece.producer());
            assertEquals(((Provider.View) host.held.get(piece.handle())).identity().rows(), piece.rows().length);
            assertEquals(rows.count(), rows.pieces().stream().mapToInt(each -> each.positions().length).sum());
        });
        Means means = new Means(check) {
            @Override
            public List<Json> manifests() {
                return List.of(super.manifests().get(0)
                    .with("capabilities", List.of("emits_predictions", "emits_artifacts", "holds_features")));
            }
        };
        Job job = Job.of(MEANS.document().with("data", Map.of()));
        try (Provider provider = Provider.builder(plan.envelope()).target(lab.get("targets").get(0)).build();
             Table table = Table.of(host.relay(provider), description);
             OutfoldRuntime runtime = OutfoldRuntime.builder().controller(means).build();
             Run run = runtime.run(job, table)) {
            assertEquals(3, run.leaderboard().rows());
        }
        assertEquals(Map.of(), host.held);
    }

    @Test
    void whatACacheThrowsComesBackAsItself() {
        RuntimeException thrown = new UncheckedIOException(new IOException("disk full"));
        PredictionCache cache = new PredictionCache() {
            @Override
            public void store(Json record, byte[] payload) {
                throw thrown;
            }

            @Override
            public Optional<byte[]> load(Json record) {
                return Optional.empty();
            }
        };
        Job stack = job(STACK).build();
        try (OutfoldRuntime runtime = OutfoldRuntime.builder().predictionCache(cache).build()) {
            assertSame(thrown, assertThrows(RuntimeException.class, () -> runtime.run(stack, X)));
        }
    }
}
