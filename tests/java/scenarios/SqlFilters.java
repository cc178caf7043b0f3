package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertBodiesInAnyOrder;
import static fixture.Checks.assertCode;
import static fixture.Checks.assertRefused;
import static fixture.Checks.bodies;
import static fixture.Wire.json;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Codes;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import java.util.List;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;

@Feature("sql-filter")
class SqlFilters extends Scenario {
    @Test
    void aConsumerGetsOnlyWhatMatches() throws Exception {
        Inbox inbox = selecting("TAGS = 'order' AND price BETWEEN 10 AND 20").start();
        send(message("cheap", "TAGS", "order", "price", 9));
        send(message("other", "TAGS", "refund", "price", 15));
        send(message("priceless", "TAGS", "order"));
        send(message("wanted", "TAGS", "order", "price", 20));
        assertBodies(inbox.await(1), "wanted");
    }

    @Test
    void aBadExpressionStopsTheConsumerFromStarting() throws Exception {
        assertRefused(Codes.BAD_SUBSCRIPTION, () -> selecting("price >").start());
    }

    @Test
    void badExpressions() throws Exception {
        for (String sql : List.of(
                "a =",
                "(a = 1",
                "a = 'open",
                "a > 'text'",
                "a IN (1, 2)",
                "a IN ()",
                "a BETWEEN 5 AND 1",
                "a == 1",
                "a != 1",
                "1")) {
            var check = json(
                    Codes.CHECK_SUBSCRIPTION,
                    "{'clientId':'c','group':'%s','subscriptionData':"
                            + "{'topic':'%s','expressionType':'SQL92','subString':'%s'}}",
                    group,
                    topic,
                    sql);
            assertEquals(Codes.BAD_SUBSCRIPTION, ask(check).getCode(), sql);
        }
    }

    @Test
    void numbers() throws Exception {
        sendWithValues("1", "2", "10", "-3");
        assertMatches("v = 2", "2");
        assertMatches("v <> 2", "1", "10", "-3");
        assertMatches("v > 2", "10");
        assertMatches("v >= 2", "2", "10");
        assertMatches("v < 1", "-3");
        assertMatches("v <= -3", "-3");
        assertMatches("v > 1.5", "2", "10");
        assertMatches("2 < v", "10");
        assertMatches("v BETWEEN 1 AND 2", "1", "2");
        assertMatches("v NOT BETWEEN 1 AND 2", "10", "-3");
    }

    @Test
    void valuesOfAnotherTypeDoNotMatch() throws Exception {
        sendWithValues("1", "1.5", "text", "9999999999");
        assertMatches("v > 0", "1");
        assertMatches("NOT (v > 5)", "1");
        assertMatches("v > 0.5", "1", "1.5", "9999999999");
        assertMatches("v > 3000000000", "9999999999");
    }

    @Test
    void strings() throws Exception {
        sendWithValues("abc", "ABC", "it's", "值");
        assertMatches("v = 'abc'", "abc");
        assertMatches("v = 'it''s'", "it's");
        assertMatches("v = '值'", "值");
        assertMatches("v in ('abc', '值')", "abc", "值");
        assertMatches("v NOT IN ('abc', '值')", "ABC", "it's");
        assertMatches("v CONTAINS 'b'", "abc");
        assertMatches("v STARTSWITH 'AB'", "ABC");
        assertMatches("v NOT ENDSWITH 'c'", "ABC", "it's", "值");
        assertMatches("V = 'abc'");
    }

    @Test
    void booleans() throws Exception {
        sendWithValues("true", "TRUE", "false", "other");
        assertMatches("v = TRUE", "true", "TRUE");
        assertMatches("v = FALSE", "false", "other");
        assertMatches("TRUE", "true", "TRUE", "false", "other");
    }

    @Test
    void aMissingPropertyIsNeitherTrueNorFalse() throws Exception {
        send("missing");
        sendWithValues("1");
        assertMatches("v IS NULL", "missing");
        assertMatches("v IS NOT NULL", "1");
        assertMatches("v > 5");
        assertMatches("NOT (v > 5)", "1");
        assertMatches("v NOT IN ('2')", "1");
        assertMatches("v > 5 OR TRUE", "missing", "1");
        assertMatches("NOT (v > 5 AND FALSE)", "missing", "1");
    }

    @Test
    void andBindsTighterThanOr() throws Exception {
        sendWithValues("1", "2");
        assertMatches("v = 1 OR v = 2 AND v = 3", "1");
        assertMatches("(v = 1 OR v = 2) AND v = 2", "2");
    }

    @Test
    void batchedDelayedAndRetriedMessagesAreFiltered() throws Exception {
        Inbox inbox = selecting("v = 1")
                .retryLevel(1)
                .failing(message -> message.getReconsumeTimes() == 0)
                .start();
        producer().send(List.of(message("no", "v", 0), message("batched", "v", 1)));
        send(message("no", "v", 0, "DELAY", 1));
        send(message("delayed", "v", 1, "DELAY", 1));
        assertBodiesInAnyOrder(inbox.await(4), "batched", "batched", "delayed", "delayed");
    }

    private Inbox selecting(String sql) throws Exception {
        return consumer().with(consumer -> consumer.subscribe(topic, MessageSelector.bySql(sql)));
    }

    private void sendWithValues(String... values) throws Exception {
        long last = 0;
        for (String value : values) {
            last = send(message(value, "v", value)).getQueueOffset();
        }
        stored((int) last + 1);
    }

    private RemotingCommand select(String sql) {
        return pull(0, "expressionType", "SQL92", "subscription", sql);
    }

    private void assertMatches(String sql, String... expected) throws Exception {
        RemotingCommand reply = ask(select(sql));
        assertEquals(List.of(expected), bodies(messages(reply)), sql + ": " + reply.getRemark());
        assertCode(expected.length == 0 ? Codes.ALL_FILTERED : Codes.OK, reply);
    }
}
