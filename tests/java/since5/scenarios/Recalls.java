package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertRefused;
import static fixture.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import fixture.Codes;
import fixture.Feature;
import fixture.Scenario;
import org.apache.rocketmq.client.producer.SendResult;
import org.junit.jupiter.api.Test;

@Feature("recall")
class Recalls extends Scenario {
    @Test
    void aRecalledMessageNeverArrives() throws Exception {
        send("first");
        SendResult sent = send(message("recalled", "TIMER_DELAY_SEC", 8));
        assertEquals(sent.getMsgId(), producer().recallMessage(topic, sent.getRecallHandle()));
        assertEquals(sent.getMsgId(), producer().recallMessage(topic, sent.getRecallHandle()));
        send(message("kept", "TIMER_DELAY_SEC", 9));
        assertBodies(stored(2), "first", "kept");
    }

    @Test
    void onlyTimersHaveAHandle() throws Exception {
        assertNull(send(message("plain")).getRecallHandle());
        assertNull(send(message("level", "DELAY", 1)).getRecallHandle());
    }

    @Test
    void tooLate() throws Exception {
        SendResult sent = send(message("m", "TIMER_DELAY_SEC", 2));
        stored(1);
        eventually(() ->
                assertRefused(Codes.ILLEGAL_OPERATION, () -> producer().recallMessage(topic, sent.getRecallHandle())));
    }

    @Test
    void aHandleOfAnotherTopic() throws Exception {
        SendResult sent = send(message("m", "TIMER_DELAY_SEC", 600));
        String other = createTopic(unique("other"), 1, A);
        assertRefused(Codes.ILLEGAL_OPERATION, () -> producer().recallMessage(other, sent.getRecallHandle()));
    }
}
