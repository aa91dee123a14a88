package org.outfold;

import java.io.Serializable;
import java.util.List;

/** The same findings for programs and for people. The lines quote users' text as it is. */
public record Findings(Json document, List<String> lines) implements Serializable {
    static Findings unpack(String text) {
        Json both = Json.trusted(text);
        return new Findings(both.get("document"), both.get("lines").asTextList());
    }
}
