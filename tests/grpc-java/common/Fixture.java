package scenarios;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientConfigurationBuilder;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.MessageListener;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.TransactionChecker;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.function.Executable;

/** The SDK's clients with their default settings, TLS included, and a longer request timeout. */
abstract class Fixture {
    static final ClientServiceProvider SDK = ClientServiceProvider.loadService();
    /** Longer than any scenario, so that nothing comes back unless the scenario asks for it. */
    static final Duration HIDDEN = Duration.ofMinutes(10);

    final Cluster cluster;
    final ClientConfigurationBuilder configuration;
    private final List<Closeable> clients = new ArrayList<>();

    Fixture() {
        this(Cluster.SHARED);
    }

    Fixture(Cluster cluster) {
        this.cluster = cluster;
        configuration = ClientConfiguration.newBuilder()
                .setEndpoints(cluster.endpoint)
                .setRequestTimeout(Duration.ofSeconds(60));
    }

    /** In the background, because a push consumer waits for its long polls to end. */
    @AfterEach
    void closeClients() {
        Thread closer = new Thread(() -> {
            for (Closeable client : clients) {
                try {
                    client.close();
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            }
        });
        closer.setDaemon(true);
        closer.start();
    }

    <T extends Closeable> T closeLater(T client) {
        clients.add(client);
        return client;
    }

    Producer producer(String topic) throws ClientException {
        return producer(topic, message -> TransactionResolution.UNKNOWN);
    }

    Producer producer(String topic, TransactionChecker checker) throws ClientException {
        return closeLater(SDK.newProducerBuilder()
                .setClientConfiguration(configuration.build())
                .setTopics(topic)
                .setTransactionChecker(checker)
                .build());
    }

    SimpleConsumer consumer(String topic) throws Exception {
        return consumer(topic, cluster.group(), FilterExpression.SUB_ALL);
    }

    SimpleConsumer consumer(String topic, String group, FilterExpression filter) throws Exception {
        return closeLater(SDK.newSimpleConsumerBuilder()
                .setClientConfiguration(configuration.build())
                .setConsumerGroup(group)
                .setSubscriptionExpressions(Map.of(topic, filter))
                .setAwaitDuration(Duration.ofSeconds(5))
                .build());
    }

    /** Starts a push consumer, and returns the messages that its listener is given. */
    BlockingQueue<MessageView> listen(String topic, String group, MessageListener listener)
            throws ClientException {
        BlockingQueue<MessageView> seen = new LinkedBlockingQueue<>();
        closeLater(SDK.newPushConsumerBuilder()
                .setClientConfiguration(configuration.build())
                .setConsumerGroup(group)
                .setSubscriptionExpressions(Map.of(topic, FilterExpression.SUB_ALL))
                .setMessageListener(message -> {
                    seen.add(message);
                    return listener.consume(message);
                })
                .build());
        return seen;
    }

    static MessageBuilder message(String topic, String body) {
        return SDK.newMessageBuilder().setTopic(topic).setBody(body.getBytes(UTF_8));
    }

    /** Receives until there are `count` messages, and acknowledges none. */
    static List<MessageView> receive(SimpleConsumer consumer, int count) throws Exception {
        List<MessageView> received = new ArrayList<>();
        Await.until(count + " messages", () -> {
            received.addAll(consumer.receive(count - received.size(), HIDDEN));
            return received.size() >= count;
        });
        return received;
    }

    static MessageView receiveOne(SimpleConsumer consumer) throws Exception {
        return receive(consumer, 1).get(0);
    }

    static String body(MessageView message) {
        return UTF_8.decode(message.getBody()).toString();
    }

    static List<String> bodies(List<MessageView> messages) {
        return messages.stream().map(Fixture::body).toList();
    }

    static List<String> numbers(int count) {
        return IntStream.range(0, count).mapToObj(String::valueOf).toList();
    }

    /** The SDK shows a status code only in the text of an exception. */
    static void assertRefused(int code, Executable call) {
        StringBuilder causes = new StringBuilder();
        for (Throwable e = assertThrows(Exception.class, call); e != null; e = e.getCause()) {
            causes.append(e).append('\n');
        }
        assertTrue(causes.indexOf("response-code=" + code) >= 0, causes.toString());
    }
}
