package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Checks.body;
import static fixture.Cluster.IS_MINIMQ;
import static fixture.Wire.request;
import static fixture.Wire.with;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Codes;
import fixture.Differs;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;

@Feature("retry")
class Retries extends Scenario {
    @Test
    void aRetriedMessageIsIntactAndCountsItsAttempts() throws Exception {
        SendResult sent = send(elaborateMessage());
        List<MessageExt> got = consumer()
                .retryLevel(1)
                .failing(m -> m.getReconsumeTimes() < 2)
                .start()
                .await(3);
        for (int attempt = 0; attempt < 3; attempt++) {
            assertIntact(sent, got.get(attempt));
            assertEquals(attempt, got.get(attempt).getReconsumeTimes());
            assertEquals(topic, got.get(attempt).getTopic());
            assertEquals(got.get(0).getBornTimestamp(), got.get(attempt).getBornTimestamp());
        }
        assertEquals(sent.getOffsetMsgId(), got.get(2).getProperty("ORIGIN_MESSAGE_ID"));
        assertEquals(topic, got.get(2).getProperty("RETRY_TOPIC"));
    }

    @Test
    void theFirstRetryWaitsForLevelThreeAndTheNextForLevelFour() throws Exception {
        send("m");
        long before = System.currentTimeMillis();
        assertCode(Codes.OK, sendBack(stored(1).get(0), 0, 16));
        MessageExt first = stored(retryTopic(), 1).get(0);
        assertEquals(3, first.getDelayTimeLevel());
        assertTrue(first.getStoreTimestamp() - before >= 3000);
        assertCode(Codes.OK, sendBack(first, 0, 16));
        assertEquals(4, stored(retryTopic(), 2).get(1).getDelayTimeLevel());
    }

    @Test
    void aRetryReachesOnlyItsOwnGroup() throws Exception {
        Inbox failing = consumer()
                .retryLevel(1)
                .failing(message -> message.getReconsumeTimes() == 0)
                .start();
        group = unique("other");
        Inbox other = consumer().start();
        send("m");
        failing.await(2);
        send("marker");
        assertBodies(other.await("marker"), "m", "marker");
    }

    @Test
    void aRetryOnTheSecondBroker() throws Exception {
        topic = createTopic(unique("topic"), 1, B);
        send("m");
        assertBodies(
                consumer()
                        .retryLevel(1)
                        .failing(m -> m.getReconsumeTimes() == 0)
                        .start()
                        .await(2),
                "m",
                "m");
    }

    @Test
    void theLongestGroupNameCanRetryAndDeadLetter() throws Exception {
        group = uniqueOfLength(120);
        send("m");
        consumer()
                .retryLevel(1)
                .failing(message -> true)
                .with(consumer -> consumer.setMaxReconsumeTimes(1))
                .start();
        assertBodies(stored(deadLetterTopic(), 1), "m");
    }

    @Test
    void theLargestMessageCanBeRetried() throws Exception {
        String largest = "x".repeat(4 * 1024 * 1024);
        assertCode(Codes.OK, ask(rawSend(largest)));
        assertCode(Codes.OK, sendBack(stored(1).get(0), 1, 16));
        assertTrue(largest.equals(body(stored(retryTopic(), 1).get(0))));
    }

    @Test
    void aPlainSendToTheRetryTopicIsARetryUntilTheLimitIsPassed() throws Exception {
        assertCode(Codes.OK, ask(rawSend("at", "topic", retryTopic(), "reconsumeTimes", 2, "maxReconsumeTimes", 2)));
        assertCode(Codes.OK, ask(rawSend("past", "topic", retryTopic(), "reconsumeTimes", 3, "maxReconsumeTimes", 2)));
        assertBodies(stored(retryTopic(), 1), "at");
        assertBodies(stored(deadLetterTopic(), 1), "past");
    }

    @Test
    void aGroupWithoutRetryQueuesDropsTheMessage() throws Exception {
        configureGroup("-q 0");
        send("m");
        assertCode(Codes.OK, sendBack(stored(1).get(0), -1, 16));
        assertFalse(brokerHasTopic(A, deadLetterTopic()));
    }

    @Test
    void sendingBackAMessageThatDoesNotExist() throws Exception {
        MessageExt unknown = new MessageExt();
        unknown.setCommitLogOffset(1L << 50);
        assertCode(Codes.SYSTEM_ERROR, sendBack(unknown, 1, 16));
    }

    @Feature("dead-letter")
    @Test
    void aDeadLetterIsIntactAndCanBeConsumed() throws Exception {
        SendResult sent = send(elaborateMessage());
        Inbox failing = consumer()
                .retryLevel(1)
                .failing(m -> true)
                .with(c -> c.setMaxReconsumeTimes(2))
                .start();
        MessageExt dead = stored(deadLetterTopic(), 1).get(0);
        assertEquals(3, failing.received().size());
        assertEquals(3, dead.getReconsumeTimes());
        assertEquals(topic, dead.getProperty("RETRY_TOPIC"));
        assertEquals(sent.getOffsetMsgId(), dead.getProperty("ORIGIN_MESSAGE_ID"));

        topic = deadLetterTopic();
        group = unique("undertaker");
        awaitRoute(topic, Map.of(A, "r1 w1 p6"));
        assertIntact(sent, consumer().start().await(1).get(0));
    }

    @Feature("dead-letter")
    @Test
    void aNegativeLevelOrALimitOfZeroGivesUpAtOnce() throws Exception {
        send("negative", "zero");
        assertCode(Codes.OK, sendBack(stored(2).get(0), -1, 16));
        assertCode(Codes.OK, sendBack(stored(2).get(1), 0, 0));
        assertBodies(stored(deadLetterTopic(), 2), "negative", "zero");
    }

    @Feature("dead-letter")
    @Test
    void theGroupsLimitAppliesWhenTheClientNamesNone() throws Exception {
        configureGroup("-r 0");
        send("m");
        assertCode(Codes.OK, ask(sendBackRequest(stored(1).get(0), 0)));
        assertBodies(stored(deadLetterTopic(), 1), "m");
    }

    @Feature("dead-letter")
    @Test
    void aDelayedMessageIsNotDelayedAgainAsADeadLetter() throws Exception {
        send(message("m", "DELAY", 1));
        assertCode(Codes.OK, sendBack(stored(1).get(0), -1, 16));
        assertEquals(0, stored(deadLetterTopic(), 1).get(0).getDelayTimeLevel());
    }

    @Differs("The properties that a retry adds take this message over RocketMQ's limit, and it refuses the retry.")
    @Test
    void aMessageWithTheLargestPropertiesCanBeRetried() throws Exception {
        assertCode(Codes.OK, ask(rawSend("m", "properties", properties("p", "x".repeat(32_620)))));
        assertCode(IS_MINIMQ ? Codes.OK : Codes.SYSTEM_ERROR, sendBack(stored(1).get(0), 1, 16));
        if (IS_MINIMQ) {
            assertEquals(32_620, stored(retryTopic(), 1).get(0).getProperty("p").length());
        }
    }

    private RemotingCommand sendBack(MessageExt message, int level, int limit) throws Exception {
        return ask(with(sendBackRequest(message, level), "maxReconsumeTimes", limit));
    }

    private RemotingCommand sendBackRequest(MessageExt message, int level) {
        return request(
                Codes.SEND_BACK,
                "group",
                group,
                "originTopic",
                topic,
                "offset",
                message.getCommitLogOffset(),
                "delayLevel",
                level);
    }
}
