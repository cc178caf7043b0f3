package scenarios;

import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.producer.Producer;

/** Times a first message from its send to a push consumer that is already waiting. */
final class Measure extends Fixture {
    /** The SDK asks for its assignment a second after it starts, and only then polls. */
    private static final long SETTLE_MILLIS = 3000;

    public static void main(String[] arguments) {
        try {
            long millis = new Measure().waitingConsumer();
            System.out.printf("%s\twaiting consumer\t%d\tms%n", arguments[0], millis);
            System.exit(0);
        } catch (Exception | AssertionError failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private long waitingConsumer() throws Exception {
        String topic = cluster.topic("NORMAL");
        Producer producer = producer(topic);
        var seen = listen(topic, cluster.group(), message -> ConsumeResult.SUCCESS);
        Thread.sleep(SETTLE_MILLIS);
        long start = System.nanoTime();
        producer.send(message(topic, "first").build());
        Await.take(seen, 1);
        return (System.nanoTime() - start) / 1_000_000;
    }
}
