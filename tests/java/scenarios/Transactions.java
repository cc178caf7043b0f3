package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Checks.bodies;
import static fixture.Checks.body;
import static fixture.Checks.eventually;
import static fixture.Cluster.IS_MINIMQ;
import static fixture.Wire.number;
import static fixture.Wire.request;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Codes;
import fixture.Differs;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import fixture.Transactional;
import java.util.List;
import java.util.Set;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;

@Feature("transaction")
class Transactions extends Scenario {
    private static final int COMMIT = 8;
    private static final int ROLLBACK = 12;

    @Test
    void aCommittedMessageArrivesIntact() throws Exception {
        SendResult sent = transactional(group).send(elaborateMessage(), LocalTransactionState.COMMIT_MESSAGE);
        MessageExt got = consumer().start().await(1).get(0);
        assertIntact(sent, got);
        assertEquals(group, got.getProperty("PGROUP"));
        assertEquals(COMMIT, got.getSysFlag() & ROLLBACK);
    }

    @Test
    void aRolledBackMessageNeverArrives() throws Exception {
        Transactional producer = transactional(group);
        producer.answer = Transactions::commitYes;
        producer.send(message("no"), LocalTransactionState.ROLLBACK_MESSAGE);
        producer.send(message("yes"), LocalTransactionState.UNKNOW);
        assertEquals(Set.of("yes"), Set.copyOf(bodies(stored(1))));
    }

    @Test
    void aCheckCarriesTheWholeMessageAndCommitsIt() throws Exception {
        Transactional producer = transactional(group);
        SendResult sent = producer.send(elaborateMessage(), LocalTransactionState.UNKNOW);
        MessageExt got = stored(1).get(0);
        MessageExt asked = producer.awaitCheck(1);
        assertEquals(0, got.getFlag(), "a commit after a check loses the flag");
        got.setFlag(elaborateMessage().getFlag());
        assertIntact(sent, got);
        assertIntact(sent, asked);
        assertEquals(topic, asked.getTopic());
        assertEquals(sent.getMsgId(), asked.getTransactionId());
    }

    @Test
    void checksGoOnWhileTheAnswerIsUnknown() throws Exception {
        Transactional producer = transactional(group);
        producer.answer = asked ->
                Transactional.number(asked) < 3 ? LocalTransactionState.UNKNOW : LocalTransactionState.COMMIT_MESSAGE;
        producer.send(message("m"), LocalTransactionState.UNKNOW);
        assertEquals("m", body(stored(1).get(0)));
        assertTrue(producer.checks.stream().anyMatch(asked -> Transactional.number(asked) >= 3), "not before");
        for (int number = 1; number <= 3; number++) {
            assertEquals("m", body(producer.awaitCheck(number)));
        }
    }

    @Test
    void aCheckRollsBack() throws Exception {
        Transactional producer = transactional(group);
        producer.answer = Transactions::commitYes;
        producer.send(message("no"), LocalTransactionState.UNKNOW);
        eventually(() -> assertFalse(producer.checks.isEmpty()));
        producer.send(message("yes"), LocalTransactionState.UNKNOW);
        assertEquals(Set.of("yes"), Set.copyOf(bodies(stored(1))));
    }

    @Test
    void anotherProducerOfTheGroupIsAskedWhenTheSenderIsGone() throws Exception {
        Transactional survivor = transactional(group);
        survivor.answer = Transactions::commitYes;
        survivor.send(message("no"), LocalTransactionState.ROLLBACK_MESSAGE);
        Transactional sender = transactional(group);
        sender.answer = asked -> LocalTransactionState.UNKNOW;
        sender.send(message("yes"), LocalTransactionState.UNKNOW);
        sender.client.shutdown();
        assertEquals("yes", body(stored(1).get(0)));
    }

    @Test
    void immunityTimePutsOffTheFirstCheck() throws Exception {
        Transactional producer = transactional(group);
        producer.send(message("m", "CHECK_IMMUNITY_TIME_IN_SECONDS", 5), LocalTransactionState.UNKNOW);
        eventually(() -> assertFalse(producer.checks.isEmpty()));
        assertTrue(System.currentTimeMillis() - producer.checks.get(0).getBornTimestamp() >= 5000);
    }

    @Test
    void aCommittedMessageIsFilteredIndexedAndRetried() throws Exception {
        Transactional producer = transactional(group);
        producer.send(message("other", "TAGS", "b"), LocalTransactionState.COMMIT_MESSAGE);
        producer.send(message("wanted", "TAGS", "a", "KEYS", "k"), LocalTransactionState.COMMIT_MESSAGE);
        Inbox inbox = consumer().with(consumer -> consumer.subscribe(topic, "a"));
        List<MessageExt> got = inbox.retryLevel(1)
                .failing(m -> m.getReconsumeTimes() == 0)
                .start()
                .await(2);
        assertEquals(Set.of("wanted"), Set.copyOf(bodies(got)));
        eventually(() -> assertEquals(
                1,
                inbox.received().stream()
                        .mapToInt(MessageExt::getReconsumeTimes)
                        .max()
                        .orElse(0)));
        assertEquals(
                "wanted",
                body(admin.queryMessage(topic, "k", 9, 0, Long.MAX_VALUE)
                        .getMessageList()
                        .get(0)));
    }

    @Test
    void aMessageTakesItsOffsetWhenItIsCommitted() throws Exception {
        RemotingCommand half = half("half");
        send("plain");
        assertCode(Codes.OK, end(half, COMMIT, group));
        assertBodies(stored(2), "plain", "half");
    }

    @Test
    void anotherGroupCannotCommit() throws Exception {
        assertNotEquals(Codes.OK, end(half("m"), COMMIT, "stranger").getCode());
        assertNothingStored();
    }

    @Differs("RocketMQ delivers once for every commit, even after a rollback. minimq settles a transaction once.")
    @Test
    void aRepeatedOrLateAnswer() throws Exception {
        RemotingCommand twice = half("twice");
        end(twice, COMMIT, group);
        end(twice, COMMIT, group);
        RemotingCommand late = half("late");
        end(late, ROLLBACK, group);
        end(late, COMMIT, group);
        send("marker");
        assertEquals(
                IS_MINIMQ ? List.of("twice", "marker") : List.of("twice", "twice", "late", "marker"),
                bodies(stored(2)));
    }

    private static LocalTransactionState commitYes(MessageExt asked) {
        return body(asked).equals("yes")
                ? LocalTransactionState.COMMIT_MESSAGE
                : LocalTransactionState.ROLLBACK_MESSAGE;
    }

    /** Stores a half message that nobody will be asked about. */
    private RemotingCommand half(String body) throws Exception {
        String properties = properties("TRAN_MSG", true, "PGROUP", group, "UNIQ_KEY", unique("id"));
        return assertCode(Codes.OK, ask(rawSend(body, "sysFlag", 4, "producerGroup", group, "properties", properties)));
    }

    private RemotingCommand end(RemotingCommand half, int verdict, String producerGroup) throws Exception {
        String id = half.getExtFields().get("msgId");
        return ask(request(
                Codes.END_TRANSACTION,
                "producerGroup",
                producerGroup,
                "topic",
                topic,
                "msgId",
                id,
                "commitLogOffset",
                MessageDecoder.decodeMessageId(id).getOffset(),
                "commitOrRollback",
                verdict,
                "tranStateTableOffset",
                number(half, "queueOffset"),
                "fromTransactionCheck",
                false));
    }
}
