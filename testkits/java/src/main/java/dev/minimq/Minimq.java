package dev.minimq;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Collections.singletonMap;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UnsupportedEncodingException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.net.URLEncoder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

/** A running cluster and its controls. Each throws {@link MinimqException} when it fails. */
public final class Minimq implements AutoCloseable {
    private final String url;
    private final String token;
    private final Server server;
    private final Map<?, ?> status;

    private Minimq(String url, String token, Server server) {
        this.url = url;
        this.token = token;
        this.server = server;
        this.status = (Map<?, ?>) request("GET", "/api/status", null);
    }

    /** Starts a cluster in memory and on free ports. The flags are those of {@code minimq up}. */
    public static Minimq start(String... flags) {
        return start(Arrays.asList(flags), null);
    }

    /** Starts a cluster whose API needs this bearer token. Null means MINIMQ_TOKEN, if that is set. */
    public static Minimq start(List<String> flags, String token) {
        Server server = null;
        Minimq cluster = null;
        try {
            server = new Server(flags, token);
            Map<?, ?> ready = server.awaitReady();
            cluster = new Minimq((String) ready.get("http"), (String) ready.get("token"), server);
            return cluster;
        } catch (IOException e) {
            throw new MinimqException("start", "minimq did not start: " + e.getMessage(), e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new MinimqException("start", "interrupted while minimq started", e);
        } finally {
            if (server != null && cluster == null) {
                server.stop();
            }
        }
    }

    /** Attaches to a cluster that is running, such as that of {@code minimq run}. A null token means MINIMQ_TOKEN. */
    public static Minimq connect(String url, String token) {
        return new Minimq(url, token == null ? System.getenv("MINIMQ_TOKEN") : token, null);
    }

    /** Stops the cluster, if this object started it. */
    @Override
    public void close() {
        if (server != null) {
            server.stop();
        }
    }

    /** For Remoting clients. */
    public String namesrvAddr() {
        return (String) status.get("namesrv");
    }

    /** For the 5.x SDKs. */
    public String grpcAddr() {
        return (String) status.get("grpc");
    }

    /** The HTTP API. */
    public String url() {
        return url;
    }

    /** Creates topics, and adds them to the state that {@link #reset} returns to. */
    public void seed(Topic... topics) {
        request("POST", "/api/seed", singletonMap("topics", Arrays.asList(topics)));
    }

    /** Creates groups, and adds them to the state that {@link #reset} returns to. */
    public void seed(Group... groups) {
        request("POST", "/api/seed", singletonMap("groups", Arrays.asList(groups)));
    }

    /** Sends messages, now and after each {@link #reset}. */
    public void seed(NewMessage... messages) {
        request("POST", "/api/seed", singletonMap("messages", Arrays.asList(messages)));
    }

    /** Returns to the seeded state. Clients stay connected. */
    public void reset() {
        request("POST", "/api/reset", null);
    }

    public Message send(String topic, String body) {
        return send(new NewMessage(topic, body));
    }

    public Message send(NewMessage message) {
        return new Message(request("POST", "/api/messages", message));
    }

    /** Reads without consuming, oldest first. */
    public List<Message> messages(String topic) {
        return messages(new Search().topic(topic));
    }

    public List<Message> messages(Search search) {
        return read("/api/messages", search);
    }

    public List<Message> deadLetters(String group) {
        return read("/api/dead-letters", new Search().group(group));
    }

    /** Returns the messages that met the condition. A timeout reports the nearest misses. */
    public List<Message> await(Wait wait) {
        return messagesIn(request("POST", "/api/wait", wait), "messages");
    }

    /** Skips time: delays, retries and transaction checks fire in order. */
    public void advance(Duration by) {
        request("POST", "/api/clock/advance", singletonMap("by", by));
    }

    /** Like {@link #await}, but skips from deadline to deadline meanwhile. */
    public List<Message> advanceUntil(Wait wait) {
        return messagesIn(request("POST", "/api/clock/advance", singletonMap("until", wait)), "messages");
    }

    public void inject(Fault fault) {
        request("POST", "/api/faults", fault);
    }

    public void clearFaults() {
        request("DELETE", "/api/faults", null);
    }

    public void stopBroker(String name) {
        request("POST", "/api/brokers/" + encode(name) + "/stop", null);
    }

    public void startBroker(String name) {
        request("POST", "/api/brokers/" + encode(name) + "/start", null);
    }

    /** What has happened since the last reset. */
    public String report() {
        return (String) request("GET", "/api/report", null);
    }

    /** Adds the report to a test's failure, so that it shows wherever the stack trace does. */
    public void addReportTo(Throwable failure) {
        try {
            failure.addSuppressed(new Report(report()));
        } catch (MinimqException e) {
            failure.addSuppressed(e);
        }
    }

    /** Calls any route of the HTTP API. JSON is maps, lists, strings, numbers, booleans and null. */
    public Object request(String method, String path, Object body) {
        try {
            HttpURLConnection call = (HttpURLConnection) URI.create(url).resolve(path).toURL()
                    .openConnection(Proxy.NO_PROXY);
            call.setRequestMethod(method);
            if (token != null) {
                call.setRequestProperty("Authorization", "Bearer " + token);
            }
            if (body != null) {
                call.setRequestProperty("Content-Type", "application/json");
                call.setDoOutput(true);
                try (OutputStream out = call.getOutputStream()) {
                    out.write(Json.write(body).getBytes(UTF_8));
                }
            }
            return answer(call);
        } catch (IOException e) {
            throw new MinimqException("connection", "no answer from " + url + ": " + e, e);
        }
    }

    private static Object answer(HttpURLConnection call) throws IOException {
        boolean isJson = String.valueOf(call.getContentType()).contains("json");
        if (call.getResponseCode() >= 400 && isJson) {
            Map<?, ?> error = (Map<?, ?>) Json.read(text(call.getErrorStream()));
            throw new MinimqException((String) error.get("kind"), (String) error.get("error"), null);
        }
        String text = text(call.getInputStream());
        return isJson ? Json.read(text) : text;
    }

    private static String text(InputStream stream) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream in = stream) {
            byte[] buffer = new byte[8192];
            for (int count = in.read(buffer); count >= 0; count = in.read(buffer)) {
                bytes.write(buffer, 0, count);
            }
        }
        return new String(bytes.toByteArray(), UTF_8);
    }

    private List<Message> read(String path, Search search) {
        Map<String, Object> parameters = new LinkedHashMap<>(search.values);
        List<Message> messages = new ArrayList<>();
        do {
            StringJoiner query = new StringJoiner("&", path + "?", "");
            parameters.values().removeIf(value -> value == null);
            parameters.forEach((name, value) -> query.add(name + "=" + encode(value.toString())));
            Map<?, ?> page = (Map<?, ?>) request("GET", query.toString(), null);
            messages.addAll(messagesIn(page, "items"));
            parameters.put("cursor", page.get("next"));
        } while (parameters.get("cursor") != null);
        Collections.reverse(messages);
        return messages;
    }

    private static List<Message> messagesIn(Object json, String field) {
        List<Message> messages = new ArrayList<>();
        ((List<?>) ((Map<?, ?>) json).get(field)).forEach(item -> messages.add(new Message(item)));
        return messages;
    }

    private static String encode(String text) {
        try {
            return URLEncoder.encode(text, "UTF-8").replace("+", "%20");
        } catch (UnsupportedEncodingException e) {
            throw new AssertionError("every JVM has UTF-8", e);
        }
    }

    private static final class Report extends Exception {
        private static final long serialVersionUID = 1;

        Report(String text) {
            super(text, null, false, false);
        }
    }
}
