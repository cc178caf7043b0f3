package measures;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;

/** What tests take with the client property that the Java kit sets. */
final class UnderAKit {
    private static final int ROUNDS = 600;

    private interface Test {
        void run() throws Exception;
    }

    private UnderAKit() {}

    static void measure() throws Exception {
        System.setProperty("rocketmq.client.rebalance.minInterval", "20");
        long[] firsts = new long[5];
        for (int round = 0; round < firsts.length; round++) {
            firsts[round] = Measures.consumerAfterTheSend();
        }
        Measures.print("first", median(firsts), "ms");
        Measures.print("suite", ExampleSuite.millis(), "ms");
        if (Api.URL != null) {
            wholeTests();
        }
    }

    /** The kinds of test take turns, so that all see the same JVM and the same machine. */
    private static void wholeTests() throws Exception {
        Clients clients = new Clients().withTopic();
        DefaultMQProducer producer = clients.producer();
        DefaultMQPushConsumer consumer = clients.consumer();
        consumer.start();
        Map<String, String> waits = new LinkedHashMap<>();
        waits.put("settled", "");
        waits.put("drained", ",\"group\":\"" + clients.group + "\"");
        waits.put("consumed", waits.get("drained") + ",\"topic\":\"" + clients.topic + "\"");
        Map<String, long[]> micros = new LinkedHashMap<>();
        for (int round = 0; round < ROUNDS; round++) {
            for (var wait : waits.entrySet()) {
                micros.computeIfAbsent(wait.getKey(), name -> new long[ROUNDS])[round] = time(() -> {
                    Api.post("/api/reset", "");
                    producer.send(clients.message());
                    Api.post("/api/wait", "{\"for\":\"" + wait.getKey() + "\"" + wait.getValue() + "}");
                    clients.awaitArrival();
                });
            }
            micros.computeIfAbsent("floor", name -> new long[ROUNDS])[round] = time(() -> {
                Api.get("/healthz");
                producer.send(clients.message());
                clients.awaitArrival();
                Api.get("/healthz");
            });
        }
        micros.forEach((name, all) -> Measures.print(name, median(Arrays.copyOfRange(all, ROUNDS / 2, ROUNDS)), "us"));
    }

    /** Each starts at rest. */
    private static long time(Test test) throws Exception {
        Thread.sleep(5);
        long start = System.nanoTime();
        test.run();
        return (System.nanoTime() - start) / 1000;
    }

    private static long median(long[] samples) {
        Arrays.sort(samples);
        return samples[samples.length / 2];
    }
}
