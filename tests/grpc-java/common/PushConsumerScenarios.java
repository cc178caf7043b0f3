package scenarios;

import static org.apache.rocketmq.client.apis.consumer.ConsumeResult.FAILURE;
import static org.apache.rocketmq.client.apis.consumer.ConsumeResult.SUCCESS;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Feature;
import java.util.List;
import java.util.Optional;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.remoting.protocol.subscription.ExponentialRetryPolicy;
import org.apache.rocketmq.remoting.protocol.subscription.GroupRetryPolicyType;
import org.junit.jupiter.api.Test;

class PushConsumerScenarios extends Fixture {
    @Test
    @Feature("push")
    void aNewGroupGetsWaitingMessagesAndLaterOnes() throws Exception {
        String topic = cluster.topic("NORMAL");
        Producer producer = producer(topic);
        producer.send(message(topic, "waiting").build());
        var seen = listen(topic, Cluster.unique("undeclared"), message -> SUCCESS);
        assertEquals(List.of("waiting"), bodies(Await.take(seen, 1)));
        producer.send(message(topic, "later").build());
        assertEquals(List.of("later"), bodies(Await.take(seen, 1)));
    }

    @Test
    @Feature("retry")
    void aFailureIsRetriedWithTheExponentialPolicyOfItsGroup() throws Exception {
        String topic = cluster.topic("NORMAL");
        String group = cluster.group(config -> {
            var policy = config.getGroupRetryPolicy();
            policy.setType(GroupRetryPolicyType.EXPONENTIAL);
            policy.setExponentialRetryPolicy(new ExponentialRetryPolicy(500, 1000, 2));
        });
        producer(topic).send(message(topic, "flaky").build());
        var seen = listen(topic, group, got -> got.getDeliveryAttempt() < 3 ? FAILURE : SUCCESS);
        assertEquals(List.of(1, 2, 3), attempts(Await.take(seen, 3)));
    }

    @Test
    @Feature("dead-letter")
    void aMessageThatAlwaysFailsBecomesADeadLetter() throws Exception {
        String topic = cluster.topic("NORMAL");
        String group = cluster.group(config -> config.setRetryMaxTimes(1));
        var receipt = producer(topic).send(message(topic, "poison").setTag("bad").build());
        var seen = listen(topic, group, message -> FAILURE);

        cluster.awaitRoute("%DLQ%" + group, 1);
        MessageView letter = receiveOne(consumer("%DLQ%" + group));
        assertEquals(receipt.getMessageId(), letter.getMessageId());
        assertEquals(Optional.of("bad"), letter.getTag());
        assertEquals(List.of(1, 2), attempts(List.copyOf(seen)));
    }

    @Test
    @Feature("order")
    void eachMessageGroupKeepsItsOrderOverTwoBrokers() throws Exception {
        String topic = cluster.topic("FIFO", 2, 2, config -> {});
        Producer producer = producer(topic);
        List<String> orders = List.of("order-1", "order-2", "order-3", "order-4");
        for (String step : numbers(5)) {
            for (String order : orders) {
                producer.send(message(topic, step).setMessageGroup(order).build());
            }
        }
        var all = Await.take(listen(topic, cluster.fifoGroup(), message -> SUCCESS), 20);
        for (String order : orders) {
            var steps = all.stream().filter(got -> got.getMessageGroup().get().equals(order));
            assertEquals(numbers(5), bodies(steps.toList()), order);
        }
    }

    @Test
    @Feature("dead-letter")
    void aFifoConsumerRetriesInPlaceThenMovesOn() throws Exception {
        String topic = cluster.topic("FIFO");
        String group = cluster.group(config -> {
            config.setConsumeMessageOrderly(true);
            config.setRetryMaxTimes(1);
        });
        Producer producer = producer(topic);
        producer.send(message(topic, "poison").setMessageGroup("g").build());
        producer.send(message(topic, "next").setMessageGroup("g").build());
        var seen = listen(topic, group, got -> body(got).equals("poison") ? FAILURE : SUCCESS);

        assertEquals(List.of("poison", "poison", "next"), bodies(Await.take(seen, 3)));
        cluster.awaitRoute("%DLQ%" + group, 1);
        assertEquals("poison", body(receiveOne(consumer("%DLQ%" + group))));
    }

    private static List<Integer> attempts(List<MessageView> messages) {
        return messages.stream().map(MessageView::getDeliveryAttempt).toList();
    }
}
