package org.outfold.conformance;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.outfold.Handle;
import org.outfold.Json;
import org.outfold.Outfold;
import org.outfold.OutfoldException;

/** Runs the conformance script through the public API: {@code Main FOLDER EXCHANGE}. */
public final class Main {
    private Main() {
    }

    public static void main(String[] arguments) throws IOException {
        Path folder = Path.of(arguments[0]);
        Json values = Json.parse(Files.readString(folder.resolve("data/values.json")));
        boolean passed = true;
        for (Json written : Json.parse(Files.readString(folder.resolve("script.json"))).asList()) {
            String fault = runCase(written, new Session(values, folder.resolve("data"), Path.of(arguments[1])));
            String name = written.get("name").asText();
            System.out.println(fault == null ? "ok      " + name : "FAILED  " + name + ": " + fault);
            passed &= fault == null;
        }
        System.exit(passed ? 0 : 1);
    }

    /** Gives what went wrong, or null. */
    private static String runCase(Json written, Session session) throws IOException {
        String fault = null;
        List<Json> steps = written.get("steps").asList();
        for (int at = 0; at < steps.size() && fault == null; at++) {
            try {
                runStep(session, steps.get(at));
            } catch (IOException | RuntimeException thrown) {
                fault = "step " + (at + 1) + ": " + thrown;
            }
        }
        session.closeAll();
        boolean fails = written.has("fails") && written.get("fails").asBoolean();
        if (!Set.of("name", "fails", "steps").containsAll(written.asMap().keySet())) {
            return "the case has an unknown key";
        } else if (fails == (fault == null)) {
            return fails ? "no step failed" : fault;
        }
        long live = Outfold.liveHandles();
        int held = session.host.held.size();
        return live + held == 0 ? null : live + " handles are still live, and the host holds " + held;
    }

    private static void runStep(Session session, Json written) throws IOException {
        Json step = Json.of(resolve(written.value(), session.values));
        double tolerance = step.has("tolerance") ? step.get("tolerance").asDouble() : 0;
        Session.checkKeys(step);
        Object output;
        try {
            output = session.perform(step);
        } catch (OutfoldException | Host.Broke thrown) {
            if (!step.has("error") || !isExpected(thrown, step.get("error").value())) {
                throw thrown;
            }
            return;
        }
        if (output instanceof Handle handle) {
            session.objects.add(handle);
        }
        if (step.has("error")) {
            throw new IllegalStateException("it succeeded, and should have failed with " + step.get("error"));
        }
        Object result = output instanceof Handle ? output : Json.of(output).value();
        if (step.asMap().containsKey("expect")) {
            compare(result, step.get("expect").value(), tolerance, "result");
        }
        if (step.has("as")) {
            (output instanceof Handle ? session.named : session.values).put(step.get("as").asText(), result);
        }
    }

    private static Object resolve(Object value, Map<String, Object> named) {
        if (value instanceof String text && text.startsWith("$")) {
            Object found = named;
            for (String key : text.substring(1).split("/")) {
                if (!(found instanceof Map<?, ?> members && members.containsKey(key))) {
                    throw new IllegalArgumentException("there is no value " + text);
                }
                found = members.get(key);
            }
            return found;
        } else if (value instanceof Map<?, ?> members) {
            Map<Object, Object> resolved = new LinkedHashMap<>();
            members.forEach((key, member) -> resolved.put(key, resolve(member, named)));
            return resolved;
        }
        return value instanceof List<?> items ? items.stream().map(item -> resolve(item, named)).toList() : value;
    }

    private static boolean isExpected(RuntimeException thrown, Object expected) {
        if (!(thrown instanceof OutfoldException error)) {
            return expected.equals("host");
        } else if (expected instanceof String) {
            return expected.equals("closed") && error.code().equals("closed");
        }
        OutfoldException.Descriptor found = error.descriptor();
        compare(Map.of("category", found.category(), "code", found.code(), "severity", found.severity(),
            "message", found.message(), "remediation_hint", found.remediationHint(),
            "context", found.context().value()), expected, 0, "error");
        return !found.message().isEmpty() && !found.remediationHint().isEmpty();
    }

    private static void compare(Object found, Object expected, double tolerance, String place) {
        if (found instanceof Map<?, ?> members && expected instanceof Map<?, ?> wanted) {
            wanted.forEach((key, member) -> {
                if (!members.containsKey(key)) {
                    throw new IllegalStateException(place + "/" + key + " is missing");
                }
                compare(members.get(key), member, tolerance, place + "/" + key);
            });
        } else if (found instanceof List<?> items && expected instanceof List<?> wanted
            && items.size() == wanted.size()) {
            for (int at = 0; at < items.size(); at++) {
                compare(items.get(at), wanted.get(at), tolerance, place + "/" + at);
            }
        } else if (found instanceof Number number && expected instanceof Number wanted
            ? Math.abs(number.doubleValue() - wanted.doubleValue()) > tolerance : !Objects.equals(found, expected)) {
            throw new IllegalStateException(place + " is " + found + ", not " + expected);
        }
    }
}
