package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Checks.eventually;
import static fixture.Wire.number;
import static fixture.Wire.with;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Codes;
import fixture.Feature;
import fixture.Scenario;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.FutureTask;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;

@Feature("pull")
@SuppressWarnings("deprecation") // DefaultMQPullConsumer is deprecated, and widely used.
class Pulling extends Scenario {
    private static final int COMMITS = 1;
    private static final int MAY_WAIT = 2;
    private static final int CARRIES_SUBSCRIPTION = 4;

    @Test
    void thePullConsumer() throws Exception {
        send("a", "b", "c");
        DefaultMQPullConsumer consumer = configure(new DefaultMQPullConsumer(group));
        afterwards(consumer::shutdown);
        consumer.start();
        assertEquals(Set.of(queue()), consumer.fetchSubscribeMessageQueues(topic));
        PullResult result = consumer.pull(queue(), "*", 1, 1, PATIENCE_MILLIS);
        assertBodies(result.getMsgFoundList(), "b");
        assertEquals(
                List.of(2L, 0L, 3L),
                List.of(result.getNextBeginOffset(), result.getMinOffset(), result.getMaxOffset()));
        assertEquals(
                PullStatus.NO_NEW_MSG,
                consumer.pull(queue(), "*", 3, 1, PATIENCE_MILLIS).getPullStatus());
    }

    @Test
    void aLitePullConsumerSubscribesAndCommits() throws Exception {
        send("a", "b");
        DefaultLitePullConsumer consumer = litePullConsumer();
        consumer.setAutoCommit(false);
        consumer.subscribe(topic, "*");
        consumer.start();
        assertBodies(poll(consumer, 2), "a", "b");
        consumer.commitSync();
        consumer.shutdown();
        eventually(() -> assertEquals(2, committed()));
    }

    @Test
    void aLitePullConsumerAssignsAndSeeks() throws Exception {
        send("a", "b", "c");
        DefaultLitePullConsumer consumer = litePullConsumer();
        consumer.start();
        consumer.assign(List.of(queue()));
        assertBodies(poll(consumer, 3), "a", "b", "c");
        assertThrows(MQClientException.class, () -> consumer.seek(queue(), 4));
        // The client's seek races with its own pull task, and then has no effect.
        eventually(() -> {
            consumer.seek(queue(), 1);
            assertBodies(consumer.poll(3000), "b", "c");
        });
    }

    @Test
    void offsetsAtAndBeyondTheEnd() throws Exception {
        send("a", "b");
        assertNext(2, assertCode(Codes.OK, ask(pull(1))));
        assertNext(2, assertCode(Codes.NO_NEW_MESSAGE, ask(pull(2))));
        assertNext(2, assertCode(Codes.OFFSET_MOVED, ask(pull(3))));
        assertNext(2, assertCode(Codes.OFFSET_MOVED, ask(pull(Long.MAX_VALUE))));
        assertNext(0, assertCode(Codes.OFFSET_MOVED, ask(pull(-1))));
    }

    @Test
    void offsetsInAnEmptyQueue() throws Exception {
        assertNext(0, assertCode(Codes.NO_NEW_MESSAGE, ask(pull(0))));
        assertNext(0, assertCode(Codes.OFFSET_MOVED, ask(pull(5))));
    }

    @Test
    void aPullReturnsAtMost32Messages() throws Exception {
        producer().send(Collections.nCopies(40, message("m")));
        stored(40);
        assertEquals(32, messages(ask(pull(0, "maxMsgNums", 100))).size());
    }

    @Test
    void aPullStopsAt256KibButAlwaysReturnsOneMessage() throws Exception {
        producer().setCompressMsgBodyOverHowmuch(Integer.MAX_VALUE);
        send("x".repeat(300_000), "y".repeat(100_000), "y".repeat(100_000), "y".repeat(100_000));
        assertEquals(1, messages(ask(pull(0))).size());
        assertEquals(2, messages(ask(pull(1))).size());
    }

    @Test
    void aHeldPullEndsOnAMatchAndDoesNotBlockItsConnection() throws Exception {
        FutureTask<RemotingCommand> held = hold(0, "subscription", "wanted");
        assertCode(Codes.OK, ask(rawSend("m", "properties", properties("TAGS", "wanted"))));
        assertBodies(messages(held.get()), "m");
    }

    @Test
    void aHeldPullEndsAtItsTimeout() throws Exception {
        long before = System.currentTimeMillis();
        assertCode(Codes.NO_NEW_MESSAGE, hold(0, "suspendTimeoutMillis", 500).get());
        assertTrue(System.currentTimeMillis() - before >= 490);
    }

    @Test
    void aHeldPullCommitsWhenItArrivesAndNotAgainWhenItEnds() throws Exception {
        send("a", "b");
        var held = hold(2, "sysFlag", COMMITS | MAY_WAIT | CARRIES_SUBSCRIPTION, "commitOffset", 1);
        eventually(() -> assertEquals(1, committed()));
        commit(2);
        send("c");
        assertBodies(messages(held.get()), "c");
        assertEquals(2, committed());
    }

    @Test
    void aPullWithoutASubscriptionUsesTheHeartbeats() throws Exception {
        send("m");
        join(newConnection(), "member");
        assertBodies(messages(ask(pull(0, "sysFlag", 0, "subscription", "ignored"))), "m");
    }

    @Test
    void queuesBeyondTheReadCountKeepTheirMessages() throws Exception {
        configureTopic(A, new TopicConfig(topic, 1, 2, READ_WRITE));
        assertCode(Codes.OK, ask(rawSend("hidden", "queueId", 1)));
        assertCode(Codes.INVALID_PARAMETER, ask(pull(0, "queueId", 1)));
        createTopic(topic, 2, A);
        eventually(() -> assertBodies(messages(ask(pull(0, "queueId", 1))), "hidden"));
    }

    private FutureTask<RemotingCommand> hold(long offset, Object... fields) {
        RemotingCommand request =
                pull(offset, "sysFlag", MAY_WAIT | CARRIES_SUBSCRIPTION, "suspendTimeoutMillis", PATIENCE_MILLIS);
        FutureTask<RemotingCommand> reply = new FutureTask<>(() -> ask(with(request, fields)));
        new Thread(reply).start();
        return reply;
    }

    private static void assertNext(long offset, RemotingCommand reply) {
        assertEquals(offset, number(reply, "nextBeginOffset"));
    }

    private static List<MessageExt> poll(DefaultLitePullConsumer consumer, int count) throws Exception {
        List<MessageExt> all = new ArrayList<>();
        eventually(() -> {
            all.addAll(consumer.poll(100));
            assertEquals(count, all.size());
        });
        return all;
    }
}
