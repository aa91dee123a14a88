package org.outfold;

import java.lang.reflect.Array;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.Map;
import java.util.Spliterator;
import java.util.stream.Stream;

final class JsonWriter {
    private final StringBuilder text = new StringBuilder();

    private JsonWriter() {
    }

    static String write(Object value) {
        JsonWriter writer = new JsonWriter();
        writer.value(value, 0);
        return writer.text.toString();
    }

    private void value(Object value, int depth) {
        if (depth > JsonReader.MOST_DEPTH) {
            throw new IllegalArgumentException("the value contains itself, or has over " + (depth - 1) + " levels");
        } else if (value instanceof Number number && !Double.isFinite(number.doubleValue())) {
            throw new IllegalArgumentException("JSON has no " + number);
        } else if (value == null || value instanceof Json || value instanceof Boolean || value instanceof Number) {
            text.append(value);
        } else if (value instanceof CharSequence || value instanceof Path) {
            string(value.toString());
        } else if (value instanceof Map<?, ?> members) {
            object(members, depth + 1);
        } else if (value instanceof Collection<?> items) {
            array(items.toArray(), depth + 1);
        } else if (value.getClass().isArray()) {
            array(value, depth + 1);
        } else {
            throw new IllegalArgumentException("JSON has no form for a " + value.getClass().getName());
        }
    }

    private void object(Map<?, ?> members, int depth) {
        text.append('{');
        String separator = "";
        Stream<? extends Map.Entry<?, ?>> entries = members.entrySet().stream();
        if (!members.entrySet().spliterator().hasCharacteristics(Spliterator.ORDERED)) {
            // The order of Map.of changes from one process to the next, and that of candidates would follow it.
            entries = entries.sorted(Comparator.comparing(member -> String.valueOf(member.getKey())));
        }
        for (Map.Entry<?, ?> member : entries.toList()) {
            if (!(member.getKey() instanceof String key)) {
                throw new IllegalArgumentException("the key " + member.getKey() + " is not a string");
            }
            text.append(separator);
            string(key);
            text.append(':');
            value(member.getValue(), depth);
            separator = ",";
        }
        text.append('}');
    }

    private void array(Object items, int depth) {
        text.append('[');
        for (int at = 0; at < Array.getLength(items); at++) {
            text.append(at == 0 ? "" : ",");
            value(Array.get(items, at), depth);
        }
        text.append(']');
    }

    private void string(String string) {
        text.append('"');
        for (char next : string.toCharArray()) {
            if (next < ' ') {
                text.append("\\u").append(HexFormat.of().toHexDigits(next));
            } else if (next == '"' || next == '\\') {
                text.append('\\').append(next);
            } else {
                text.append(next);
            }
        }
        text.append('"');
    }
}
