import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;

/** The Java gRPC SDK, over TLS. */
final class Grpc {
    private static final ClientServiceProvider SDK = ClientServiceProvider.loadService();
    private static final ClientConfiguration CONFIGURATION = ClientConfiguration.newBuilder()
            .setEndpoints(System.getenv("GRPC_ENDPOINT"))
            .setRequestTimeout(Duration.ofMillis(Host.PATIENCE_MILLIS))
            .build();

    private Grpc() {}

    static Host.Client start(String kind, String topic, String group) throws Exception {
        return switch (kind) {
            case "grpc-producer" -> producer(topic);
            case "grpc-simple" -> simpleConsumer(topic, group);
            default -> pushConsumer(topic, group);
        };
    }

    private static Host.Client producer(String topic) throws Exception {
        var producer = SDK.newProducerBuilder()
                .setClientConfiguration(CONFIGURATION)
                .setTopics(topic)
                .setMaxAttempts(1)
                .setTransactionChecker(half -> Host.intent(body(half)).startsWith("commit")
                        ? TransactionResolution.COMMIT
                        : TransactionResolution.ROLLBACK)
                .build();
        Host.Sender sender = (key, dueMillis, body) -> {
            var message = SDK.newMessageBuilder().setTopic(topic).setTag("tag").setKeys(key).setBody(body);
            if (dueMillis > 0) {
                message.setDeliveryTimestamp(dueMillis);
            }
            String intent = Host.intent(body);
            switch (intent) {
                case "plain", "retry" -> producer.send(message.build());
                case "ordered" -> producer.send(message.setMessageGroup(key).build());
                default -> {
                    var transaction = producer.beginTransaction();
                    producer.send(message.build(), transaction);
                    if (intent.equals("commit")) {
                        transaction.commit();
                    } else if (intent.equals("rollback")) {
                        transaction.rollback();
                    }
                }
            }
        };
        return new Host.Client(sender, producer::close);
    }

    private static Host.Client pushConsumer(String topic, String group) throws Exception {
        var consumer = SDK.newPushConsumerBuilder()
                .setClientConfiguration(CONFIGURATION)
                .setConsumerGroup(group)
                .setSubscriptionExpressions(Map.of(topic, new FilterExpression("tag")))
                .setConsumptionThreadCount(2)
                .setMessageListener(message -> Host.accept(group, body(message), message.getDeliveryAttempt() == 1)
                        ? ConsumeResult.SUCCESS
                        : ConsumeResult.FAILURE)
                .build();
        return new Host.Client(null, consumer::close);
    }

    private static Host.Client simpleConsumer(String topic, String group) throws Exception {
        var consumer = SDK.newSimpleConsumerBuilder()
                .setClientConfiguration(CONFIGURATION)
                .setConsumerGroup(group)
                .setSubscriptionExpressions(Map.of(topic, FilterExpression.SUB_ALL))
                .setAwaitDuration(Duration.ofSeconds(5))
                .build();
        var isLeaving = new AtomicBoolean();
        Thread reader = new Thread(() -> {
            while (!isLeaving.get()) {
                try {
                    for (MessageView message : consumer.receive(32, Duration.ofSeconds(10))) {
                        Host.accept(group, body(message), false);
                        consumer.ack(message);
                    }
                } catch (ClientException | IllegalStateException failure) {
                    // An ack comes too late on a busy machine, and a receive when the client closes.
                    failure.printStackTrace();
                }
            }
        });
        reader.start();
        return new Host.Client(null, () -> {
            isLeaving.set(true);
            consumer.close();
        });
    }

    private static byte[] body(MessageView message) {
        ByteBuffer buffer = message.getBody();
        byte[] body = new byte[buffer.remaining()];
        buffer.get(body);
        return body;
    }
}
