package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertBodiesInAnyOrder;
import static fixture.Checks.assertCode;
import static fixture.Checks.assertRefused;
import static fixture.Checks.bodies;
import static fixture.Checks.bytes;
import static fixture.Checks.eventually;
import static fixture.Wire.number;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Cluster;
import fixture.Codes;
import fixture.Feature;
import fixture.Scenario;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.UtilAll;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.apache.rocketmq.remoting.protocol.SerializeType;
import org.junit.jupiter.api.Test;

@Feature("send")
class Sending extends Scenario {
    @Test
    void aMessageArrivesAsItWasSent() throws Exception {
        long before = System.currentTimeMillis();
        SendResult sent = send(elaborateMessage());
        MessageExt got = stored(1).get(0);
        assertIntact(sent, got);
        assertEquals(topic, got.getTopic());
        assertEquals(0, got.getReconsumeTimes());
        assertEquals(Cluster.NAME, got.getProperty("CLUSTER"));
        assertEquals(sent.getOffsetMsgId(), ((MessageClientExt) got).getOffsetMsgId());
        assertEquals("/" + cluster.address(A), got.getStoreHost().toString());
        assertEquals("127.0.0.1", got.getBornHostString());
        assertTrue(before <= got.getBornTimestamp() && got.getBornTimestamp() <= got.getStoreTimestamp());
        assertTrue(got.getStoreTimestamp() <= System.currentTimeMillis());
    }

    @Test
    void theResultNamesTheQueueAndConsecutiveOffsets() throws Exception {
        List<SendResult> sent = send("a", "b", "c");
        assertEquals(
                List.of(0L, 1L, 2L),
                sent.stream().map(SendResult::getQueueOffset).toList());
        assertEquals(3, sent.stream().map(SendResult::getOffsetMsgId).distinct().count());
        assertEquals(queue(), sent.get(0).getMessageQueue());
        assertEquals("DefaultRegion", sent.get(0).getRegionId());
        assertTrue(sent.get(0).isTraceOn());
    }

    @Test
    void asynchronousSendsEachGetAnOffsetOfTheirOwn() throws Exception {
        Set<Long> offsets = ConcurrentHashMap.newKeySet();
        List<Throwable> failures = new CopyOnWriteArrayList<>();
        send("first");
        for (int i = 0; i < 100; i++) {
            producer().send(message("m" + i), new SendCallback() {
                @Override
                public void onSuccess(SendResult result) {
                    offsets.add(result.getQueueOffset());
                }

                @Override
                public void onException(Throwable failure) {
                    failures.add(failure);
                }
            });
        }
        eventually(() -> assertEquals(100, offsets.size(), failures::toString));
        assertEquals(101, Set.copyOf(bodies(stored(101))).size());
    }

    @Test
    void oneWay() throws Exception {
        producer().sendOneway(message("unanswered"));
        assertBodies(stored(1), "unanswered");
    }

    @Test
    void everyByteValueSurvivesWithItsChecksum() throws Exception {
        byte[] all = new byte[256];
        IntStream.range(0, 256).forEach(i -> all[i] = (byte) i);
        send(new Message(topic, all));
        assertArrayEquals(all, stored(1).get(0).getBody());
        assertEquals(UtilAll.crc32(all), stored(1).get(0).getBodyCRC());
    }

    @Test
    void theLargestBody() throws Exception {
        byte[] noise = new byte[4 * 1024 * 1024];
        new Random(1).nextBytes(noise);
        producer().setCompressMsgBodyOverHowmuch(Integer.MAX_VALUE);
        send(new Message(topic, noise));
        assertArrayEquals(noise, consumer().start().await(1).get(0).getBody());
    }

    @Test
    void largeProperties() throws Exception {
        send(message("m", "large", "v".repeat(32_000)));
        assertEquals("v".repeat(32_000), stored(1).get(0).getProperty("large"));
    }

    @Test
    void theLongestTopicName() throws Exception {
        topic = createTopic(uniqueOfLength(127), 1, A);
        send("m");
        assertEquals(topic, stored(1).get(0).getTopic());
    }

    @Test
    void namesThatDifferOnlyInCaseOrShareAHashAreDifferentTopics() throws Exception {
        List<String> names = List.of(topic + "Aa", topic + "BB", topic + "aa");
        for (String name : names) {
            send(new Message(createTopic(name, 1, A), bytes(name)));
        }
        for (String name : names) {
            assertBodies(stored(name, 1), name);
        }
    }

    @Test
    void anUnknownTopicIsCreatedWithFourQueues() throws Exception {
        topic = unique("auto");
        // Other scenarios look up retry topics, which can get the shared admin taken for a starting consumer.
        var bystander = new Cluster(cluster.namesrv);
        try {
            assertRefused(Codes.NO_TOPIC, () -> bystander.admin.examineTopicRouteInfo(topic));
        } finally {
            bystander.disconnect();
        }
        String broker = send(message("m")).getMessageQueue().getBrokerName();
        awaitRoute(topic, Map.of(broker, "r4 w4 p6"));
    }

    @Test
    void anAutoCreatedTopicHasNoMoreQueuesThanItsTemplate() throws Exception {
        topic = unique("auto");
        assertCode(Codes.OK, ask(rawSend("m", "defaultTopicQueueNums", 100)));
        awaitRoute(topic, Map.of(A, "r8 w8 p6"));
    }

    @Test
    void messagesSpreadOverQueuesAndBrokers() throws Exception {
        createTopic(topic, 2, A, B);
        List<SendResult> sent = send("a", "b", "c", "d");
        assertEquals(
                4, sent.stream().map(SendResult::getMessageQueue).distinct().count());
        assertBodiesInAnyOrder(consumer().start().await(4), "a", "b", "c", "d");
    }

    @Test
    void aProducerAvoidsABrokerWhereTheTopicIsReadOnly() throws Exception {
        createTopic(topic, 1, B);
        configureTopic(A, new TopicConfig(topic, 1, 1, READ_ONLY));
        for (SendResult sent : send("a", "b")) {
            assertEquals(B, sent.getMessageQueue().getBrokerName());
        }
    }

    @Test
    void aNegativeQueueIdLetsTheBrokerChoose() throws Exception {
        assertEquals(0, number(assertCode(Codes.OK, ask(rawSend("m", "queueId", -1))), "queueId"));
        assertBodies(stored(1), "m");
    }

    @Test
    void theVipPort() throws Exception {
        DefaultMQProducer producer = newProducer();
        producer.setVipChannelEnabled(true);
        start(producer).send(message("m"));
        assertBodies(
                consumer()
                        .with(consumer -> consumer.setVipChannelEnabled(true))
                        .start()
                        .await(1),
                "m");
    }

    @Test
    void aBinaryHeader() throws Exception {
        RemotingCommand request = rawSend("m", "properties", properties("名", "值"));
        request.setSerializeTypeCurrentRPC(SerializeType.ROCKETMQ);
        assertCode(Codes.OK, ask(request));
        assertEquals("值", stored(1).get(0).getProperty("名"));
    }

    @Test
    void aMessageWithoutAnIdIsGivenOne() throws Exception {
        assertCode(Codes.OK, ask(rawSend("m")));
        assertNotNull(stored(1).get(0).getProperty("UNIQ_KEY"));
    }

    @Test
    void theSameMessageSentTwiceIsStoredTwice() throws Exception {
        Message message = message("m");
        assertEquals(send(message).getMsgId(), send(message).getMsgId());
        assertBodies(stored(2), "m", "m");
    }

    @Feature("compression")
    @Test
    void aCompressedBodyIsKeptAsSent() throws Exception {
        SendResult sent = send(elaborateMessage());
        assertIntact(sent, stored(1).get(0));
        assertTrue(stored(1).get(0).getStoreSize() < elaborateMessage().getBody().length / 4);
    }

    @Feature("tls")
    @Test
    void tlsOnThePlainPorts() throws Exception {
        DefaultMQProducer producer = newProducer();
        producer.setUseTLS(true);
        start(producer);
        // A JVM's first handshake can outlast the client's fixed timeout for connecting.
        eventually(() -> producer.fetchPublishMessageQueues(topic));
        SendResult sent = producer.send(elaborateMessage());
        assertIntact(
                sent,
                consumer()
                        .with(consumer -> consumer.setUseTLS(true))
                        .start()
                        .await(1)
                        .get(0));
    }
}
