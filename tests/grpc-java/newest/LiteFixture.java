package scenarios;

import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.consumer.LitePushConsumer;
import org.apache.rocketmq.client.apis.consumer.MessageListener;
import org.apache.rocketmq.client.apis.message.MessageView;

/** Adds lite consumers, which older SDKs lack. */
abstract class LiteFixture extends Fixture {
    /** The topic that members bind to. */
    String parent;

    record Member(LitePushConsumer consumer, BlockingQueue<MessageView> seen) {
        List<String> take(int count) throws InterruptedException {
            return bodies(Await.take(seen, count));
        }
    }

    LiteFixture(Cluster cluster) {
        super(cluster);
    }

    Member member(String group, MessageListener listener, String... liteTopics) throws ClientException {
        BlockingQueue<MessageView> seen = new LinkedBlockingQueue<>();
        LitePushConsumer consumer = closeLater(SDK.newLitePushConsumerBuilder()
                .setClientConfiguration(configuration.build())
                .setConsumerGroup(group)
                .bindTopic(parent)
                .setMessageListener(message -> {
                    seen.add(message);
                    return listener.consume(message);
                })
                .build());
        for (String liteTopic : liteTopics) {
            consumer.subscribeLite(liteTopic);
        }
        return new Member(consumer, seen);
    }
}
