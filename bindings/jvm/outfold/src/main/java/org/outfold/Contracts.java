package org.outfold;

import java.util.List;
import java.util.Optional;

/** Every contract's JSON Schema and validation, by name. */
public final class Contracts {
    /** {@code context} says in words what a document may be validated against. */
    public record Contract(String name, Optional<String> context) {
    }

    private Contracts() {
    }

    public static List<Contract> list() {
        NativeLibrary.load();
        return Json.trusted(Native.contractList()).asList().stream().map(contract -> new Contract(
            contract.get("name").asText(), Optional.ofNullable((String) contract.get("context").value()))).toList();
    }

    public static Json schema(String name) {
        NativeLibrary.load();
        return Json.trusted(Native.contractSchema(name));
    }

    /** Throws unless the document is valid. Gives its fingerprint, if its contract has one. */
    public static Optional<String> validate(String name, Json document) {
        return validate(name, document, null);
    }

    /** Also checks it against a context, such as a result against its task. */
    public static Optional<String> validate(String name, Json document, Json context) {
        NativeLibrary.load();
        return Optional.ofNullable(Native.contractValidate(name, document.toString(), Json.textOrNull(context)));
    }
}
