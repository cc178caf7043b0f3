import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;

/** A client of each protocol, on the default ports that README.md names. */
public final class FirstMessage {
    private FirstMessage() {}

    public static void main(String[] args) throws Exception {
        warmUp();
        DefaultMQProducer producer = new DefaultMQProducer("shop");
        producer.setNamesrvAddr("127.0.0.1:9876");
        producer.start();
        producer.send(new Message("orders", "paid", "42", "order 42".getBytes()));
        producer.shutdown();

        var configuration = ClientConfiguration.newBuilder().setEndpoints("127.0.0.1:8081");
        configuration.setRequestTimeout(java.time.Duration.ofMinutes(1));
        var sdk = ClientServiceProvider.loadService();
        try (var grpc = sdk.newProducerBuilder().setClientConfiguration(configuration.build()).build()) {
            grpc.send(sdk.newMessageBuilder().setTopic("orders").setKeys("42").setBody(new byte[1]).build());
        }
        System.exit(0);
    }

    /** On a busy machine, loading the client's classes takes more than a send's three seconds. */
    private static void warmUp() throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer("patient");
        producer.setNamesrvAddr("127.0.0.1:9876");
        producer.setMqClientApiTimeout(60_000);
        producer.start();
        producer.send(new Message("warm-up", new byte[1]), 60_000);
        producer.shutdown();
    }
}
