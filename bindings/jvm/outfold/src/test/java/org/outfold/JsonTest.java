package org.outfold;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

class JsonTest {
    @Test
    void valuesKeepEveryDigitAndCharacter() {
        Json json =
            Json.parse(" {\"a\" : [18446744073709551615, -7, 1e-3, null, true], \"\\ud83c\\udf3e\": \"\\n\\/\"}");
        assertEquals(Arrays.asList(new BigInteger("18446744073709551615"), -7L, 0.001, null, true),
            json.get("a").value());
        assertEquals("\n/", json.get("\uD83C\uDF3E").asText());
        assertEquals(json, Json.parse(json.toString()));
        new Random(0).longs(1000).mapToDouble(Double::longBitsToDouble).filter(Double::isFinite)
            .forEach(number -> assertEquals(number, Json.of(new double[] {number}).get(0).asDouble()));
    }

    @Test
    void aMapKeepsItsOrderAndIsSortedIfItHasNone() {
        assertEquals("{\"a\":1,\"b\":2,\"q\":3,\"r\":4,\"zz\":5}",
            Json.of(Map.of("zz", 5, "q", 3, "a", 1, "r", 4, "b", 2)).toString());
        Json ordered = Json.parse("{\"b\": {\"z\": 1, \"y\": 1.0}}").with("a", 0);
        assertEquals("{\"b\":{\"z\":1,\"y\":1.0},\"a\":0}", ordered.toString());
    }

    @Test
    void malformedTextIsRefused() {
        for (String text : List.of("", "{", "[1,]", "01", "1.", "NaN", "\"\n\"", "\"\\x\"", "\"\\u12", "{a: 1}", "1 2",
            "{\"a\": 1, \"a\": 2}", "[".repeat(100_000))) {
            assertThrows(IllegalArgumentException.class, () -> Json.parse(text), text);
        }
    }

    @Test
    void valuesThatJsonLacksAreRefused() {
        List<Object> cycle = new ArrayList<>();
        cycle.add(cycle);
        for (Object value : List.of(Double.NaN, new Object(), Map.of(1, 2), cycle)) {
            assertThrows(IllegalArgumentException.class, () -> Json.of(value));
        }
    }
}
