package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertBodiesInAnyOrder;
import static fixture.Checks.assertCode;
import static fixture.Checks.body;
import static fixture.Checks.bytes;
import static fixture.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Codes;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import fixture.Wire;
import java.util.List;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.Test;

@Feature("push")
class PushConsumers extends Scenario {
    @Test
    void aBacklogAndThenNewMessages() throws Exception {
        SendResult sent = send(elaborateMessage());
        Inbox inbox = consumer().start();
        assertIntact(sent, inbox.await(1).get(0));
        send("new");
        assertEquals("new", body(inbox.await(2).get(1)));
    }

    @Test
    void aConsumerStartedBeforeItsTopicExists() throws Exception {
        topic = unique("later");
        Inbox inbox = consumer().start();
        send("m");
        assertBodies(inbox.await(1), "m");
    }

    @Test
    void everyGroupGetsEveryMessage() throws Exception {
        Inbox one = consumer().start();
        group = unique("other");
        Inbox other = consumer().start();
        send("a", "b");
        assertBodies(one.await(2), "a", "b");
        assertBodies(other.await(2), "a", "b");
    }

    @Test
    void membersShareTheQueuesAndTakeOverWhenOneLeaves() throws Exception {
        createTopic(topic, 1, B);
        Inbox one = consumer().start().awaitQueues(topic, 2);
        Inbox other = consumer().start().awaitQueues(topic, 1);
        one.awaitQueues(topic, 1);
        send("a", "b");
        assertBodiesInAnyOrder(List.of(one.await(1).get(0), other.await(1).get(0)), "a", "b");
        other.stop();
        send("c", "d");
        one.await("c");
        one.await("d");
    }

    @Test
    void aSuccessorResumesAtTheCommittedOffset() throws Exception {
        send("a", "b");
        Inbox first = consumer().start();
        first.await(2);
        first.stop();
        eventually(() -> assertEquals(2, committed()));
        send("c");
        assertBodies(consumer().start().await(1), "c");
    }

    /** Surprising, but so: a queue that still has its first message counts as unread. */
    @Test
    void fromTheLastOffsetReplaysAYoungTopic() throws Exception {
        send("old");
        Inbox inbox = consumer().with(c -> c.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_LAST_OFFSET));
        assertBodies(inbox.start().await(1), "old");
    }

    @Test
    void twoTopicsInOneGroup() throws Exception {
        String second = createTopic(unique("second"), 1, B);
        Inbox inbox =
                consumer().with(consumer -> consumer.subscribe(second, "*")).start();
        send("a");
        send(new Message(second, bytes("b")));
        assertBodiesInAnyOrder(inbox.await(2), "a", "b");
    }

    @Test
    void theQueueCountGrowsAndShrinksUnderAConsumer() throws Exception {
        Inbox inbox = consumer()
                .with(consumer -> consumer.setPollNameServerInterval(500))
                .start();
        inbox.awaitQueues(topic, 1);
        createTopic(topic, 3, A);
        assertCode(Codes.OK, ask(rawSend("grown", "queueId", 2)));
        eventually(() -> assertEquals(
                3, inbox.consumer.fetchSubscribeMessageQueues(topic).size()));
        rebalance();
        inbox.await("grown");

        createTopic(topic, 1, A);
        eventually(() -> assertEquals(
                1, inbox.consumer.fetchSubscribeMessageQueues(topic).size()));
        rebalance();
        inbox.awaitQueues(topic, 1);
        send("shrunk");
        assertBodies(inbox.await(2), "grown", "shrunk");
    }

    /** Saves waiting for the client's timer: a member that comes and goes causes a rebalance. */
    private void rebalance() throws Exception {
        // Queues are dealt out in the order of client ids, and this one sorts last.
        Wire visitor = newConnection();
        join(visitor, "visitor");
        visitor.close();
    }

    @Feature("broadcast")
    @Test
    void everyBroadcastingMemberGetsEveryMessage() throws Exception {
        configureGroup("-d true");
        Inbox one = consumer().broadcasting().start();
        Inbox other = consumer().broadcasting().start();
        send("a", "b");
        assertBodies(one.await(2), "a", "b");
        assertBodies(other.await(2), "a", "b");
    }

    @Feature("broadcast")
    @Test
    void broadcastingNeitherRetriesNorCommits() throws Exception {
        Inbox inbox = consumer().broadcasting().failing(message -> true).start();
        send("a", "b");
        assertBodies(inbox.await(2), "a", "b");
        inbox.stop();
        assertEquals(-1, committed());
    }
}
