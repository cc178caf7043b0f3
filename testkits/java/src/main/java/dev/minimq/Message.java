package dev.minimq;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Base64;
import java.util.List;
import java.util.Map;

/** A message in a broker. */
public final class Message {
    private final Map<?, ?> json;

    Message(Object json) {
        this.json = (Map<?, ?>) json;
    }

    /** The id that the producer gave. Retries and dead letters keep it. */
    public String id() {
        return field("id");
    }

    public String topic() {
        return field("topic");
    }

    /** Differs from {@link #topic} for retries and dead letters. */
    public String originalTopic() {
        return field("original_topic");
    }

    public byte[] body() {
        Object body = field("body");
        if (body instanceof String) {
            return ((String) body).getBytes(UTF_8);
        }
        return Base64.getDecoder().decode((String) ((Map<?, ?>) body).get("base64"));
    }

    /** The body, read as UTF-8. */
    public String text() {
        return new String(body(), UTF_8);
    }

    /** Null if it has none. */
    public String tag() {
        return field("tag");
    }

    public List<String> keys() {
        return field("keys");
    }

    public Map<String, String> properties() {
        return field("properties");
    }

    /** {@code queued}, {@code delayed}, {@code uncommitted} or {@code settled}. */
    public String state() {
        return field("state");
    }

    public int retries() {
        return this.<Number>field("retries").intValue();
    }

    public String broker() {
        return field("broker");
    }

    public int queue() {
        return this.<Number>field("queue").intValue();
    }

    @Override
    public String toString() {
        return Json.write(json);
    }

    @SuppressWarnings("unchecked")
    private <T> T field(String name) {
        return (T) json.get(name);
    }
}
