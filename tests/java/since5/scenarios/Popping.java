package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.assertBodies;
import static fixture.Checks.assertBodiesInAnyOrder;
import static fixture.Checks.assertRefused;
import static fixture.Checks.bodies;
import static fixture.Checks.body;
import static fixture.Checks.eventually;
import static fixture.Cluster.IS_MINIMQ;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Cluster;
import fixture.Codes;
import fixture.Differs;
import fixture.Feature;
import fixture.Inbox;
import fixture.Popper;
import fixture.Scenario;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.heartbeat.MessageModel;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

@Feature("pop")
class Popping extends Scenario {
    private static final long LONG = 600_000;
    private static final long SHORT = 1000;

    @Test
    void aPushConsumerInPopMode() throws Exception {
        createTopic(topic, 2, A, B);
        mqadmin("setConsumeMode -c %s -t %s -g %s -m POP -q 8", Cluster.NAME, topic, group);
        send("a", "b", "c", "d");
        List<MessageExt> got = consumer()
                .with(consumer -> consumer.setClientRebalance(false))
                .start()
                .await(4);
        assertBodiesInAnyOrder(got, "a", "b", "c", "d");
        assertNotNull(got.get(0).getProperty("POP_CK"));
    }

    @Test
    void theBrokerAssignsQueuesForPullingUntilPopModeIsSet() throws Exception {
        createTopic(topic, 2, A);
        join(newConnection(), "one");
        join(newConnection(), "two");
        eventually(() -> assertEquals(List.of("PULL 1"), assignments("two")));
        mqadmin("setConsumeMode -b %s -t %s -g %s -m POP -q 0", cluster.address(A), topic, group);
        assertEquals(List.of("POP -1"), assignments("two"));
    }

    @Test
    void aPoppedMessageIsIntactAndInvisibleToItsGroupOnly() throws Exception {
        SendResult sent = send(elaborateMessage());
        assertIntact(sent, popper().await(1, LONG).get(0));
        assertBodies(popper().pop(LONG));
        group = unique("other");
        assertIntact(sent, popper().await(1, LONG).get(0));
    }

    @Test
    void aCommittedOffsetDoesNotAcknowledgeWhatWasPopped() throws Exception {
        send("popped", "skipped");
        assertBodies(popper().with(header -> header.setMaxMsgNums(1)).await(1, 4000), "popped");
        commit(2);
        eventually(() -> assertTrue(bodies(popper().pop(LONG)).contains("popped")));
    }

    @Test
    void anUnacknowledgedMessageReturnsAndAnAcknowledgedOneDoesNot() throws Exception {
        send("acknowledged");
        SendResult sent = send(elaborateMessage());
        stored(2);
        List<MessageExt> first = popper().await(2, 8000);
        popper().ack(first.get(0));
        List<MessageExt> again = popper().await(1, LONG);
        assertEquals(1, again.size());
        assertIntact(sent, again.get(0));
        assertEquals(1, again.get(0).getReconsumeTimes());
        assertEquals(topic, again.get(0).getTopic());
        assertEquals(first.get(1).getProperty("1ST_POP_TIME"), again.get(0).getProperty("1ST_POP_TIME"));
    }

    @Test
    void aBatchAcknowledgement() throws Exception {
        send("a", "b", "c");
        List<MessageExt> first = popper().await(3, 8000);
        popper().ackAll(List.of(first.get(0), first.get(2)));
        assertBodies(popper().await(1, LONG), "b");
    }

    @Differs("minimq refuses what RocketMQ ignores.")
    @Test
    void anAcknowledgementForAnotherBrokerSettlesNothing() throws Throwable {
        send("a", "b");
        List<MessageExt> first = popper().await(2, 8000);
        for (MessageExt message : first) {
            message.getProperties().compute("POP_CK", (key, handle) -> handle.replace("broker-a", "broker-z"));
        }
        List<Executable> acks = List.of(() -> popper().ack(first.get(0)), () -> popper().ackAll(first.subList(1, 2)));
        for (Executable ack : acks) {
            if (IS_MINIMQ) {
                assertThrows(AssertionError.class, ack);
            } else {
                ack.execute();
            }
        }
        assertBodiesInAnyOrder(popper().await(2, LONG), "a", "b");
    }

    @Test
    void aRedeliveredMessageIsAcknowledgedByItsNewReceipt() throws Exception {
        send("a", "b");
        popper().await(2, SHORT);
        List<MessageExt> second = popper().await(2, 8000);
        popper().ack(second.get(0));
        MessageExt third = popper().await(1, LONG).get(0);
        assertEquals(body(second.get(1)), body(third));
        assertEquals(2, third.getReconsumeTimes());
    }

    @Test
    void theInvisibleTimeIsShortened() throws Exception {
        send("m");
        popper().changeInvisibleTime(popper().await(1, LONG).get(0), SHORT, false);
        assertEquals(1, popper().await(1, LONG).get(0).getReconsumeTimes());
    }

    @Test
    void theInvisibleTimeIsExtended() throws Exception {
        send("extended", "expiring");
        popper().changeInvisibleTime(popper().await(2, 8000).get(0), LONG, false);
        assertBodies(popper().await(1, LONG), "expiring");
    }

    @Test
    void aSuspendedDeliveryDoesNotCountAsAnAttempt() throws Exception {
        send("m");
        popper().changeInvisibleTime(popper().await(1, LONG).get(0), SHORT, true);
        assertEquals(0, popper().await(1, LONG).get(0).getReconsumeTimes());
    }

    @Test
    void aHeldPopEndsWhenAMessageArrives() throws Exception {
        Popper popper = popper().with(header -> header.setPollTime(20_000));
        FutureTask<List<MessageExt>> held = new FutureTask<>(() -> popper.await(1, LONG));
        new Thread(held).start();
        send("m");
        assertBodies(held.get(), "m");
    }

    @Test
    void aPopTakesWhatItAsksForFromAnyQueue() throws Exception {
        createTopic(topic, 3, A);
        send("a", "b", "c");
        assertEquals(
                2,
                popper().with(header -> header.setMaxMsgNums(2)).await(2, LONG).size());
        assertEquals(1, popper().await(1, LONG).size());
    }

    @Test
    void filters() throws Exception {
        send(message("a", "TAGS", "a", "v", 1));
        send(message("b", "TAGS", "b", "v", 2));
        assertBodies(popper().with(header -> header.setExp("b")).await(1, LONG), "b");
        group = unique("sql");
        assertBodies(
                popper().with(header -> {
                            header.setExpType("SQL92");
                            header.setExp("v < 2");
                        })
                        .await(1, LONG),
                "a");
    }

    @Test
    void popsMoveTheGroupsOffset() throws Exception {
        send("a", "b");
        popper().ackAll(popper().await(2, LONG));
        eventually(() -> assertEquals(2, committed()));
    }

    @Test
    void aResetRepeatsWhatWasPopped() throws Exception {
        send("a");
        popper().ack(popper().await(1, LONG).get(0));
        mqadmin("resetOffsetByTime -g %s -t %s -s 1", group, topic);
        assertBodies(popper().await(1, LONG), "a");
    }

    @Test
    void illegalPops() throws Exception {
        assertRefused(Codes.INVALID_PARAMETER, () -> popper().with(header -> header.setMaxMsgNums(33))
                .pop(LONG));
        assertRefused(Codes.INVALID_PARAMETER, () -> popper().with(header -> header.setQueueId(1))
                .pop(LONG));
        assertRefused(Codes.NO_TOPIC, () -> popper().with(header -> header.setTopic(unique("absent")))
                .pop(LONG));
        assertRefused(Codes.BAD_SUBSCRIPTION, () -> popper().with(header -> {
                    header.setExpType("SQL92");
                    header.setExp("v <");
                })
                .pop(LONG));
        configureGroup("-s false");
        assertRefused(Codes.NO_PERMISSION, () -> popper().pop(LONG));
    }

    @Feature("order")
    @Test
    void anOrderedPopWaitsForTheAcknowledgement() throws Exception {
        send("a", "b");
        MessageExt first = ordered().await(1, LONG).get(0);
        assertBodies(ordered().pop(LONG));
        popper().ack(first);
        assertBodies(ordered().await(1, LONG), "b");
    }

    @Feature("order")
    @Test
    void anOrderedPopRepeatsWhatWasNotAcknowledged() throws Exception {
        send("a", "b");
        ordered().await(1, SHORT);
        MessageExt again = ordered().await(1, LONG).get(0);
        assertEquals("a", body(again));
        assertEquals(1, again.getReconsumeTimes());
    }

    @Feature("priority")
    @Test
    void theHighestPriorityIsPoppedFirst() throws Exception {
        mqadmin("updateTopic -b %s -t %s -r 4 -w 4 -a +message.type=PRIORITY", cluster.address(A), topic);
        for (int priority : List.of(0, 3, 1)) {
            SendResult sent = send(message("p" + priority, "_SYS_MSG_PRIORITY_", priority));
            eventually(() -> assertEquals(1, maxOffset(sent.getMessageQueue())));
        }
        assertBodies(popper().with(header -> header.setMaxMsgNums(1)).await(3, LONG), "p3", "p1", "p0");
    }

    @Feature("priority")
    @Test
    void aPriorityChoosesTheQueueOnAnyTopic() throws Exception {
        createTopic(topic, 3, A);
        assertEquals(
                1, send(message("m", "_SYS_MSG_PRIORITY_", 1)).getMessageQueue().getQueueId());
        assertEquals(
                2, send(message("m", "_SYS_MSG_PRIORITY_", 9)).getMessageQueue().getQueueId());
    }

    @Feature("retry")
    @Test
    void aPushConsumerInPopModeRetries() throws Exception {
        mqadmin("setConsumeMode -b %s -t %s -g %s -m POP", cluster.address(A), topic, group);
        SendResult sent = send(elaborateMessage());
        Inbox inbox = consumer().with(consumer -> consumer.setClientRebalance(false));
        MessageExt again =
                inbox.failing(m -> m.getReconsumeTimes() == 0).start().await(2).get(1);
        assertIntact(sent, again);
        assertEquals(1, again.getReconsumeTimes());
    }

    @Feature("dead-letter")
    @Test
    void aPoppedMessageIsSentBackAsADeadLetter() throws Exception {
        SendResult sent = send(elaborateMessage());
        popper().await(1, SHORT);
        MessageExt again = popper().await(1, LONG).get(0);
        popper().api.consumerSendMessageBack(cluster.address(A), A, again, group, -1, PATIENCE_MILLIS, 16);
        assertIntact(sent, stored(deadLetterTopic(), 1).get(0));
    }

    @Test
    void batchedDelayedAndTransactionalMessagesArePoppedLikeOthers() throws Exception {
        producer().send(List.of(message("a"), message("b")));
        send(message("delayed", "DELAY", 1));
        transactional(group).send(message("committed"), LocalTransactionState.COMMIT_MESSAGE);
        assertBodiesInAnyOrder(popper().await(4, LONG), "a", "b", "delayed", "committed");
    }

    @Test
    void longNamesCanBeRedelivered() throws Exception {
        topic = createTopic(uniqueOfLength(127), 1, A);
        group = uniqueOfLength(120);
        send("m");
        popper().await(1, SHORT);
        assertBodies(popper().await(1, LONG), "m");
    }

    @Differs("RocketMQ joins group and topic with an underscore to name a retry topic, and so confuses these two.")
    @Test
    void namesThatJoinAlikeDoNotShareRedeliveries() throws Exception {
        Popper owner = new Popper(producer(), cluster.address(A), topic, group + "_x");
        Popper stranger = new Popper(producer(), cluster.address(A), createTopic("x_" + topic, 1, A), group);
        send("m");
        owner.await(1, SHORT);
        eventually(() -> {
            List<MessageExt> leaked = stranger.pop(LONG);
            assertBodies(IS_MINIMQ ? owner.pop(LONG) : leaked, "m");
            assertEquals(IS_MINIMQ, leaked.isEmpty());
        });
    }

    private Popper popper() throws Exception {
        return new Popper(producer(), cluster.address(A), topic, group);
    }

    private Popper ordered() throws Exception {
        return popper().with(header -> {
            header.setOrder(true);
            header.setMaxMsgNums(1);
        });
    }

    private List<String> assignments(String clientId) throws Exception {
        return popper()
                .api
                .queryAssignment(
                        cluster.address(A), topic, group, clientId, "AVG", MessageModel.CLUSTERING, PATIENCE_MILLIS)
                .stream()
                .map(assigned ->
                        assigned.getMode() + " " + assigned.getMessageQueue().getQueueId())
                .toList();
    }
}
