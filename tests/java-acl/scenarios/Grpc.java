package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.bytes;
import static fixture.Checks.eventuallyGet;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Feature;
import fixture.GuardedScenario;
import java.time.Duration;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.StaticSessionCredentialsProvider;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.java.exception.UnauthorizedException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

@Feature("security")
class Grpc extends GuardedScenario {
    private static final ClientServiceProvider SDK = ClientServiceProvider.loadService();
    private static final Duration HIDDEN = Duration.ofMinutes(10);

    @Test
    void aClientStartsOnlyWithItsSecretAndAPolicy() throws Exception {
        assertUnauthorized(() -> sdkProducer(PASSWORD));
        allow("Topic:" + topic, "Pub");
        assertUnauthorized(() -> sdkProducer("wrong"));
        sdkProducer(PASSWORD).close();
    }

    @Test
    void policiesHoldForEachCall() throws Exception {
        allow("Topic:" + topic + ",Group:" + group, "Pub,Sub");
        var message = SDK.newMessageBuilder().setTopic(topic).setBody(bytes("body")).build();
        try (var producer = sdkProducer(PASSWORD);
                var consumer = SDK.newSimpleConsumerBuilder()
                        .setClientConfiguration(configuration(PASSWORD))
                        .setConsumerGroup(group)
                        .setSubscriptionExpressions(Map.of(topic, FilterExpression.SUB_ALL))
                        .setAwaitDuration(Duration.ofSeconds(5))
                        .build()) {
            var received = eventuallyGet(() -> {
                producer.send(message);
                return consumer.receive(1, HIDDEN).get(0);
            });
            consumer.ack(received);
            allow("Topic:" + topic, "Get");
            assertUnauthorized(() -> producer.send(message));
            assertUnauthorized(() -> consumer.receive(1, HIDDEN));
            assertUnauthorized(() -> consumer.ack(received));
        }
    }

    private Producer sdkProducer(String password) throws Exception {
        return SDK.newProducerBuilder()
                .setClientConfiguration(configuration(password))
                .setTopics(topic)
                .build();
    }

    private ClientConfiguration configuration(String password) throws Exception {
        Pattern banner = Pattern.compile("(?:gRPC +|GRPC_ENDPOINT=)(127\\.0\\.0\\.1:\\d+)");
        String endpoint = eventuallyGet(() -> banner.matcher(server.output()).results().toList().get(0).group(1));
        return ClientConfiguration.newBuilder()
                .setEndpoints(endpoint)
                .setRequestTimeout(Duration.ofMillis(PATIENCE_MILLIS))
                .setCredentialProvider(new StaticSessionCredentialsProvider(user, password))
                .build();
    }

    private static void assertUnauthorized(Executable call) {
        Throwable failure = assertThrows(Exception.class, call);
        while (failure.getCause() != null) {
            failure = failure.getCause();
        }
        assertTrue(failure instanceof UnauthorizedException, failure.toString());
    }
}
