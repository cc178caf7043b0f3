package measures;

import java.io.IOException;
import java.net.URI;
import java.net.URLConnection;
import java.nio.charset.StandardCharsets;

/** minimq's HTTP API, called as the Java kit calls it. A refusal throws. */
final class Api {
    /** Null on RocketMQ. */
    static final String URL = System.getenv("MINIMQ_URL");

    private Api() {}

    static void get(String path) throws IOException {
        finish(URI.create(URL + path).toURL().openConnection());
    }

    static void post(String path, String json) throws IOException {
        URLConnection request = URI.create(URL + path).toURL().openConnection();
        request.setDoOutput(true);
        request.setRequestProperty("Content-Type", "application/json");
        request.getOutputStream().write(json.getBytes(StandardCharsets.UTF_8));
        finish(request);
    }

    private static void finish(URLConnection request) throws IOException {
        try (var answer = request.getInputStream()) {
            answer.readAllBytes();
        }
    }
}
