package org.outfold;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads JSON as RFC 8259 defines it. The JDK has no reader, and the jar has no dependencies. */
final class JsonReader {
    static final int MOST_DEPTH = 128;
    private static final Pattern NUMBER = Pattern.compile("-?(?:0|[1-9][0-9]*+)(\\.[0-9]++)?([eE][+-]?[0-9]++)?");
    private static final int MOST_INTEGER_LENGTH = 20;

    private final String text;
    private final Matcher number;
    private int at;

    private JsonReader(String text) {
        this.text = text;
        number = NUMBER.matcher(text);
    }

    static Object read(String text) {
        JsonReader reader = new JsonReader(text);
        Object value = reader.value(0);
        reader.skipSpace();
        if (reader.at < text.length()) {
            throw reader.expected("the end");
        }
        return value;
    }

    private Object value(int depth) {
        if (depth > MOST_DEPTH) {
            throw expected("at most " + MOST_DEPTH + " levels");
        } else if (take("\"")) {
            return string();
        } else if (take("{")) {
            return object(depth + 1);
        } else if (take("[")) {
            return array(depth + 1);
        } else if (take("true")) {
            return true;
        } else if (take("false")) {
            return false;
        }
        return take("null") ? null : number();
    }

    private Map<String, Object> object(int depth) {
        Map<String, Object> members = new LinkedHashMap<>();
        if (!take("}")) {
            do {
                require("\"");
                String key = string();
                if (members.containsKey(key)) {
                    throw expected("the key `" + key + "` only once");
                }
                require(":");
                members.put(key, value(depth));
            } while (take(","));
            require("}");
        }
        return Collections.unmodifiableMap(members);
    }

    private List<Object> array(int depth) {
        List<Object> items = new ArrayList<>();
        if (!take("]")) {
            do {
                items.add(value(depth));
            } while (take(","));
            require("]");
        }
        return Collections.unmodifiableList(items);
    }

    private Object number() {
        if (!number.region(at, text.length()).lookingAt()) {
            throw expected("a value");
        }
        String digits = number.group();
        at = number.end();
        if (number.start(1) >= 0 || number.start(2) >= 0 || digits.length() > MOST_INTEGER_LENGTH) {
            return Double.valueOf(digits);
        }
        BigInteger whole = new BigInteger(digits);
        return whole.bitLength() < Long.SIZE ? (Object) whole.longValue() : whole;
    }

    private String string() {
        StringBuilder string = new StringBuilder();
        for (char next = next(); next != '"'; next = next()) {
            string.append(next == '\\' ? escaped() : next);
        }
        return string.toString();
    }

    private char escaped() {
        char letter = next();
        int known = "\"\\/bfnrt".indexOf(letter);
        if (known >= 0) {
            return "\"\\/\b\f\n\r\t".charAt(known);
        }
        if (letter != 'u' || text.substring(at, Math.min(at + 4, text.length())).chars()
                .filter(HexFormat::isHexDigit).count() < 4) {
            throw expected("an escape");
        }
        at += 4;
        return (char) HexFormat.fromHexDigits(text, at - 4, at);
    }

    private char next() {
        if (at == text.length() || text.charAt(at) < ' ') {
            throw expected("a closing quote");
        }
        return text.charAt(at++);
    }

    private void skipSpace() {
        while (at < text.length() && " \t\r\n".indexOf(text.charAt(at)) >= 0) {
            at++;
        }
    }

    private boolean take(String token) {
        skipSpace();
        boolean found = text.startsWith(token, at);
        at += found ? token.length() : 0;
        return found;
    }

    private void require(String token) {
        if (!take(token)) {
            throw expected(token);
        }
    }

    private IllegalArgumentException expected(String what) {
        return new IllegalArgumentException("invalid JSON: expected " + what + " at character " + (at + 1));
    }
}
