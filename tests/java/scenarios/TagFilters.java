package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Wire.number;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Codes;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import java.util.Collections;
import java.util.List;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

@Feature("tag-filter")
class TagFilters extends Scenario {
    @Test
    void aConsumerGetsOnlyItsTags() throws Exception {
        sendTagged("a", "b", "c", "标签");
        Inbox inbox = consumer()
                .with(consumer -> consumer.subscribe(topic, "a || 标签"))
                .start();
        assertBodies(inbox.await("标签"), "a", "标签");
    }

    @Test
    void everyWayOfWritingAnExpression() throws Exception {
        send("untagged");
        sendTagged("a", "b", "A", "a b");
        assertBodies(matching("*"), "untagged", "a", "b", "A", "a b");
        assertBodies(matching(""), "untagged", "a", "b", "A", "a b");
        assertBodies(matching("a"), "a");
        assertBodies(matching("a||b"), "a", "b");
        assertBodies(matching("  b ||  a ||"), "a", "b");
        assertBodies(matching("a b"), "a b");
        assertBodies(matching("a || *"), "a");
        assertBodies(matching("a | b"));
    }

    @Test
    void tagsWithTheSameHashAreToldApart() throws Exception {
        sendTagged("Aa", "BB");
        assertBodies(
                consumer()
                        .with(consumer -> consumer.subscribe(topic, "BB"))
                        .start()
                        .await(1),
                "BB");
    }

    @Test
    void aPullThatMatchesNothingMovesPastWhatItSkipped() throws Exception {
        sendTagged("a", "a");
        assertEquals(2, number(assertCode(Codes.ALL_FILTERED, ask(pull(0, "subscription", "b"))), "nextBeginOffset"));
    }

    @Test
    void aMatchBehindALongRunOfOthers() throws Exception {
        producer().send(Collections.nCopies(3000, message("other", "TAGS", "other")));
        send(message("wanted", "TAGS", "wanted"));
        assertBodies(
                consumer()
                        .with(consumer -> consumer.subscribe(topic, "wanted"))
                        .start()
                        .await(1),
                "wanted");
    }

    @Test
    void delayedAndRetriedMessagesKeepTheirTag() throws Exception {
        send(message("other", "TAGS", "b", "DELAY", 1));
        send(message("wanted", "TAGS", "a", "DELAY", 1));
        Inbox inbox = consumer().with(consumer -> consumer.subscribe(topic, "a"));
        assertBodies(
                inbox.retryLevel(1)
                        .failing(m -> m.getReconsumeTimes() == 0)
                        .start()
                        .await(2),
                "wanted",
                "wanted");
    }

    private void sendTagged(String... tags) throws Exception {
        long last = 0;
        for (String tag : tags) {
            last = send(message(tag, "TAGS", tag)).getQueueOffset();
        }
        stored((int) last + 1);
    }

    private List<MessageExt> matching(String expression) throws Exception {
        return messages(ask(pull(0, "subscription", expression)));
    }
}
