package scenarios;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Feature;
import fixture.Scenario;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

@Feature("controls")
class Time extends Scenario {
    private static final String CONSUMED_NOW = "{'for':'consumed','group':'billing','timeout':'0s'}";

    @Test
    void aTwoHourDelayPassesAtOnce() throws Exception {
        listen(body -> true);
        Message message = order("late");
        message.setDelayTimeLevel(18);
        producer().send(message);
        minimq.post("clock/advance", "{'by':'1h 50m'}");
        assertEquals(1, minimq.count("timers"));
        assertEquals(List.of(), drain());
        minimq.post("clock/advance", "{'by':'10m'}");
        assertEquals(List.of("late"), drain());
    }

    @Test
    void oneCallTakesAMessageThroughSixteenRetries() throws Exception {
        AtomicBoolean isFixed = new AtomicBoolean();
        listen(body -> isFixed.get());
        producer().send(order("poison"));
        var outcome = minimq.advanceUntil("'for':'dead_lettered','group':'billing','key':'poison'");
        assertEquals(17, outcome.getJSONArray("messages").getJSONObject(0).getIntValue("retries"));
        assertTrue(outcome.getLongValue("advanced_ms") > Duration.ofMinutes(4 * 60 + 40).toMillis());
        assertEquals(Collections.nCopies(17, "poison"), drain());
        // The group's offset has passed it, which must not count.
        minimq.refusal("wait", CONSUMED_NOW);

        isFixed.set(true);
        minimq.post("dead-letters/resend", "{'group':'billing'}");
        minimq.await("'for':'consumed','group':'billing','key':'poison'");
        assertEquals(List.of("poison"), drain());
    }

    @Test
    void theClockStopsOnceARetryHasSucceeded() throws Exception {
        AtomicInteger attempts = new AtomicInteger();
        listen(body -> attempts.incrementAndGet() == 3);
        minimq.post("messages", "{'topic':'orders','body':'much later','delay':'48h'}");
        put("flaky");
        minimq.advanceUntil("'for':'consumed','group':'billing','key':'flaky'");
        assertEquals(List.of("flaky", "flaky", "flaky"), drain());
        assertEquals(1, minimq.count("timers"));
    }

    @Test
    void whatAnOrderedConsumerGivesUpIsNotConsumed() throws Exception {
        listen(body -> false, consumer -> {
            consumer.setMaxReconsumeTimes(1);
            consumer.setSuspendCurrentQueueTimeMillis(10);
            consumer.registerMessageListener(
                    (MessageListenerOrderly) (messages, context) -> ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);
        });
        put("poison");
        minimq.await("'for':'dead_lettered','group':'billing','topic':'orders'");
        drain();
        minimq.refusal("wait", CONSUMED_NOW);
    }

    @Test
    void transactionChecksComeUntilTheProducerKnows() throws Exception {
        listen(body -> true);
        AtomicInteger checks = new AtomicInteger();
        TransactionMQProducer producer = new TransactionMQProducer("shop");
        producer.setTransactionListener(new TransactionListener() {
            @Override
            public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
                return LocalTransactionState.UNKNOW;
            }

            @Override
            public LocalTransactionState checkLocalTransaction(MessageExt message) {
                return checks.incrementAndGet() < 3 ? LocalTransactionState.UNKNOW : LocalTransactionState.COMMIT_MESSAGE;
            }
        });
        start(producer).sendMessageInTransaction(order("paid"), null);
        assertEquals("uncommitted", minimq.get("transactions").getJSONArray("items").getJSONObject(0).get("state"));
        minimq.advanceUntil("'for':'consumed','group':'billing'");
        assertEquals(List.of("paid"), drain());
        assertEquals(0, minimq.count("transactions"));
        // The half message and its commit are one send.
        assertEquals(1, minimq.await("'for':'sent'").getJSONArray("messages").size());
    }
}
