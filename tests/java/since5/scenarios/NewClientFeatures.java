package scenarios;

import static fixture.Checks.assertCode;
import static fixture.Checks.assertContains;
import static fixture.Checks.assertRow;
import static fixture.Checks.bodies;
import static fixture.Checks.body;
import static fixture.Checks.eventually;
import static fixture.Checks.nextMillisecond;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Codes;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.compression.CompressionType;
import org.junit.jupiter.api.Test;

/** Small things that the 4.9 client cannot do. */
@Feature("send")
class NewClientFeatures extends Scenario {
    @Feature("batch")
    @Test
    void autoBatch() throws Exception {
        DefaultMQProducer producer = newProducer();
        start(producer).setAutoBatch(true);
        producer.batchMaxDelayMs(200);
        List<FutureTask<SendResult>> sends = new ArrayList<>();
        for (String body : List.of("a", "b", "c")) {
            sends.add(new FutureTask<>(() -> producer.send(message(body))));
        }
        sends.forEach(send -> new Thread(send).start());
        for (int i = 0; i < sends.size(); i++) {
            assertEquals("abc".substring(i, i + 1), body(stored(3).get((int)
                    sends.get(i).get().getQueueOffset())));
        }
    }

    @Feature("compression")
    @Test
    void lz4AndZstdSurviveADelay() throws Exception {
        for (CompressionType type : List.of(CompressionType.LZ4, CompressionType.ZSTD)) {
            producer().setCompressType(type);
            send(elaborateMessage("DELAY", 1));
        }
        assertTrue(bodies(stored(2)).equals(Collections.nCopies(2, body(elaborateMessage()))));
    }

    @Feature("push")
    @Test
    void heartbeatsThatLeaveOutAnUnchangedSubscription() throws Exception {
        Inbox inbox = consumer()
                .with(consumer -> {
                    consumer.setUseHeartbeatV2(true);
                    consumer.setHeartbeatBrokerInterval(200);
                    consumer.subscribe(topic, "a");
                })
                .start();
        send(message("first", "TAGS", "a"));
        inbox.await(1);
        send(message("after many heartbeats", "TAGS", "a", "DELAY", 3));
        inbox.await(2);
        inbox.consumer.subscribe(topic, "b");
        eventually(() -> assertEquals(
                "b",
                admin.examineConsumerConnectionInfo(group)
                        .getSubscriptionTable()
                        .get(topic)
                        .getSubString()));
    }

    /** A 4.9 consumer takes half a minute to act on a reset, so this runs only here. */
    @Feature("offsets")
    @Test
    void anOnlineGroupIsReset() throws Exception {
        send("a", "b");
        Inbox inbox = consumer().start();
        inbox.await(2);
        mqadmin("resetOffsetByTime -g %s -t %s -s 1", group, topic);
        // RocketMQ tells the consumer when its held pull ends.
        send("c");
        eventually(() -> assertEquals(2, Collections.frequency(bodies(inbox.received()), "a")));
    }

    @Feature("offsets")
    @Test
    void oneQueueIsResetToAnOffset() throws Exception {
        createTopic(topic, 2, A);
        configureGroup("");
        producer().send(List.of(message("a"), message("b")), queue());
        stored(2);
        mqadmin("resetOffsetByTime -g %s -t %s -s 1 -b %s -q 0 -o 1", group, topic, cluster.address(A));
        assertEquals(1, committed());
        assertCode(Codes.NOT_FOUND, ask(queryOffset("queueId", 1, "setZeroIfNotFound", false)));
    }

    @Feature("offsets")
    @Test
    void aSearchForTheLastMessageAtOrBeforeATime() throws Exception {
        producer().send(List.of(message("a"), message("b")));
        long tie = stored(2).get(0).getStoreTimestamp();
        nextMillisecond();
        send("c");
        assertEquals(1, admin.searchUpperBoundaryOffset(queue(), tie));
        assertEquals(2, admin.searchUpperBoundaryOffset(queue(), Long.MAX_VALUE));
    }

    @Feature("query")
    @Test
    void queriesByTagAndById() throws Exception {
        SendResult sent = send(message("正文", "TAGS", "t", "KEYS", "k"));
        eventually(() -> assertRow(mqadmin("queryMsgByKey -t %s -k t -p T", topic), sent.getMsgId()));
        assertContains(
                mqadmin("queryMsgById -t %s -i %s -f UTF-8", topic, sent.getMsgId()), "正文", sent.getOffsetMsgId());
    }

    @Feature("admin")
    @Test
    void theClientCreatesATopic() throws Exception {
        String name = unique("topic");
        admin.createTopic("TBW102", name, 3, Map.of());
        awaitRoute(name, Map.of(A, "r3 w3 p6", B, "r3 w3 p6"));
        assertEquals(6, producer().fetchPublishMessageQueues(name).size());
    }
}
