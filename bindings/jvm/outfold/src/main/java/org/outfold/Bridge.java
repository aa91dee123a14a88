package org.outfold;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.BiFunction;

/** The one way from the native side into a host's object. No exception crosses it, except as a value. */
final class Bridge {
    private final BiFunction<String, Object[], Object> methods;

    private Bridge(Object host, BiFunction<String, Object[], Object> methods) {
        Objects.requireNonNull(host, "host");
        this.methods = methods;
    }

    /** The native side calls this. */
    Object[] call(String method, Object[] arguments) {
        try {
            return success(methods.apply(method, arguments));
        } catch (Throwable thrown) {
            if (method.equals("release")) {
                // There is no call left to fail.
                System.getLogger("org.outfold").log(System.Logger.Level.WARNING, "a release threw", thrown);
            }
            return failure(thrown);
        }
    }

    static Object[] success(Object result) {
        return new Object[] {result, null};
    }

    static Object[] failure(Throwable thrown) {
        String message = thrown.toString();
        String kind = "failed";
        if (thrown instanceof OutfoldException own) {
            message = own.descriptor().message();
            kind = own.status() == OutfoldException.Status.REFUSED ? "refused" : kind;
        }
        // Half of a surrogate pair would be refused, and hide the exception.
        String whole = new String(message.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8);
        return new Object[] {null, new Object[] {thrown, whole, kind}};
    }

    static Bridge to(Controller controller) {
        return new Bridge(controller, (method, arguments) -> {
            if (method.equals("release")) {
                controller.release(id(arguments));
                return null;
            }
            List<Answer> answers = controller.invokeBatch(Arrays.stream(arguments).map(Task::unpack).toList());
            List<Answer> given = answers.stream().filter(Objects::nonNull).toList();
            if (given.size() != arguments.length || answers.size() != arguments.length) {
                given.stream().map(answer -> answer.handle).filter(handle -> handle != 0).forEach(controller::release);
                throw OutfoldException.argument(
                    "a controller gave " + given.size() + " answers to " + arguments.length + " tasks");
            }
            return given.stream().map(Answer::pack).toArray();
        });
    }

    static Bridge to(DataProvider provider) {
        return new Bridge(provider, (method, arguments) -> switch (method) {
            case "materialize" -> new long[] {provider.materialize(json(arguments[0]))};
            case "makeView" -> new long[] {provider.makeView(id(arguments), json(arguments[1]))};
            case "identity" -> provider.identity(id(arguments)).pack();
            case "targets" -> provider.targets(id(arguments), Native.strings(arguments[1])).pack();
            case "features" -> provider.features(id(arguments), json(arguments[1])).pack();
            default -> {
                provider.release(id(arguments));
                yield null;
            }
        });
    }

    static Bridge to(ArtifactStore store) {
        return new Bridge(store, (method, arguments) -> {
            if (method.equals("release")) {
                store.release(id(arguments));
                return null;
            }
            ArtifactStore.Materialized found = store.materialize(json(arguments[0]));
            return found instanceof ArtifactStore.Loaded loaded ? new Object[] {null, new long[] {loaded.handle()}}
                : new Object[] {Objects.requireNonNull(((ArtifactStore.Bytes) found).bytes(), "bytes"), new long[1]};
        });
    }

    static Bridge to(PredictionCache cache) {
        return new Bridge(cache, (method, arguments) -> {
            if (method.equals("load")) {
                return cache.load(json(arguments[0])).orElse(null);
            }
            cache.store(json(arguments[0]), (byte[]) arguments[1]);
            return null;
        });
    }

    private static long id(Object[] arguments) {
        return ((long[]) arguments[0])[0];
    }

    private static Json json(Object text) {
        return Json.trusted((String) text);
    }
}
