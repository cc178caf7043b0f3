package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Checks.bodies;
import static fixture.Checks.body;
import static fixture.Checks.eventually;
import static fixture.Cluster.IS_MINIMQ;
import static fixture.Wire.json;
import static fixture.Wire.request;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.fastjson.JSON;
import fixture.Codes;
import fixture.Differs;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import fixture.Wire;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;

@Feature("order")
class Ordering extends Scenario {
    @Test
    void eachKeyArrivesInOrder() throws Exception {
        createTopic(topic, 2, A, B);
        for (int i = 0; i < 40; i++) {
            producer().send(message("" + i, "KEYS", i % 4), (queues, message, key) -> queues.get((int) key), i % 4);
        }
        Inbox inbox = consumer().orderly().with(consumer -> {
            consumer.setConsumeThreadMax(4);
            consumer.setConsumeThreadMin(4);
        });
        var byKey = inbox.start().await(40).stream().collect(Collectors.groupingBy(MessageExt::getKeys));
        for (int key = 0; key < 4; key++) {
            var expected = IntStream.iterate(key, i -> i < 40, i -> i + 4)
                    .mapToObj(String::valueOf)
                    .toList();
            assertEquals(expected, bodies(byKey.get("" + key)));
        }
    }

    @Test
    void aFailureHoldsBackWhatFollows() throws Exception {
        send("a", "b");
        Inbox inbox = consumer().orderly().failing(m -> body(m).equals("a") && m.getReconsumeTimes() < 2);
        assertBodies(inbox.start().await(4), "a", "a", "a", "b");
    }

    @Feature("dead-letter")
    @Test
    void anOrderedMessageThatKeepsFailingBecomesADeadLetter() throws Exception {
        createTopic(retryTopic(), 1, A);
        send(elaborateMessage());
        send("next");
        Inbox inbox = consumer().orderly().with(consumer -> consumer.setMaxReconsumeTimes(1));
        inbox.failing(message -> !body(message).equals("next")).start().await("next");
        MessageExt dead = stored(deadLetterTopic(), 1).get(0);
        assertEquals(body(elaborateMessage()), body(dead));
        assertEquals(topic, dead.getProperty("RETRY_TOPIC"));
    }

    @Test
    void aSuccessorContinuesInOrder() throws Exception {
        send("a");
        Inbox first = consumer().orderly().start();
        first.await(1);
        first.stop();
        eventually(() -> assertEquals(1, committed()));
        send("b", "c");
        assertBodies(consumer().orderly().start().await(2), "b", "c");
    }

    @Test
    void aLockHasOneHolderInEachGroup() throws Exception {
        assertTrue(lock(cluster.wire, "one"));
        assertTrue(lock(cluster.wire, "one"));
        assertFalse(lock(cluster.wire, "two"));
        group = unique("other");
        assertTrue(lock(cluster.wire, "two"));
    }

    @Test
    void onlyItsHolderReleasesALock() throws Exception {
        assertTrue(lock(cluster.wire, "one"));
        assertCode(Codes.OK, ask(lockRequest(Codes.UNLOCK, "two")));
        assertFalse(lock(cluster.wire, "two"));
        assertCode(Codes.OK, ask(lockRequest(Codes.UNLOCK, "one")));
        assertTrue(lock(cluster.wire, "two"));
    }

    @Differs("minimq frees a dead client's locks at once. RocketMQ waits out their 60-second lease.")
    @Test
    void theLockOfADeadClient() throws Exception {
        Wire dying = newConnection();
        join(dying, "dying");
        assertTrue(lock(dying, "dying"));
        dying.close();
        eventually(() -> assertCode(Codes.SYSTEM_ERROR, ask(request(Codes.MEMBERS, "consumerGroup", group))));
        assertEquals(IS_MINIMQ, lock(cluster.wire, "successor"));
    }

    private boolean lock(Wire connection, String clientId) throws Exception {
        RemotingCommand reply =
                assertCode(Codes.OK, connection.ask(cluster.address(A), lockRequest(Codes.LOCK, clientId)));
        return !JSON.parseObject(new String(reply.getBody()))
                .getJSONArray("lockOKMQSet")
                .isEmpty();
    }

    private RemotingCommand lockRequest(int code, String clientId) {
        return json(
                code,
                "{'consumerGroup':'%s','clientId':'%s','mqSet':[%s]}",
                group,
                clientId,
                JSON.toJSONString(queue()));
    }
}
