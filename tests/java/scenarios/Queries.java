package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertBodiesInAnyOrder;
import static fixture.Checks.assertCode;
import static fixture.Checks.assertContains;
import static fixture.Checks.assertRow;
import static fixture.Checks.bytes;
import static fixture.Checks.eventually;
import static fixture.Wire.request;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import fixture.Codes;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.trace.AsyncTraceDispatcher;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

@Feature("query")
class Queries extends Scenario {
    @Test
    void byEachKeyOfAMessage() throws Exception {
        SendResult sent = send(elaborateMessage());
        send(message("other", "KEYS", "key-10"));
        for (String key : List.of("key-1", "键")) {
            eventually(() -> assertEquals(1, byKey(key, 0, Long.MAX_VALUE).size()));
            assertIntact(sent, byKey(key, 0, Long.MAX_VALUE).get(0));
        }
    }

    @Test
    void byKeyAcrossBrokersButNotAcrossTopics() throws Exception {
        createTopic(topic, 1, B);
        send(message("a", "KEYS", "k"));
        send(message("b", "KEYS", "k"));
        send(new Message(createTopic(unique("other"), 1, A), null, "k", bytes("other topic")));
        eventually(() -> assertBodiesInAnyOrder(byKey("k", 0, Long.MAX_VALUE), "a", "b"));
    }

    @Test
    void keysWithTheSameHashAreToldApart() throws Exception {
        send(message("Aa", "KEYS", "Aa"));
        send(message("BB", "KEYS", "BB"));
        eventually(() -> assertBodies(byKey("BB", 0, Long.MAX_VALUE), "BB"));
    }

    @Test
    void byKeyWithinATimeRange() throws Exception {
        send(message("m", "KEYS", "k"));
        long at = stored(1).get(0).getStoreTimestamp();
        eventually(() -> assertBodies(byKey("k", at - 2000, at + 2000), "m"));
        assertThrows(MQClientException.class, () -> byKey("k", at + 2000, Long.MAX_VALUE));
        assertThrows(MQClientException.class, () -> byKey("k", 0, at - 2000));
    }

    @Test
    void aLimitKeepsTheNewest() throws Exception {
        for (String body : List.of("a", "b", "c")) {
            send(message(body, "KEYS", "k"));
        }
        eventually(() -> assertBodiesInAnyOrder(
                admin.queryMessage(topic, "k", 2, 0, Long.MAX_VALUE).getMessageList(), "b", "c"));
    }

    @Test
    void byUniqueIdAndByOffsetId() throws Exception {
        SendResult sent = send(elaborateMessage());
        eventually(() -> assertIntact(sent, admin.viewMessage(topic, sent.getMsgId())));
        assertIntact(sent, admin.viewMessage(topic, sent.getOffsetMsgId()));
    }

    @Test
    void anOffsetWithoutAMessage() throws Exception {
        assertCode(Codes.SYSTEM_ERROR, ask(request(Codes.VIEW_MESSAGE, "topic", topic, "offset", 1L << 50)));
    }

    @Test
    void theMessageCommandsOfMqadmin() throws Exception {
        SendResult sent = send(message("正文", "KEYS", "k", "TAGS", "t"));
        eventually(() -> assertRow(mqadmin("queryMsgByKey -t %s -k k", topic), sent.getMsgId(), 0, 0));
        assertContains(mqadmin("queryMsgByUniqueKey -t %s -i %s", topic, sent.getMsgId()), topic, "[t]", "[k]");
        assertContains(mqadmin("queryMsgByOffset -t %s -b %s -i 0 -o 0", topic, A), sent.getOffsetMsgId());
    }

    @Test
    void mqadminSaysWhoHasConsumedAMessage() throws Exception {
        SendResult sent = send("m").get(0);
        Inbox inbox = consumer().start();
        inbox.await(1);
        commit(1);
        eventually(() -> assertContains(
                mqadmin("queryMsgByUniqueKey -t %s -i %s", topic, sent.getMsgId()), group, "trackType=CONSUMED"));
    }

    @Feature("trace")
    @Test
    void aTraceFromSendToConsumption() throws Exception {
        DefaultMQProducer producer = start(new DefaultMQProducer(unique("traced"), true, null));
        Inbox inbox = consumer(new DefaultMQPushConsumer(group, true, null)).start();
        // Traces go through hidden producers, which drop one if connecting takes a few seconds.
        for (var dispatcher : List.of(producer.getTraceDispatcher(), inbox.consumer.getTraceDispatcher())) {
            DefaultMQProducer hidden = ((AsyncTraceDispatcher) dispatcher).getTraceProducer();
            eventually(() -> hidden.send(new Message("RMQ_SYS_TRACE_TOPIC", bytes("warm-up"))));
        }
        SendResult sent = producer.send(message("m"));
        eventually(() -> {
            String trace = mqadmin("queryMsgTraceById -i %s", sent.getMsgId());
            assertRow(trace, "Pub", producer.getProducerGroup());
            assertRow(trace, "Sub", group);
        });
    }

    private List<MessageExt> byKey(String key, long from, long to) throws Exception {
        return admin.queryMessage(topic, key, 32, from, to).getMessageList();
    }
}
