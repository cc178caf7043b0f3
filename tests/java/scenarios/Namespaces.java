package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.body;
import static fixture.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import fixture.Transactional;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

@Feature("namespace")
@SuppressWarnings("deprecation") // 5.x deprecates these namespaces, and still applies them.
class Namespaces extends Scenario {
    @Test
    void namespacesKeepTheSameNamesApart() throws Exception {
        for (String namespace : List.of("one", "two")) {
            createTopic(namespace + "%" + topic, 1, A);
            producerIn(namespace).send(message(namespace));
        }
        MessageExt got = consumerIn("two").start().await(1).get(0);
        assertEquals("two", body(got));
        assertEquals(topic, got.getTopic());
        assertBodies(stored("one%" + topic, 1), "one");
        assertNothingStored();
    }

    @Test
    void retriesAndDeadLettersStayInTheNamespace() throws Exception {
        createTopic("ns%" + topic, 1, A);
        producerIn("ns").send(message("m"));
        Inbox inbox = consumerIn("ns").retryLevel(1).failing(message -> true);
        MessageExt retried =
                inbox.with(c -> c.setMaxReconsumeTimes(1)).start().await(2).get(1);
        // While it sends a message back, the client puts the namespace on its topic again.
        eventually(() -> assertEquals(topic, retried.getTopic()));
        assertBodies(stored("%DLQ%ns%" + group, 1), "m");
    }

    @Test
    void aTransactionIsCheckedInItsNamespace() throws Exception {
        createTopic("ns%" + topic, 1, A);
        Transactional producer = new Transactional(group);
        producer.client.setNamespace("ns");
        start(producer.client);
        producer.send(message("m"), LocalTransactionState.UNKNOW);
        assertEquals("m", body(stored("ns%" + topic, 1).get(0)));
        assertEquals(topic, producer.checks.get(0).getTopic());
    }

    private DefaultMQProducer producerIn(String namespace) throws Exception {
        return start(new DefaultMQProducer(namespace, unique("producer")));
    }

    private Inbox consumerIn(String namespace) throws Exception {
        return consumer(new DefaultMQPushConsumer(namespace, group));
    }
}
