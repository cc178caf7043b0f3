package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertBodiesInAnyOrder;
import static fixture.Checks.assertRefused;
import static fixture.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Codes;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import java.util.List;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;

/** RocketMQ rounds a timer down to the second, so it may deliver up to a second early. */
@Feature("delay")
class Delays extends Scenario {
    private static final long DAY_MILLIS = 24 * 3600 * 1000;

    @Test
    void aDelayLevel() throws Exception {
        SendResult sent = send(elaborateMessage("DELAY", 2));
        MessageExt got = consumer().start().await(1).get(0);
        assertIntact(sent, got);
        assertWaited(2000, got);
        assertEquals(topic, got.getProperty("REAL_TOPIC"));
        assertEquals("0", got.getProperty("REAL_QID"));
    }

    @Test
    void messagesOfOneLevelKeepTheirOrderAndTheirQueue() throws Exception {
        createTopic(topic, 2, A);
        for (String body : List.of("a", "b", "c")) {
            producer().send(message(body, "DELAY", 1), new MessageQueue(topic, A, 1));
        }
        eventually(() -> assertBodies(messages(ask(pull(0, "queueId", 1))), "a", "b", "c"));
    }

    @Test
    void aLevelBeyondTheLastIsTheLast() throws Exception {
        send(message("m", "DELAY", 99));
        assertWaited(1000, stored(1).get(0));
        assertEquals(18, stored(1).get(0).getDelayTimeLevel());
    }

    @Test
    void noDelayForLevelZeroOrATimeInThePast() throws Exception {
        send(message("zero", "DELAY", 0));
        send(message("negative", "DELAY", -1));
        send(message("past", "TIMER_DELIVER_MS", 1));
        send("plain");
        assertBodies(stored(4), "zero", "negative", "past", "plain");
    }

    @Test
    void aTimerInSeconds() throws Exception {
        SendResult sent = send(elaborateMessage("TIMER_DELAY_SEC", 3));
        assertIntact(sent, stored(1).get(0));
        assertWaited(2000, stored(1).get(0));
    }

    @Test
    void aTimerInMilliseconds() throws Exception {
        send(message("m", "TIMER_DELAY_MS", 3000));
        assertWaited(2000, stored(1).get(0));
    }

    @Test
    void aTimerAtAGivenTime() throws Exception {
        long due = System.currentTimeMillis() + 3000;
        send(message("m", "TIMER_DELIVER_MS", due));
        assertTrue(stored(1).get(0).getStoreTimestamp() >= due - 1000);
    }

    @Test
    void aPendingTimerTakesNoOffsetAndHoldsNothingBack() throws Exception {
        send(message("tomorrow", "TIMER_DELAY_MS", DAY_MILLIS));
        send(message("soon", "TIMER_DELAY_MS", 1500));
        assertBodies(stored(1), "soon");
        assertEquals(1, maxOffset(queue()));
    }

    @Test
    void aLevelBeatsATimerAndSecondsBeatMilliseconds() throws Exception {
        send(message("level", "DELAY", 1, "TIMER_DELAY_MS", DAY_MILLIS));
        send(message("seconds", "TIMER_DELAY_SEC", 1, "TIMER_DELAY_MS", DAY_MILLIS));
        assertBodiesInAnyOrder(stored(2), "level", "seconds");
    }

    @Test
    void threeDaysIsTheLimit() throws Exception {
        send(message("m", "TIMER_DELAY_MS", 3 * DAY_MILLIS));
        assertRefused(Codes.MESSAGE_ILLEGAL, () -> send(message("m", "TIMER_DELAY_MS", 3 * DAY_MILLIS + 60_000)));
        assertRefused(Codes.MESSAGE_ILLEGAL, () -> send(message("m", "TIMER_DELIVER_MS", Long.MAX_VALUE)));
        assertRefused(Codes.MESSAGE_ILLEGAL, () -> send(message("m", "TIMER_DELAY_MS", "soon")));
        assertNothingStored();
    }

    @Test
    void aRetryDoesNotWaitForTheTimerAgain() throws Exception {
        send(message("m", "TIMER_DELAY_SEC", 1));
        Inbox inbox = consumer()
                .retryLevel(1)
                .failing(message -> message.getReconsumeTimes() == 0)
                .start();
        assertNull(inbox.await(2).get(1).getProperty("TIMER_DELAY_SEC"));
    }

    @Test
    void aDelayedMessageIsFoundByKeyOnceDelivered() throws Exception {
        send(message("m", "DELAY", 1, "KEYS", "k"));
        eventually(() -> assertBodies(
                admin.queryMessage(topic, "k", 9, 0, Long.MAX_VALUE).getMessageList(), "m"));
    }

    private static void assertWaited(long millis, MessageExt message) {
        long waited = message.getStoreTimestamp() - message.getBornTimestamp();
        assertTrue(waited >= millis, "delivered after " + waited + " ms");
    }
}
