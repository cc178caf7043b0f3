package scenarios;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Feature;
import fixture.Scenario;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Predicate;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.junit.jupiter.api.Test;

@Feature("controls")
class Grpc extends Scenario {
    private static final ClientServiceProvider SDK = ClientServiceProvider.loadService();
    private static final Map<String, FilterExpression> ORDERS = Map.of("orders", FilterExpression.SUB_ALL);

    @Test
    void aConsumerGetsExactlyTheMessagesOfEachTest() throws Exception {
        push(body -> true);
        for (int test = 0; test < 5; test++) {
            assertRoundIsDelivered("test" + test);
            minimq.post(test % 2 == 0 ? "reset" : "topics/orders/purge", "");
        }
    }

    @Test
    void aTwoHourDelayPassesAtOnce() throws Exception {
        push(body -> true);
        long due = System.currentTimeMillis() + Duration.ofHours(2).toMillis();
        sender().send(message("late").setDeliveryTimestamp(due).build());
        assertEquals(List.of(), drain());
        minimq.post("clock/advance", "{'by':'2h'}");
        assertEquals(List.of("late"), drain());
    }

    @Test
    void oneCallTakesAMessageThroughSixteenRetries() throws Exception {
        AtomicBoolean isFixed = new AtomicBoolean();
        push(body -> isFixed.get());
        put("poison");
        minimq.advanceUntil("'for':'dead_lettered','group':'billing','topic':'orders'");
        assertEquals(Collections.nCopies(17, "poison"), drain());
        minimq.refusal("wait", "{'for':'consumed','group':'billing','timeout':'0s'}");

        isFixed.set(true);
        minimq.post("dead-letters/resend", "{'group':'billing'}");
        minimq.await("'for':'consumed','group':'billing'");
        assertEquals(List.of("poison"), drain());
    }

    @Test
    void advancingEndsAnInvisibleTime() throws Exception {
        SimpleConsumer consumer = simple();
        put("a");
        assertEquals(1, receive(consumer).getDeliveryAttempt());
        minimq.post("clock/advance", "{'by':'1h'}");
        MessageView again = receive(consumer);
        assertEquals(2, again.getDeliveryAttempt());

        minimq.fault("'on':'ack','fault':'busy','times':1");
        assertThrows(ClientException.class, () -> consumer.ack(again));
        consumer.ack(again);
        minimq.await("'for':'consumed','group':'billing'");
    }

    @Test
    void skippingTimeNeverFailsAHealthySimpleConsumer() throws Exception {
        receiveOnFourThreads(body -> {
            work();
            return true;
        });
        put("healthy");
        minimq.refusal("clock/advance", "{'until':{'for':'dead_lettered','group':'billing','timeout':'3s'}}");
        assertEquals(List.of("healthy"), drain());
    }

    @Test
    void aSimpleConsumerMayStillAcknowledgeAfterTimeWasSkippedAroundIt() throws Exception {
        SimpleConsumer consumer = simple();
        put("slow");
        MessageView held = receive(consumer);
        minimq.post("messages", "{'topic':'reminders','body':'late','delay':'2h'}");
        minimq.advanceUntil("'for':'published','topic':'reminders'");
        consumer.ack(held);
        minimq.await("'for':'consumed','group':'billing'");
    }

    @Test
    void skippingTimeTakesWhatIsNeverAcknowledgedToItsDeadLetter() throws Exception {
        receiveOnFourThreads(body -> false);
        put("poison");
        minimq.advanceUntil("'for':'dead_lettered','group':'billing'");
        assertEquals(Collections.nCopies(17, "poison"), drain());
    }

    @Test
    void aRefusalReachesTheProducer() throws Exception {
        Producer producer = sender();
        for (String fault : List.of("busy", "refused", "disk_full")) {
            minimq.fault("'on':'send','fault':'%s'".formatted(fault));
            var refusal = assertThrows(ClientException.class, () -> producer.send(message("a").build()));
            assertTrue(refusal.getMessage().contains("injected"), refusal::toString);
            minimq.delete("faults");
        }
        assertEquals(0, minimq.count("messages"));
    }

    @Test
    void aProducerSendsAgainAfterADroppedConnection() throws Exception {
        Producer producer = sender();
        minimq.fault("'on':'send','fault':'disconnect','times':1");
        producer.send(message("a").build());
        assertEquals(1, minimq.count("messages"));
        assertEquals(0, minimq.get("status").getJSONObject("totals").getIntValue("faults"));
    }

    @Test
    void aDuplicateReachesTheListenerTwice() throws Exception {
        push(body -> true);
        minimq.fault("'on':'receive','fault':'duplicate','times':1");
        put("twice");
        assertEquals(List.of("twice", "twice"), List.of(next(), next()));
    }

    @Test
    void aProducerFailsOverToTheSecondBroker() throws Exception {
        Producer producer = sender();
        minimq.post("brokers/broker-a/stop", "");
        for (int number = 0; number < 8; number++) {
            producer.send(message("a").build());
        }
        var stored = minimq.get("messages").getJSONArray("items");
        assertEquals(Collections.nCopies(8, "broker-b"), stored.stream().map(it -> ((Map<?, ?>) it).get("broker")).toList());
    }

    private SimpleConsumer simple() throws Exception {
        SimpleConsumer consumer = SDK.newSimpleConsumerBuilder()
                .setClientConfiguration(configuration())
                .setConsumerGroup("billing")
                .setSubscriptionExpressions(ORDERS)
                .setAwaitDuration(Duration.ofSeconds(1))
                .build();
        closeLater(consumer);
        minimq.await("'for':'ready','group':'billing'");
        return consumer;
    }

    private void receiveOnFourThreads(Predicate<String> handles) throws Exception {
        SimpleConsumer consumer = simple();
        ExecutorService threads = Executors.newCachedThreadPool();
        for (int thread = 0; thread < 4; thread++) {
            // It ends with the exception that a closed consumer throws.
            threads.submit(() -> {
                while (true) {
                    MessageView message = receive(consumer);
                    String body = UTF_8.decode(message.getBody()).toString();
                    inbox.add(body);
                    if (handles.test(body)) {
                        consumer.ack(message);
                    }
                }
            });
        }
        threads.shutdown();
    }

    private static MessageView receive(SimpleConsumer consumer) throws ClientException {
        List<MessageView> received = List.of();
        while (received.isEmpty()) {
            received = consumer.receive(1, Duration.ofHours(1));
        }
        return received.get(0);
    }

    private void push(Predicate<String> handles) throws Exception {
        closeLater(SDK.newPushConsumerBuilder()
                .setClientConfiguration(configuration())
                .setConsumerGroup("billing")
                .setSubscriptionExpressions(ORDERS)
                .setMessageListener(message -> {
                    String body = UTF_8.decode(message.getBody()).toString();
                    inbox.add(body);
                    return handles.test(body) ? ConsumeResult.SUCCESS : ConsumeResult.FAILURE;
                })
                .build());
        minimq.await("'for':'ready','group':'billing'");
    }

    private Producer sender() throws ClientException {
        Producer producer = SDK.newProducerBuilder().setClientConfiguration(configuration()).setTopics("orders").build();
        closeLater(producer);
        return producer;
    }

    private static MessageBuilder message(String body) {
        return SDK.newMessageBuilder().setTopic("orders").setBody(body.getBytes(UTF_8));
    }

    private ClientConfiguration configuration() {
        return ClientConfiguration.newBuilder()
                .setEndpoints(minimq.grpc)
                .enableSsl(false)
                .setRequestTimeout(Duration.ofSeconds(60))
                .build();
    }
}
