package measures;

import java.util.function.Consumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;

/** Four tests such as an application has, with default delay levels. On minimq they skip time. */
final class ExampleSuite {
    private ExampleSuite() {}

    static long millis() throws Exception {
        long start = System.nanoTime();
        deliver("*", message -> {}, null);
        deliver("paid", message -> message.setTags("paid"), null);
        deliver("*", message -> message.setDelayTimeLevel(3), "{\"by\":\"10s\"}");
        deadLetter();
        return (System.nanoTime() - start) / 1_000_000;
    }

    private static void deliver(String tags, Consumer<Message> prepare, String skip) throws Exception {
        Clients clients = new Clients().withTopic();
        DefaultMQProducer producer = clients.producer();
        DefaultMQPushConsumer consumer = clients.consumer(tags, ConsumeConcurrentlyStatus.CONSUME_SUCCESS);
        consumer.start();
        Message message = clients.message();
        prepare.accept(message);
        producer.send(message);
        if (skip != null) {
            advanceClock(skip);
        }
        clients.awaitArrival();
        consumer.shutdown();
        producer.shutdown();
    }

    private static void deadLetter() throws Exception {
        Clients clients = new Clients().withTopic();
        DefaultMQProducer producer = clients.producer();
        DefaultMQPushConsumer consumer = clients.consumer("*", ConsumeConcurrentlyStatus.RECONSUME_LATER);
        consumer.setMaxReconsumeTimes(2);
        consumer.start();
        producer.send(clients.message());
        advanceClock("{\"until\":{\"for\":\"dead_lettered\",\"group\":\"" + clients.group + "\"}}");
        for (int attempt = 0; attempt < 3; attempt++) {
            clients.awaitArrival();
        }
        consumer.shutdown();
        producer.shutdown();
    }

    private static void advanceClock(String json) throws Exception {
        if (Api.URL != null) {
            Api.post("/api/clock/advance", json);
        }
    }
}
