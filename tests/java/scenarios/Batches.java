package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Checks.bodies;
import static fixture.Checks.body;
import static fixture.Checks.eventually;
import static fixture.Wire.with;
import static fixture.Wire.withBody;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import fixture.Codes;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;

@Feature("batch")
class Batches extends Scenario {
    @Test
    void eachMessageGetsAnOffsetAndAnId() throws Exception {
        send("before");
        SendResult sent = producer().send(List.of(message("a"), message("b"), message("c")));
        List<MessageExt> got = stored(4);
        assertBodies(got, "before", "a", "b", "c");
        assertEquals(1, sent.getQueueOffset());
        List<MessageExt> batch = got.subList(1, 4);
        assertEquals(
                List.of(sent.getMsgId().split(",")),
                batch.stream().map(MessageExt::getMsgId).toList());
        assertEquals(
                List.of(sent.getOffsetMsgId().split(",")),
                batch.stream()
                        .map(message -> ((MessageClientExt) message).getOffsetMsgId())
                        .toList());
    }

    @Test
    void eachMessageKeepsItsOwnFields() throws Exception {
        SendResult sent = producer().send(List.of(elaborateMessage(), message("plain")));
        sent.setMsgId(sent.getMsgId().split(",")[0]);
        assertIntact(sent, stored(2).get(0));
        assertNull(stored(2).get(1).getTags());
        assertEquals(0, stored(2).get(1).getFlag());
    }

    @Test
    void eachMessageIsFilteredAndIndexed() throws Exception {
        producer().send(List.of(message("a", "TAGS", "x", "KEYS", "ka"), message("b", "TAGS", "y", "KEYS", "kb")));
        stored(2);
        assertBodies(messages(ask(pull(0, "subscription", "y"))), "b");
        eventually(() -> assertBodies(
                admin.queryMessage(topic, "ka", 9, 0, Long.MAX_VALUE).getMessageList(), "a"));
    }

    @Test
    void aThousandMessages() throws Exception {
        producer().send(IntStream.range(0, 1000).mapToObj(i -> message("m" + i)).toList());
        assertEquals(IntStream.range(0, 1000).mapToObj(i -> "m" + i).toList(), bodies(stored(1000)));
    }

    @Test
    void aBatchCreatesItsTopic() throws Exception {
        topic = unique("auto");
        producer().send(List.of(message("a"), message("b")));
        eventually(() -> assertEquals(1, route(topic).size()));
        assertBodies(consumer().start().await(2), "a", "b");
    }

    @Test
    void onlyTheFailedMessageOfABatchIsRetried() throws Exception {
        producer().send(List.of(message("a"), message("b")));
        Inbox inbox = consumer().retryLevel(1).failing(m -> body(m).equals("a") && m.getReconsumeTimes() == 0);
        assertBodies(inbox.start().await(3), "a", "b", "a");
    }

    @Test
    void aRetryTopicTakesNoBatch() throws Exception {
        assertCode(Codes.MESSAGE_ILLEGAL, ask(batch(encode(message("a")), "topic", retryTopic())));
    }

    @Test
    void aBatchOverTheSizeLimitStoresNothing() throws Exception {
        Message half = message("x".repeat(2_200_000));
        assertNotEquals(Codes.OK, ask(batch(encode(message("a"), half, half))).getCode());
        assertNothingStored();
    }

    @Test
    void aTruncatedBatchStoresNothing() throws Exception {
        byte[] whole = encode(message("a"), message("b".repeat(100)));
        assertNotEquals(
                Codes.OK, ask(batch(Arrays.copyOf(whole, whole.length - 50))).getCode());
        assertNothingStored();
    }

    @Test
    void aDelayInsideABatchIsIgnored() throws Exception {
        Message tomorrow = message("a", "TIMER_DELAY_SEC", 86_400);
        assertCode(Codes.OK, ask(batch(encode(tomorrow, message("b", "DELAY", 3)))));
        send("plain");
        assertBodies(stored(3), "a", "b", "plain");
    }

    private static byte[] encode(Message... messages) {
        return MessageDecoder.encodeMessages(List.of(messages));
    }

    private RemotingCommand batch(byte[] body, Object... fields) {
        return withBody(with(rawSend("", fields), "batch", true), body);
    }
}
