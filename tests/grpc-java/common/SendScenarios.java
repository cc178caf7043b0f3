package scenarios;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Feature;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.SendReceipt;
import org.junit.jupiter.api.Test;

class SendScenarios extends Fixture {
    @Test
    @Feature("send")
    void aMessageArrivesWithEverythingThatItWasSentWith() throws Exception {
        String topic = cluster.topic("NORMAL");
        SendReceipt receipt = producer(topic).send(message(topic, "订单 42")
                .setTag("paid").setKeys("order-42", "user-7").addProperty("地区", "北").build());

        MessageView got = receiveOne(consumer(topic));
        assertEquals(receipt.getMessageId(), got.getMessageId());
        assertEquals(topic, got.getTopic());
        assertEquals("订单 42", body(got));
        assertEquals(Optional.of("paid"), got.getTag());
        assertEquals(Set.of("order-42", "user-7"), Set.copyOf(got.getKeys()));
        assertEquals(Map.of("地区", "北"), got.getProperties());
        assertEquals(1, got.getDeliveryAttempt());
    }

    @Test
    @Feature("send")
    void asynchronousSendsSpreadOverBothBrokers() throws Exception {
        String topic = cluster.topic("NORMAL", 2, 2, config -> {});
        Producer producer = producer(topic);
        numbers(40).stream()
                .map(number -> producer.sendAsync(message(topic, number).build()))
                .toList()
                .forEach(CompletableFuture::join);

        var seen = listen(topic, cluster.group(), message -> ConsumeResult.SUCCESS);
        assertEquals(Set.copyOf(numbers(40)), Set.copyOf(bodies(Await.take(seen, 40))));
        var queues = cluster.admin.examineTopicStats(topic).getOffsetTable();
        assertEquals(4, queues.size());
        queues.forEach((queue, offsets) -> assertTrue(offsets.getMaxOffset() > 0, "" + queue));
    }

    @Test
    @Feature("send")
    void theLargestBodyArrivesWhole() throws Exception {
        String topic = cluster.topic("NORMAL");
        byte[] body = new byte[4 << 20];
        new Random(1).nextBytes(body);
        producer(topic).send(message(topic, "replaced").setBody(body).build());
        assertEquals(ByteBuffer.wrap(body), receiveOne(consumer(topic)).getBody());
    }

    @Test
    @Feature("tls")
    void theTlsPortServesPlainTextToo() throws Exception {
        String topic = cluster.topic("NORMAL");
        producer(topic).send(message(topic, "over TLS").build());
        configuration.enableSsl(false);
        producer(topic).send(message(topic, "plain").build());
        assertEquals(List.of("over TLS", "plain"), bodies(receive(consumer(topic), 2)));
    }

    @Test
    @Feature("namespace")
    void aNamespaceIsAcceptedAndSeparatesNothing() throws Exception {
        String topic = cluster.topic("NORMAL");
        configuration.setNamespace("blue");
        producer(topic).send(message(topic, "from blue").build());
        configuration.setNamespace("green");
        assertEquals("from blue", body(receiveOne(consumer(topic))));
    }

    @Test
    @Feature("validation")
    void theRouteTellsTheSdkWhichTypeATopicTakes() throws Exception {
        String topic = cluster.topic("FIFO");
        Producer producer = producer(topic);
        Exception refusal = assertThrows(
                IllegalArgumentException.class, () -> producer.send(message(topic, "x").build()));
        assertTrue(refusal.getMessage().contains("FIFO"), refusal.getMessage());
    }

    @Test
    @Feature("delay")
    void aDelayedMessageWaitsForItsTime() throws Exception {
        String topic = cluster.topic("DELAY");
        Producer producer = producer(topic);
        var consumer = consumer(topic);
        long due = System.currentTimeMillis() + 3000;
        producer.send(message(topic, "next hour").setDeliveryTimestamp(due + 3_600_000).build());
        producer.send(message(topic, "soon").setDeliveryTimestamp(due).build());

        MessageView got = receiveOne(consumer);
        assertEquals("soon", body(got));
        assertEquals(Optional.of(due), got.getDeliveryTimestamp());
        // RocketMQ's timer wheel rounds down to a second.
        assertTrue(System.currentTimeMillis() >= due - 1000);
    }
}
