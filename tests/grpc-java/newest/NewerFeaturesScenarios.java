package scenarios;

import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Feature;
import java.util.List;
import java.util.Optional;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.junit.jupiter.api.Test;

/** What the 5.0 SDK cannot ask for. */
class NewerFeaturesScenarios extends Fixture {
    @Test
    @Feature("recall")
    void aRecalledMessageIsNeverDelivered() throws Exception {
        String topic = cluster.topic("DELAY");
        Producer producer = producer(topic);
        // Warms the connection up, so that the recall is not too late on a loaded machine.
        producer.send(message(topic, "past").setDeliveryTimestamp(1).build());
        long due = System.currentTimeMillis() + 10_000;
        var receipt = producer.send(message(topic, "recalled").setDeliveryTimestamp(due).build());
        var recalled = producer.recallMessage(topic, receipt.getRecallHandle());
        producer.send(message(topic, "kept").setDeliveryTimestamp(due + 1000).build());

        assertEquals(receipt.getMessageId(), recalled.getMessageId());
        assertEquals(List.of("past", "kept"), bodies(receive(consumer(topic), 2)));
    }

    @Test
    @Feature("priority")
    void theHighestPriorityComesFirst() throws Exception {
        String topic = cluster.topic("PRIORITY", 1, 4, config -> {});
        Producer producer = producer(topic);
        for (int priority : List.of(0, 9, 1)) {
            producer.send(message(topic, "p" + priority).setPriority(priority).build());
        }
        List<MessageView> received = receive(consumer(topic), 3);
        assertEquals(List.of("p9", "p1", "p0"), bodies(received));
        assertEquals(Optional.of(9), received.get(0).getPriority());
    }
}
