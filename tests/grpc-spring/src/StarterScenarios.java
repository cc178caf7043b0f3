package scenarios;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Feature;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.core.RocketMQClientTemplate;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ApplicationContext;

class StarterScenarios {
    private static final String RUN = "spring-" + UUID.randomUUID().toString().substring(24);

    private static ApplicationContext application;
    private static RocketMQClientTemplate template;

    @BeforeAll
    static void startApplication() throws Exception {
        // Listeners start with the application, so their topics have to exist first.
        for (String name : List.of("tagged", "flaky", "simple")) {
            admin("topic", topic(name));
        }
        admin("topic", topic("fifo"), "--type=FIFO", "--queues=2");
        admin("topic", topic("delay"), "--type=DELAY");
        admin("topic", topic("half"), "--type=TRANSACTION");
        admin("group", topic("fifo"), "--fifo");

        String endpoint = System.getenv("GRPC_ENDPOINT");
        application = new SpringApplicationBuilder(Application.class)
                // Closing the clients one by one would take longer than the scenarios.
                .registerShutdownHook(false)
                .properties("spring.main.banner-mode=off", "logging.level.root=error", "run=" + RUN)
                .properties(Map.of(
                        "rocketmq.producer.endpoints", endpoint,
                        "rocketmq.producer.topic", topic("half"),
                        "rocketmq.producer.request-timeout", 60,
                        "rocketmq.push-consumer.endpoints", endpoint,
                        "rocketmq.simple-consumer.endpoints", endpoint,
                        "rocketmq.simple-consumer.consumer-group", topic("simple"),
                        "rocketmq.simple-consumer.topic", topic("simple"),
                        "rocketmq.simple-consumer.tag", "*",
                        "rocketmq.simple-consumer.request-timeout", 60))
                .run();
        template = application.getBean(RocketMQClientTemplate.class);
    }

    @Test
    @Feature("tag-filter")
    void aListenerGetsItsTagOnly() throws Exception {
        template.syncSendNormalMessage(topic("tagged") + ":open", "open");
        template.syncSendNormalMessage(topic("tagged") + ":paid", "paid");
        assertEquals(List.of("paid"), take(Application.Paid.class, 1));
    }

    @Test
    @Feature("send")
    void theTemplateSendsAnObjectAndReceivesItsJson() throws Exception {
        var receipt = template.syncSendNormalMessage(topic("simple"), Map.of("order", 42));
        List<MessageView> received = new ArrayList<>();
        Await.until("a message", () -> received.addAll(template.receive(1, Duration.ofMinutes(5))));
        assertEquals(receipt.getMessageId(), received.get(0).getMessageId());
        assertEquals("{\"order\":42}", Application.body(received.get(0)));
        template.ack(received.get(0));
    }

    @Test
    @Feature("order")
    void fifoMessagesKeepTheirOrder() throws Exception {
        List<String> steps = List.of("created", "paid", "packed", "shipped", "delivered");
        steps.forEach(step -> template.syncSendFifoMessage(topic("fifo"), step, "order-1"));
        assertEquals(steps, take(Application.Fifo.class, steps.size()));
    }

    @Test
    @Feature("delay")
    void aDelayedMessageWaits() throws Exception {
        long start = System.currentTimeMillis();
        template.syncSendDelayMessage(topic("delay"), "later", Duration.ofSeconds(3));
        assertEquals(List.of("later"), take(Application.Delayed.class, 1));
        // RocketMQ's timer wheel rounds down to a second.
        assertTrue(System.currentTimeMillis() - start >= 2000);
    }

    @Test
    @Feature("transaction")
    void transactionsAreSettledByTheSenderOrByTheChecker() throws Exception {
        template.sendMessageInTransaction(topic("half"), "rolled back").getTransaction().rollback();
        template.sendMessageInTransaction(topic("half"), "committed").getTransaction().commit();
        template.sendMessageInTransaction(topic("half"), "left open");
        assertEquals(Set.of("committed", "left open"), Set.copyOf(take(Application.Committed.class, 2)));
    }

    @Test
    @Feature("retry")
    void aFailureIsRetried() throws Exception {
        template.syncSendNormalMessage(topic("flaky"), "attempt");
        assertEquals(List.of("attempt 1", "attempt 2"), take(Application.Flaky.class, 2));
    }

    private static String topic(String name) {
        return RUN + "-" + name;
    }

    private static List<String> take(Class<? extends Application.Inbox> listener, int count)
            throws InterruptedException {
        return Await.take(application.getBean(listener).bodies, count);
    }

    private static void admin(String... arguments) throws Exception {
        List<String> command = new ArrayList<>(List.of(arguments));
        command.add(0, System.getProperty("repository") + "/tests/support/admin.py");
        assertEquals(0, new ProcessBuilder(command).inheritIO().start().waitFor());
    }
}
