package minimq.spring;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;

/** Runs scenarios, a few at a time, and records their results. */
final class Scenarios {
    /** Starts every topic and group name, to keep this run apart on the shared cluster. */
    static final String RUN = "spring-" + UUID.randomUUID().toString().substring(24);
    /** Long enough for a client on RocketMQ to get round to its 30 and 20 second polls. */
    static final long DEADLINE_MS = 90_000;
    static final List<String> NUMBERS = IntStream.range(10, 26).mapToObj(String::valueOf).toList();

    interface Body {
        void run() throws Exception;
    }

    // They share a producer, which looks up routes one at a time. A send that waits three seconds
    // for its turn takes its topic for a new one, and picks a queue that does not exist.
    private final ExecutorService threads = Executors.newFixedThreadPool(4);
    private final List<Future<Boolean>> outcomes = new ArrayList<>();
    private final long started = System.nanoTime();
    private final String wanted;

    /** Runs only the scenarios whose names contain {@code wanted}. */
    Scenarios(String wanted) {
        this.wanted = wanted;
    }

    /** The scenarios of one client, by its name in the compatibility table. */
    final class Client {
        private final String client;

        Client(String client) {
            this.client = client;
        }

        void scenario(String feature, String name, Body body) {
            if (name.contains(wanted)) {
                outcomes.add(threads.submit(() -> attempt(feature, name, body)));
            }
        }

        /** A scenario that is not tried on RocketMQ; a comment at the call says why. */
        void minimqOnly(String feature, String name, Body body) {
            if (System.getenv("TEST_SERVER").equals("minimq")) {
                scenario(feature, name, body);
            } else {
                record(feature, name, "differs");
            }
        }

        private boolean attempt(String feature, String name, Body body) {
            try {
                body.run();
            } catch (Exception | AssertionError failure) {
                failure.printStackTrace();
                record(feature, name, "fail");
                return false;
            }
            record(feature, name, "pass");
            return true;
        }

        private void record(String feature, String name, String result) {
            System.out.printf("%-7s %5.1fs  %s: %s%n", result, (System.nanoTime() - started) / 1e9, client, name);
            try {
                Files.writeString(Path.of(System.getenv("TEST_RESULTS")),
                        String.join("\t", client, feature, name, result) + "\n",
                        StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }

    boolean allPass() throws InterruptedException, ExecutionException {
        boolean passed = true;
        for (Future<Boolean> outcome : outcomes) {
            passed &= outcome.get();
        }
        return passed;
    }

    /** The full name of a topic or group, which annotations spell "${run}-name". */
    static String name(String name) {
        return RUN + "-" + name;
    }

    static <T> void expect(T actual, T expected) {
        if (!Objects.equals(actual, expected)) {
            throw new AssertionError(String.format("expected %.500s, got %.500s", expected, actual));
        }
    }
}
