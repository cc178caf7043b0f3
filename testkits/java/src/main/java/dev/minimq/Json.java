package dev.minimq;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.StringJoiner;

/** Just enough JSON for the API, so that the kit cannot clash with a project's own library. */
final class Json {
    private final String text;
    private int at;

    private Json(String text) {
        this.text = text;
    }

    static String write(Object value) {
        if (value == null || value instanceof Number || value instanceof Boolean) {
            return String.valueOf(value);
        } else if (value instanceof Fields) {
            return write(((Fields) value).values);
        } else if (value instanceof Duration) {
            return quote(((Duration) value).toMillis() + "ms");
        } else if (value instanceof Enum) {
            return quote(((Enum<?>) value).name().toLowerCase(Locale.ROOT));
        } else if (value instanceof byte[]) {
            return write(Collections.singletonMap("base64", Base64.getEncoder().encodeToString((byte[]) value)));
        } else if (value instanceof Collection) {
            StringJoiner items = new StringJoiner(",", "[", "]");
            ((Collection<?>) value).forEach(item -> items.add(write(item)));
            return items.toString();
        } else if (value instanceof Map) {
            StringJoiner members = new StringJoiner(",", "{", "}");
            ((Map<?, ?>) value).forEach((name, item) -> members.add(quote(name.toString()) + ":" + write(item)));
            return members.toString();
        }
        return quote(value.toString());
    }

    private static String quote(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char c : text.toCharArray()) {
            if (c < ' ' || c == '"' || c == '\\') {
                quoted.append(String.format("\\u%04x", (int) c));
            } else {
                quoted.append(c);
            }
        }
        return quoted.append('"').toString();
    }

    /** Gives maps, lists, strings, numbers, booleans and null. */
    static Object read(String text) {
        return new Json(text).value();
    }

    private Object value() {
        if (take("{")) {
            Map<Object, Object> members = new LinkedHashMap<>();
            for (; !take("}"); take(",")) {
                Object name = value();
                take(":");
                members.put(name, value());
            }
            return members;
        } else if (take("[")) {
            List<Object> items = new ArrayList<>();
            for (; !take("]"); take(",")) {
                items.add(value());
            }
            return items;
        } else if (take("\"")) {
            return restOfString();
        } else if (take("true")) {
            return true;
        } else if (take("false")) {
            return false;
        } else if (take("null")) {
            return null;
        }
        int start = at;
        while (at < text.length() && "+-.0123456789eE".indexOf(text.charAt(at)) >= 0) {
            at++;
        }
        return new BigDecimal(text.substring(start, at));
    }

    private String restOfString() {
        StringBuilder string = new StringBuilder();
        for (char c = text.charAt(at++); c != '"'; c = text.charAt(at++)) {
            if (c != '\\') {
                string.append(c);
            } else if (text.charAt(at) == 'u') {
                string.append((char) Integer.parseInt(text.substring(at + 1, at + 5), 16));
                at += 5;
            } else {
                string.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at++))));
            }
        }
        return string.toString();
    }

    private boolean take(String token) {
        while (at < text.length() && Character.isWhitespace(text.charAt(at))) {
            at++;
        }
        boolean found = text.startsWith(token, at);
        at += found ? token.length() : 0;
        return found;
    }
}
