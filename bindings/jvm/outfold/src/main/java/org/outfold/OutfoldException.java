package org.outfold;

import java.io.Serial;
import java.io.Serializable;

/** A failure that the library describes. */
public final class OutfoldException extends RuntimeException {
    @Serial
    private static final long serialVersionUID = 1;

    private final Status status;
    private final Descriptor descriptor;

    /** Who is at fault. */
    public enum Status {
        /** The calling program: a wrong length, for example. */
        INVALID_ARGUMENT,
        /** The data, pipeline, document or model file. */
        REFUSED,
        /** Neither: a full disk or a cancelled run, for example. */
        FAILED,
        /** outfold itself. */
        PANIC
    }

    /** What went wrong, where, and what to do about it. */
    public record Descriptor(
        String category, String code, String severity, String message, String remediationHint, Json context)
        implements Serializable {
    }

    /** For code that stands on this library, and describes its own failures alike. */
    public OutfoldException(Status status, Descriptor descriptor) {
        super(descriptor.message() + "\n" + descriptor.remediationHint());
        this.status = status;
        this.descriptor = descriptor;
    }

    /** For a controller to throw. It fails only the candidates that need the task, and the search goes on. */
    public static OutfoldException refusal(String message) {
        return own(Status.REFUSED, "data", "host_refused", message, "Check its parameters and its input.");
    }

    static OutfoldException argument(String message) {
        return own(Status.INVALID_ARGUMENT, "validation", "invalid_argument", message, "Correct the argument.");
    }

    private static OutfoldException own(Status status, String category, String code, String message, String hint) {
        return new OutfoldException(status, new Descriptor(category, code, "error", message, hint, Json.trusted("{}")));
    }

    static OutfoldException of(Json described) {
        Status status = switch (described.get("status").asText()) {
            case "InvalidArgument" -> Status.INVALID_ARGUMENT;
            case "Refused" -> Status.REFUSED;
            case "Panic" -> Status.PANIC;
            default -> Status.FAILED;
        };
        Json fields = described.get("descriptor");
        return new OutfoldException(status, new Descriptor(
            fields.get("category").asText(), fields.get("code").asText(), fields.get("severity").asText(),
            fields.get("message").asText(), fields.get("remediation_hint").asText(), fields.get("context")));
    }

    public Status status() {
        return status;
    }

    public Descriptor descriptor() {
        return descriptor;
    }

    /** The name to branch on, such as {@code unknown_operator} or {@code cancelled}. */
    public String code() {
        return descriptor.code();
    }
}
