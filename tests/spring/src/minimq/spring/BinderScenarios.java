package minimq.spring;

import static minimq.spring.Scenarios.NUMBERS;
import static minimq.spring.Scenarios.expect;
import static minimq.spring.Scenarios.name;

import java.util.List;
import java.util.function.Consumer;
import org.springframework.cloud.stream.function.StreamBridge;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.messaging.support.MessageBuilder;

/** Scenarios for Spring Cloud Stream's RocketMQ binder. The bindings are in application.yaml. */
@Configuration(proxyBeanMethods = false)
class BinderScenarios {
    private final Inbox<String> plain = new Inbox<>();
    private final Inbox<String> tagged = new Inbox<>();
    private final Inbox<String> delayed = new Inbox<>();
    private final Inbox<String> failing = new Inbox<>();

    @Bean
    Consumer<String> plainInput() {
        return plain::put;
    }

    @Bean
    Consumer<String> taggedInput() {
        return tagged::put;
    }

    @Bean
    Consumer<String> delayedInput() {
        return delayed::put;
    }

    @Bean
    Consumer<String> failingInput() {
        return body -> {
            failing.put(body);
            throw new IllegalStateException("this function always fails");
        };
    }

    /** A first send binds its topic, in a map that is not safe for two threads. */
    private synchronized void send(StreamBridge bridge, String topic, Object message) {
        bridge.send(topic, message);
    }

    void addTo(Scenarios scenarios, StreamBridge bridge) {
        Scenarios.Client binder = scenarios.new Client("Spring Cloud Stream 2023.0.3.3");
        binder.scenario("send", "a function gets what the bridge sends to both brokers", () -> {
            NUMBERS.forEach(body -> send(bridge, name("stream"), body));
            expect(plain.takeSorted(NUMBERS.size()), NUMBERS);
        });
        binder.scenario("tag-filter", "an ordered function gets only the subscribed tags", () -> {
            for (String tag : List.of("A", "B", "C")) {
                send(bridge, name("stream-tags"), MessageBuilder.withPayload(tag).setHeader("TAGS", tag).build());
            }
            expect(tagged.take(2), List.of("A", "C"));
        });
        binder.scenario("delay", "a delay level holds a message back", () -> {
            long start = System.currentTimeMillis();
            send(bridge, name("stream-delayed"), MessageBuilder.withPayload("later").setHeader("DELAY", 3).build());
            expect(delayed.next(), "later");
            expect(System.currentTimeMillis() - start > 2900, true);
        });
        binder.scenario("retry", "a message whose function throws comes again from the broker", () -> {
            send(bridge, name("stream-failing"), "flaky");
            expect(failing.take(2), List.of("flaky", "flaky"));
        });
    }
}
