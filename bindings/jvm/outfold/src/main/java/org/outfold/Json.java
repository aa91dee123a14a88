package org.outfold;

import java.io.Serial;
import java.io.Serializable;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** An immutable JSON value. Options go to the library in this form, and documents come back in it. */
public final class Json implements Serializable {
    public static final Json NULL = trusted("null");
    @Serial
    private static final long serialVersionUID = 1;
    private static final Object UNREAD = new Object();

    // Each form is made from the other when it is first needed.
    private transient volatile String text;
    private transient volatile Object value;

    private Json(String text, Object value) {
        this.text = text;
        this.value = value;
    }

    /** Reads JSON text, and throws {@link IllegalArgumentException} with the place of any fault. */
    public static Json parse(String text) {
        return new Json(null, JsonReader.read(text));
    }

    /**
     * Copies maps, collections, arrays, strings, paths, numbers, booleans, nulls and other {@code Json}. A map that has
     * no order of its own, such as {@code Map.of} gives, is sorted by key.
     */
    public static Json of(Object value) {
        return value instanceof Json json ? json : trusted(JsonWriter.write(value));
    }

    static Json trusted(String text) {
        return new Json(text, UNREAD);
    }

    static String textOrNull(Json json) {
        return json == null ? null : json.toString();
    }

    /** The value as unmodifiable maps and lists, strings, longs, big integers, doubles, booleans and nulls. */
    public Object value() {
        if (value == UNREAD) {
            value = JsonReader.read(text);
        }
        return value;
    }

    /** A member of this object, which must have it. */
    public Json get(String key) {
        Map<?, ?> members = as(Map.class, "an object");
        if (!members.containsKey(key)) {
            throw new IllegalArgumentException("no key `" + key + "` among " + members.keySet());
        }
        return new Json(null, members.get(key));
    }

    public Json get(int index) {
        return new Json(null, as(List.class, "an array").get(index));
    }

    /** Whether this is an object with such a member, and that member is not null. */
    public boolean has(String key) {
        return value() instanceof Map<?, ?> members && members.get(key) != null;
    }

    /** A copy of this object with one member set. See {@link #of} for the values that it takes. */
    public Json with(String key, Object member) {
        Map<String, Object> members = new LinkedHashMap<>(asMap());
        members.put(key, member);
        return of(members);
    }

    public boolean isNull() {
        return value() == null;
    }

    public String asText() {
        return as(String.class, "text");
    }

    public double asDouble() {
        return as(Number.class, "a number").doubleValue();
    }

    public long asLong() {
        return as(Long.class, "a whole number");
    }

    public int asInt() {
        return Math.toIntExact(asLong());
    }

    public boolean asBoolean() {
        return as(Boolean.class, "true or false");
    }

    public List<Json> asList() {
        List<?> items = as(List.class, "an array");
        return items.stream().map(item -> new Json(null, item)).toList();
    }

    public List<String> asTextList() {
        return asList().stream().map(Json::asText).toList();
    }

    /** The members of this object, in their order, as {@link #value} gives them. */
    @SuppressWarnings("unchecked")
    public Map<String, Object> asMap() {
        return as(Map.class, "an object");
    }

    private <T> T as(Class<T> type, String expected) {
        if (!type.isInstance(value())) {
            throw new IllegalStateException(String.format("expected %s, and found %.80s", expected, this));
        }
        return type.cast(value);
    }

    /** The JSON text. */
    @Override
    public String toString() {
        if (text == null) {
            text = JsonWriter.write(value);
        }
        return text;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Json json && Objects.equals(value(), json.value());
    }

    @Override
    public int hashCode() {
        return Objects.hashCode(value());
    }

    @Serial
    private Object writeReplace() {
        return new Saved(toString());
    }

    private record Saved(String text) implements Serializable {
        @Serial
        private Object readResolve() {
            return trusted(text);
        }
    }
}
