package measures;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;

/** Prints a line for each measure: client, measure, number and unit. */
public final class Measures {
    private static final int IN_FLIGHT = 128;

    private Measures() {}

    public static void main(String[] args) {
        try {
            if (List.of(args).contains("kit")) {
                UnderAKit.measure();
            } else {
                measure();
            }
            System.exit(0);
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private static void measure() throws Exception {
        // This also warms the JVM up for the rest.
        consumerAfterTheSend();
        print("sends", sendsPerSecond(), "per second");

        Map<String, Callable<Long>> waits = new LinkedHashMap<>();
        waits.put("ordered successor", Measures::orderedSuccessor);
        waits.put("consumer before its topic", () -> consumerBeforeTheSend(new Clients()));
        waits.put("consumer just before the send", () -> consumerBeforeTheSend(new Clients().withTopic()));
        waits.put("consumer after the send", Measures::consumerAfterTheSend);

        // Long waits overlap. Short ones, which would slow each other down, end before the next starts.
        Map<String, Future<Long>> results = new LinkedHashMap<>();
        var threads = Executors.newCachedThreadPool();
        for (var wait : waits.entrySet()) {
            Future<Long> result = threads.submit(wait.getValue());
            results.put(wait.getKey(), result);
            for (int i = 0; i < 400 && !result.isDone(); i++) {
                Thread.sleep(10);
            }
        }
        for (var result : results.entrySet()) {
            print(result.getKey(), result.getValue().get(), "ms");
        }
    }

    private static long consumerBeforeTheSend(Clients clients) throws Exception {
        DefaultMQProducer producer = clients.producer();
        clients.consumer().start();
        long start = System.nanoTime();
        producer.send(clients.message());
        return clients.millisToArrival(start);
    }

    static long consumerAfterTheSend() throws Exception {
        Clients clients = new Clients().withTopic();
        clients.producer().send(clients.message());
        clients.consumer().start();
        return clients.millisToArrival(System.nanoTime());
    }

    private static long orderedSuccessor() throws Exception {
        Clients clients = new Clients().withTopic();
        DefaultMQProducer producer = clients.producer();
        producer.send(clients.message());
        Process holder = new ProcessBuilder(
                        "java",
                        "-XX:TieredStopAtLevel=1",
                        "-Duser.home=" + System.getProperty("user.home"),
                        "-cp",
                        System.getProperty("java.class.path"),
                        LockHolder.class.getName(),
                        clients.topic)
                .start();
        Objects.requireNonNull(holder.inputReader().readLine(), "the lock holder did not consume");
        DefaultMQPushConsumer standby = clients.orderlyConsumer();
        standby.setInstanceName("b-standby");
        standby.start();
        // A standby has settled in by the time that it is needed.
        Thread.sleep(1500);

        long start = System.nanoTime();
        holder.destroyForcibly().waitFor();
        producer.send(clients.message());
        return clients.millisToArrival(start);
    }

    private static long sendsPerSecond() throws Exception {
        Clients clients = new Clients().withTopic();
        DefaultMQProducer producer = clients.producer();
        sendFor(3, producer, clients);
        long sent = sendFor(10, producer, clients);
        producer.shutdown();
        return sent / 10;
    }

    /** Returns how many sends were acknowledged in that time. */
    private static long sendFor(int seconds, DefaultMQProducer producer, Clients clients) throws Exception {
        Semaphore window = new Semaphore(IN_FLIGHT);
        AtomicInteger acknowledged = new AtomicInteger();
        SendCallback callback = new SendCallback() {
            @Override
            public void onSuccess(SendResult result) {
                acknowledged.incrementAndGet();
                window.release();
            }

            @Override
            public void onException(Throwable failure) {
                window.release();
            }
        };
        long end = System.nanoTime() + TimeUnit.SECONDS.toNanos(seconds);
        while (System.nanoTime() < end) {
            window.acquire();
            producer.send(clients.message(), callback);
        }
        long inTime = acknowledged.get();
        window.acquire(IN_FLIGHT);
        return inTime;
    }

    static void print(String measure, long number, String unit) {
        System.out.println(String.join("\t", "Java 5.5.0", measure, String.valueOf(number), unit));
    }
}
