package dev.minimq;

import java.time.Duration;

/** A condition. What has happened since the last reset counts. */
public final class Wait extends Fields {
    private Wait(String condition, String subject, String name) {
        values.put("for", condition);
        values.put(subject, name);
    }

    public static Wait sent(String topic) {
        return new Wait("sent", "topic", topic);
    }

    public static Wait consumed(String group) {
        return new Wait("consumed", "group", group);
    }

    public static Wait deadLettered(String group) {
        return new Wait("dead_lettered", "group", group);
    }

    /** The group's members are online and reading every queue of their topics. */
    public static Wait ready(String group) {
        return new Wait("ready", "group", group);
    }

    /** The group has no lag, and no retry to come. */
    public static Wait drained(String group) {
        return new Wait("drained", "group", group);
    }

    public Wait topic(String topic) {
        values.put("topic", topic);
        return this;
    }

    public Wait id(String id) {
        values.put("id", id);
        return this;
    }

    public Wait key(String key) {
        values.put("key", key);
        return this;
    }

    public Wait tag(String tag) {
        values.put("tag", tag);
        return this;
    }

    /** Text that the body contains. */
    public Wait text(String text) {
        values.put("text", text);
        return this;
    }

    /** An SQL92 condition on the properties. */
    public Wait sql(String sql) {
        values.put("sql", sql);
        return this;
    }

    /** At least this many messages, or for {@code ready} members. */
    public Wait count(int count) {
        values.put("count", count);
        return this;
    }

    /** Ten seconds unless given, and a minute when advancing. */
    public Wait timeout(Duration timeout) {
        values.put("timeout", timeout);
        return this;
    }
}
