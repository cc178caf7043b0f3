package minimq.spring;

import static minimq.spring.Scenarios.DEADLINE_MS;
import static minimq.spring.Scenarios.NUMBERS;
import static minimq.spring.Scenarios.expect;
import static minimq.spring.Scenarios.name;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Set;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.trace.AsyncTraceDispatcher;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.core.RocketMQLocalRequestCallback;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.apache.rocketmq.spring.support.DefaultRocketMQListenerContainer;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.context.ApplicationContext;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Component;

/** Scenarios for rocketmq-spring-boot-starter: its template, and the beans in {@link Listeners}. */
@Component
class StarterScenarios {
    record Order(int id, String city) {}

    private final RocketMQTemplate template;
    private final ApplicationContext beans;

    StarterScenarios(@Qualifier("rocketMQTemplate") RocketMQTemplate template, ApplicationContext beans) {
        this.template = template;
        this.beans = beans;
    }

    void addTo(Scenarios scenarios) {
        Scenarios.Client starter = scenarios.new Client("Spring Boot starter 2.3.6");
        sending(starter);
        consuming(starter);
        conversations(starter);
    }

    private void sending(Scenarios.Client starter) {
        starter.scenario("send", "an object arrives as JSON with its id, tag, keys and headers", () -> {
            Message<Order> order = MessageBuilder.withPayload(new Order(7, "杭州"))
                    .setHeader("KEYS", "k1").setHeader("colour", "red").build();
            String id = template.syncSend(name("plain") + ":paid", order).getMsgId();
            MessageExt got = beans.getBean(Listeners.Plain.class).next();
            expect(new String(got.getBody(), StandardCharsets.UTF_8), "{\"id\":7,\"city\":\"杭州\"}");
            expect(List.of(got.getMsgId(), got.getTags(), got.getKeys(), got.getProperty("colour")),
                    List.of(id, "paid", "k1", "red"));
        });
        starter.scenario("send", "asynchronous and one-way sends arrive", () -> {
            Outcome outcome = new Outcome();
            template.asyncSend(name("modes"), "async", outcome);
            expect(outcome.next(), SendStatus.SEND_OK);
            template.sendOneWay(name("modes"), "one-way");
            expect(beans.getBean(Listeners.Modes.class).takeSorted(2), List.of("async", "one-way"));
        });
        starter.scenario("batch", "a batch is stored as separate messages", () -> {
            template.syncSend(name("batch"), NUMBERS.stream().map(StarterScenarios::message).toList());
            expect(beans.getBean(Listeners.Batch.class).take(NUMBERS.size()), NUMBERS);
        });
        starter.scenario("compression", "a large body arrives whole", () -> {
            String body = "0123456789".repeat(20_000);
            template.syncSend(name("large"), body);
            expect(beans.getBean(Listeners.Large.class).next(), body);
        });
        starter.scenario("namespace", "a template and a listener meet in their namespace", () -> {
            beans.getBean(Listeners.BlueTemplate.class).syncSend(name("blue"), "inside");
            expect(beans.getBean(Listeners.Blue.class).next(), "inside");
        });
        starter.scenario("trace", "consuming leaves a trace record", () -> {
            // Traces go through a hidden producer, which drops one if its route takes three seconds.
            var dispatcher = beans.getBeansOfType(DefaultRocketMQListenerContainer.class).values().stream()
                    .filter(container -> container.getTopic().equals(name("traced")))
                    .findFirst().orElseThrow().getConsumer().getTraceDispatcher();
            @SuppressWarnings("deprecation")
            var hidden = ((AsyncTraceDispatcher) dispatcher).getTraceProducer().getDefaultMQProducerImpl();
            hidden.getMqClientFactory().getClientConfig().setMqClientApiTimeout((int) DEADLINE_MS);
            String id = template.syncSend(name("traced"), "traced").getMsgId();
            expect(beans.getBean(Listeners.Traces.class).next().contains(id), true);
        });
        starter.scenario("delay", "a delay level and a delay time hold messages back", () -> {
            long start = System.currentTimeMillis();
            template.syncSend(name("delayed"), message("level"), DEADLINE_MS, 3);
            template.syncSendDelayTimeSeconds(name("delayed"), "time", 4);
            Inbox<String> inbox = beans.getBean(Listeners.Delayed.class);
            String first = inbox.next();
            expect(System.currentTimeMillis() - start > 2900, true);
            expect(Set.of(first, inbox.next()), Set.of("level", "time"));
        });
    }

    private void consuming(Scenarios.Client starter) {
        starter.scenario("order", "messages with one key arrive in order", () -> {
            NUMBERS.forEach(body -> template.syncSendOrderly(name("ordered"), body, "order-1"));
            expect(beans.getBean(Listeners.Ordered.class).take(NUMBERS.size()), NUMBERS);
        });
        starter.scenario("tag-filter", "only the subscribed tags arrive", () -> {
            List.of("A", "B", "C").forEach(tag -> template.syncSend(name("tags") + ":" + tag, tag));
            expect(beans.getBean(Listeners.Tags.class).take(2), List.of("A", "C"));
        });
        starter.scenario("sql-filter", "only messages whose headers match arrive", () -> {
            for (String price : List.of("5", "50", "500", "20")) {
                template.syncSend(name("prices"), MessageBuilder.withPayload(price).setHeader("price", price).build());
            }
            expect(beans.getBean(Listeners.Prices.class).take(2), List.of("50", "20"));
        });
        starter.scenario("push", "a listener reads the queues of both brokers", () -> {
            NUMBERS.forEach(body -> template.syncSend(name("spread"), body));
            expect(beans.getBean(Listeners.Spread.class).takeSorted(NUMBERS.size()), NUMBERS);
        });
        starter.scenario("broadcast", "every member gets every message", () -> {
            template.syncSend(name("all"), "news");
            expect(beans.getBean(Listeners.FirstOfAll.class).next(), "news");
            expect(beans.getBean(Listeners.SecondOfAll.class).next(), "news");
        });
        // On RocketMQ the listener waits for its next route poll and the rebalance after that.
        starter.minimqOnly("push", "a listener started before its topic exists gets the first messages", () -> {
            NUMBERS.forEach(body -> template.syncSend(name("new"), body));
            expect(beans.getBean(Listeners.BeforeTopic.class).takeSorted(NUMBERS.size()), NUMBERS);
        });
        starter.scenario("pull", "the template receives", () -> {
            // It starts at the end of the queue, at a moment of its own.
            List<String> got = List.of();
            long end = System.currentTimeMillis() + DEADLINE_MS;
            while (got.isEmpty() && System.currentTimeMillis() < end) {
                template.syncSend(name("pulled"), "probe");
                got = template.receive(String.class, 1000);
            }
            expect(Set.copyOf(got), Set.of("probe"));
        });
        starter.scenario("retry", "a message whose listener throws comes again", () -> {
            String id = template.syncSend(name("flaky"), "flaky").getMsgId();
            MessageExt again = beans.getBean(Listeners.Flaky.class).take(2).get(1);
            expect(List.of(again.getTopic(), again.getMsgId(), again.getReconsumeTimes()),
                    List.of(name("flaky"), id, 1));
        });
        starter.scenario("dead-letter", "a message that keeps failing becomes a dead letter", () -> {
            template.syncSend(name("failing"), "poison");
            expect(beans.getBean(Listeners.DeadLetters.class).next(), "poison");
        });
    }

    private void conversations(Scenarios.Client starter) {
        starter.scenario("transaction", "a commit delivers and a rollback does not", () -> {
            template.sendMessageInTransaction(name("settled"), message("ROLLBACK/ROLLBACK"), null);
            template.sendMessageInTransaction(name("settled"), message("COMMIT/UNKNOWN"), null);
            expect(beans.getBean(Listeners.Settled.class).next(), "COMMIT/UNKNOWN");
        });
        starter.scenario("transaction", "a check-back settles an open transaction", () -> {
            template.sendMessageInTransaction(name("checked"), message("UNKNOWN/ROLLBACK"), null);
            template.sendMessageInTransaction(name("checked"), message("UNKNOWN/COMMIT"), null);
            expect(beans.getBean(Listeners.Checked.class).next(), "UNKNOWN/COMMIT");
        });
        // The blocking form of this Java client reports a timeout as soon as it has sent, on any server.
        starter.scenario("request-reply", "an asynchronous request gets its reply", () -> {
            Reply reply = new Reply();
            template.sendAndReceive(name("ask"), "ping", reply, DEADLINE_MS);
            expect(reply.next(), "PING");
        });
    }

    private static Message<String> message(String body) {
        return MessageBuilder.withPayload(body).build();
    }

    private static final class Outcome extends Inbox<Object> implements SendCallback {
        @Override
        public void onSuccess(SendResult result) {
            put(result.getSendStatus());
        }

        @Override
        public void onException(Throwable failure) {
            put(failure);
        }
    }

    private static final class Reply extends Inbox<Object> implements RocketMQLocalRequestCallback<String> {
        @Override
        public void onSuccess(String reply) {
            put(reply);
        }

        @Override
        public void onException(Throwable failure) {
            put(failure);
        }
    }
}
