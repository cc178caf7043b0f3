package measures;

import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;

/** Clients with their default settings, for one topic and group that nobody else uses. */
final class Clients {
    static final String NAMESRV = Objects.requireNonNull(System.getenv("NAMESRV_ADDR"), "NAMESRV_ADDR");
    private static final int GIVE_UP_SECONDS = 70;

    final String topic;
    final String group;
    private final BlockingQueue<Long> arrivals = new LinkedBlockingQueue<>();

    Clients() {
        this("measure-" + UUID.randomUUID());
    }

    Clients(String name) {
        topic = name;
        group = name;
    }

    /** Creates the topic, with one queue. */
    @SuppressWarnings("deprecation")
    Clients withTopic() throws Exception {
        DefaultMQProducer producer = producer();
        producer.createTopic("TBW102", topic, 1, Map.of());
        while (true) {
            try {
                producer.fetchPublishMessageQueues(topic);
                producer.shutdown();
                return this;
            } catch (MQClientException notRoutedYet) {
                Thread.sleep(10);
            }
        }
    }

    DefaultMQProducer producer() throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer(group);
        producer.setNamesrvAddr(NAMESRV);
        producer.start();
        return producer;
    }

    Message message() {
        return new Message(topic, new byte[1024]);
    }

    /** A consumer that is not started. It notes each arrival and then answers with `status`. */
    DefaultMQPushConsumer consumer(String tags, ConsumeConcurrentlyStatus status) throws Exception {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(group);
        consumer.setNamesrvAddr(NAMESRV);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(topic, tags);
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            arrivals.add(System.nanoTime());
            return status;
        });
        return consumer;
    }

    DefaultMQPushConsumer consumer() throws Exception {
        return consumer("*", ConsumeConcurrentlyStatus.CONSUME_SUCCESS);
    }

    DefaultMQPushConsumer orderlyConsumer() throws Exception {
        DefaultMQPushConsumer consumer = consumer();
        consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
            arrivals.add(System.nanoTime());
            return ConsumeOrderlyStatus.SUCCESS;
        });
        return consumer;
    }

    /** Milliseconds from `since`, a reading of System.nanoTime, to the next arrival or to giving up. */
    long millisToArrival(long since) throws InterruptedException {
        Long arrival = arrivals.poll(GIVE_UP_SECONDS, TimeUnit.SECONDS);
        return Math.max(0, (arrival == null ? System.nanoTime() : arrival) - since) / 1_000_000;
    }

    void awaitArrival() throws InterruptedException {
        Objects.requireNonNull(arrivals.poll(GIVE_UP_SECONDS, TimeUnit.SECONDS), "no message arrived");
    }
}
