package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.assertRefused;
import static fixture.Checks.body;
import static fixture.Checks.bytes;
import static fixture.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Codes;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.RequestCallback;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;

@Feature("request-reply")
class RequestReply extends Scenario {
    @Test
    void aRequestGetsItsReply() throws Exception {
        respond();
        // The requester hears replies on a connection that its heartbeat has registered.
        assertEquals("re: 你好", body(requester().request(message("你好"), PATIENCE_MILLIS)));
    }

    @Test
    void concurrentRequestersEachGetTheirOwn() throws Exception {
        respond();
        Map<String, String> replies = new ConcurrentHashMap<>();
        for (String question : List.of("a", "b")) {
            requester()
                    .request(
                            message(question),
                            new RequestCallback() {
                                @Override
                                public void onSuccess(Message reply) {
                                    if (reply != null) {
                                        replies.put(question, body(reply));
                                    }
                                }

                                @Override
                                public void onException(Throwable failure) {
                                    replies.put(question, failure.toString());
                                }
                            },
                            PATIENCE_MILLIS);
        }
        eventually(() -> assertEquals(Map.of("a", "re: a", "b", "re: b"), replies));
    }

    @Test
    void aReplyToARequesterThatIsGoneIsRefused() throws Exception {
        send(message("m", "REPLY_TO_CLIENT", "gone", "CORRELATION_ID", "1", "TTL", 3000));
        Message reply = MessageUtil.createReplyMessage(stored(1).get(0), bytes("late"));
        assertRefused(Codes.SYSTEM_ERROR, () -> producer().send(reply, new MessageQueue(reply.getTopic(), A, 0)));
    }

    private DefaultMQProducer requester() throws Exception {
        return start(newProducer());
    }

    private void respond() throws Exception {
        DefaultMQProducer responder = producer();
        Inbox inbox = consumer();
        inbox.consumer.registerMessageListener((MessageListenerConcurrently) (requests, context) -> {
            try {
                Message reply = MessageUtil.createReplyMessage(requests.get(0), bytes("re: " + body(requests.get(0))));
                responder.send(reply);
                return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
            } catch (Exception failure) {
                return ConsumeConcurrentlyStatus.RECONSUME_LATER;
            }
        });
        inbox.start();
    }
}
