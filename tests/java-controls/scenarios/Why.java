package scenarios;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.fastjson2.JSONObject;
import fixture.Feature;
import fixture.Scenario;
import java.util.function.Predicate;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

@Feature("controls")
class Why extends Scenario {
    @Test
    void theIdThatTheProducerGotLeadsToItsFate() throws Exception {
        String id = producer().send(order("42")).getMsgId();
        expect("id=" + id, "no_subscriber", "orders");
        listen(body -> true);
        expect("id=" + id, "committed", "client \"");
    }

    @Test
    void aTagFilterRejectsIt() throws Exception {
        listen(body -> true, consumer -> subscribe(consumer, "orders", MessageSelector.byTag("shipped")));
        Message message = order("42");
        message.setTags("paid");
        producer().send(message);
        expect("key=42", "filtered_out", "\"shipped\", and the message's tag is \"paid\"");
    }

    @Test
    void anSqlFilterRejectsItAndNeedsASettingInProduction() throws Exception {
        listen(body -> true, consumer -> subscribe(consumer, "orders", MessageSelector.bySql("region = 'eu'")));
        Message message = order("42");
        message.putUserProperty("region", "us");
        producer().send(message);
        expect("key=42", "filtered_out", "region is \"us\"");
        assertTrue(warnings().contains("enablePropertyFilter"));
    }

    @Test
    void itIsDelayedThenRetriedThenADeadLetter() throws Exception {
        listen(body -> false, consumer -> consumer.setMaxReconsumeTimes(2));
        Message message = order("42");
        message.setDelayTimeLevel(18);
        producer().send(message);
        expect("key=42", "delayed", "due in");
        minimq.post("clock/advance", "{'by':'2h'}");
        expect("key=42", "retrying", " of 2 is due in");
        minimq.advanceUntil("'for':'dead_lettered','group':'billing'");
        expect("key=42", "dead_letter", "3 failed attempts");
    }

    @Test
    void itWaitsBehindAFailingOrderedMessage() throws Exception {
        listen(body -> true, consumer -> consumer.registerMessageListener(
                (MessageListenerOrderly) (messages, context) -> ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT));
        DefaultMQProducer producer = producer();
        var queue = producer.fetchPublishMessageQueues("orders").get(0);
        String first = producer.send(order("41"), queue).getMsgId();
        producer.send(order("42"), queue);
        expect("key=42", "blocked", first);
    }

    @Test
    void itsTransactionIsOpenThenRolledBack() throws Exception {
        TransactionMQProducer producer = new TransactionMQProducer("shop");
        producer.setTransactionListener(new TransactionListener() {
            @Override
            public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
                return LocalTransactionState.UNKNOW;
            }

            @Override
            public LocalTransactionState checkLocalTransaction(MessageExt message) {
                return LocalTransactionState.ROLLBACK_MESSAGE;
            }
        });
        Message message = order("42");
        message.putUserProperty("CHECK_IMMUNITY_TIME_IN_SECONDS", "300");
        start(producer).sendMessageInTransaction(message, null);
        expect("key=42", "transaction_open", "Check 11 of 15");
        minimq.post("clock/advance", "{'by':'1h'}");
        expect("key=42", "rolled_back", "rolled the transaction back");
    }

    @Test
    void theDoctorObjectsOnlyOnceMembersDisagree() throws Exception {
        listen(body -> true);
        listen(body -> true);
        producer().send(order("42"));
        assertEquals("42", next());
        assertEquals("", warnings());
        listen(body -> true, consumer -> subscribe(consumer, "orders", MessageSelector.byTag("paid")));
        assertTrue(warnings().contains("subscribe differently"));
    }

    private String warnings() throws Exception {
        StringBuilder text = new StringBuilder();
        for (JSONObject finding : minimq.list("doctor").toList(JSONObject.class)) {
            if (finding.getString("severity").equals("warning")) {
                text.append(finding.getString("text")).append(finding.getString("fix"));
            }
        }
        return text.toString();
    }

    /** Asks until the client has done its part. */
    private void expect(String query, String reason, String words) throws Exception {
        Predicate<JSONObject> fits = it -> it.getString("reason").equals(reason) && it.getString("text").contains(words);
        long deadline = System.nanoTime() + 90_000_000_000L;
        while (true) {
            JSONObject message = minimq.get("why?" + query).getJSONArray("messages").getJSONObject(0);
            JSONObject verdict = message.getJSONArray("verdicts").getJSONObject(0);
            if (fits.test(verdict)) {
                return;
            }
            assertTrue(System.nanoTime() < deadline, message::toString);
            Thread.sleep(50);
        }
    }
}
