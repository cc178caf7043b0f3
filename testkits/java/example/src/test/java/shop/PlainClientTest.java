package shop;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.minimq.Fault;
import dev.minimq.Minimq;
import dev.minimq.junit.MinimqTest;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Without Spring: one producer serves the class, and each test starts with an empty topic. */
@MinimqTest(topics = "orders", flags = {"--brokers", "2"})
class PlainClientTest {
    private static final DefaultMQProducer producer = new DefaultMQProducer("shop");

    @BeforeAll
    static void connect(Minimq minimq) throws Exception {
        producer.setNamesrvAddr(minimq.namesrvAddr());
        producer.setSendMsgTimeout(20_000);
        producer.start();
    }

    @AfterAll
    static void disconnect() {
        producer.shutdown();
    }

    @ParameterizedTest
    @ValueSource(strings = {"book", "lamp"})
    void anOrderKeepsItsTag(String tag, Minimq minimq) throws Exception {
        producer.send(new Message("orders", tag, "order 1".getBytes(UTF_8)));

        assertEquals(1, minimq.messages("orders").size());
        assertEquals(tag, minimq.messages("orders").get(0).tag());
    }

    @Test
    void ordersAvoidABrokerWhoseDiskIsFull(Minimq minimq) throws Exception {
        minimq.inject(new Fault(Fault.On.SEND, Fault.Kind.DISK_FULL).broker("broker-a"));

        for (int number = 0; number < 8; number++) {
            producer.send(new Message("orders", ("order " + number).getBytes(UTF_8)));
        }

        assertEquals(8, minimq.messages("orders").size());
        minimq.messages("orders").forEach(order -> assertEquals("broker-b", order.broker()));
    }
}
