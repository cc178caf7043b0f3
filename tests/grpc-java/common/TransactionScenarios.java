package scenarios;

import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Feature;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.Transaction;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;
import org.junit.jupiter.api.Test;

class TransactionScenarios extends Fixture {
    @Test
    @Feature("transaction")
    void onlyACommittedMessageIsDelivered() throws Exception {
        String topic = cluster.topic("TRANSACTION", 2, 1, config -> {});
        Producer producer = producer(topic);
        for (String outcome : List.of("rolled back", "rolled back", "committed", "committed")) {
            Transaction transaction = producer.beginTransaction();
            producer.send(message(topic, outcome).build(), transaction);
            if (outcome.equals("committed")) {
                transaction.commit();
            } else {
                transaction.rollback();
            }
        }
        assertEquals(List.of("committed", "committed"), bodies(receive(consumer(topic), 2)));
    }

    @Test
    @Feature("transaction")
    void anOpenTransactionIsCheckedUntilItsProducerDecides() throws Exception {
        String topic = cluster.topic("TRANSACTION");
        BlockingQueue<MessageView> checks = new LinkedBlockingQueue<>();
        Producer producer = producer(topic, message -> {
            checks.add(message);
            return checks.size() < 2 ? TransactionResolution.UNKNOWN : TransactionResolution.COMMIT;
        });
        var half = message(topic, "undecided").addProperty("order", "42").build();
        var receipt = producer.send(half, producer.beginTransaction());

        assertEquals(receipt.getMessageId(), receiveOne(consumer(topic)).getMessageId());
        for (MessageView check : Await.take(checks, 2)) {
            assertEquals(receipt.getMessageId(), check.getMessageId());
            assertEquals(topic, check.getTopic());
            assertEquals("undecided", body(check));
            assertEquals("42", check.getProperties().get("order"));
        }
    }
}
