package scenarios;

import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Feature;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.FilterExpressionType;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.junit.jupiter.api.Test;

class SimpleConsumerScenarios extends Fixture {
    private static final Duration BRIEFLY = Duration.ofSeconds(1);

    @Test
    @Feature("pop")
    void aReceivedMessageIsHiddenFromItsGroupAndFromNoOther() throws Exception {
        String topic = cluster.topic("NORMAL");
        producer(topic).send(message(topic, "once").build());
        SimpleConsumer consumer = consumer(topic);
        receiveOne(consumer);
        assertEquals("once", body(receiveOne(consumer(topic))));
        assertEquals(List.of(), consumer.receive(1, HIDDEN));
    }

    @Test
    @Feature("retry")
    void onlyAnUnacknowledgedMessageComesBack() throws Exception {
        String topic = cluster.topic("NORMAL");
        Producer producer = producer(topic);
        producer.send(message(topic, "done").build());
        producer.send(message(topic, "dropped").setTag("kept").build());
        SimpleConsumer consumer = consumer(topic);
        List<MessageView> first = receive(consumer, 2);
        // The acknowledgement goes by the handle that the change returned.
        consumer.changeInvisibleDuration(first.get(0), HIDDEN);
        consumer.ack(first.get(0));
        consumer.changeInvisibleDuration(first.get(1), BRIEFLY);

        MessageView again = receiveOne(consumer);
        assertEquals(first.get(1).getMessageId(), again.getMessageId());
        assertEquals(topic, again.getTopic());
        assertEquals(Optional.of("kept"), again.getTag());
        assertEquals(2, again.getDeliveryAttempt());
        assertRefused(40013, () -> consumer.ack(first.get(1)));
        consumer.ack(again);
    }

    @Test
    @Feature("dead-letter")
    void aMessageThatIsNeverAcknowledgedBecomesADeadLetter() throws Exception {
        String topic = cluster.topic("NORMAL");
        String group = cluster.group(config -> config.setRetryMaxTimes(1));
        producer(topic).send(message(topic, "poison").build());
        SimpleConsumer consumer = consumer(topic, group, FilterExpression.SUB_ALL);
        for (int attempt = 1; attempt <= 2; attempt++) {
            MessageView got = receiveOne(consumer);
            assertEquals(attempt, got.getDeliveryAttempt());
            consumer.changeInvisibleDuration(got, BRIEFLY);
        }

        // It takes a receive to find that the attempts are used up.
        Await.until("a dead letter", () -> {
            assertEquals(List.of(), consumer.receive(1, HIDDEN));
            return cluster.admin.fetchAllTopicList().getTopicList().contains("%DLQ%" + group);
        });
        assertEquals("poison", body(receiveOne(consumer("%DLQ%" + group))));
    }

    @Test
    @Feature("tag-filter")
    void tagsSelectMessages() throws Exception {
        String topic = cluster.topic("NORMAL");
        Producer producer = producer(topic);
        // "Aa" and "BB" have the same hash code, which is all that RocketMQ's broker compares.
        for (String tag : List.of("Aa", "BB", "other", "last")) {
            producer.send(message(topic, tag).setTag(tag).build());
        }
        var consumer = consumer(topic, cluster.group(), new FilterExpression("Aa || last"));
        assertEquals(List.of("Aa", "last"), bodies(receive(consumer, 2)));
    }

    @Test
    @Feature("sql-filter")
    void sqlSelectsMessages() throws Exception {
        String topic = cluster.topic("NORMAL");
        Producer producer = producer(topic);
        for (String amount : List.of("5", "50", "7", "70")) {
            producer.send(message(topic, amount).addProperty("amount", amount).build());
        }
        var filter = new FilterExpression("amount > 10", FilterExpressionType.SQL92);
        var consumer = consumer(topic, cluster.group(), filter);
        assertEquals(List.of("50", "70"), bodies(receive(consumer, 2)));
    }

    @Test
    @Feature("order")
    void anUnacknowledgedFifoMessageHoldsUpItsQueue() throws Exception {
        String topic = cluster.topic("FIFO");
        Producer producer = producer(topic);
        producer.send(message(topic, "first").setMessageGroup("a").build());
        producer.send(message(topic, "second").setMessageGroup("b").build());
        SimpleConsumer consumer = consumer(topic, cluster.fifoGroup(), FilterExpression.SUB_ALL);

        MessageView first = receiveOne(consumer);
        assertEquals(Optional.of("a"), first.getMessageGroup());
        assertEquals(List.of(), consumer.receive(1, HIDDEN));
        consumer.ack(first);
        assertEquals("second", body(receiveOne(consumer)));
    }
}
