package scenarios;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.annotation.RocketMQMessageListener;
import org.apache.rocketmq.client.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;
import org.apache.rocketmq.client.core.RocketMQListener;
import org.apache.rocketmq.client.core.RocketMQTransactionChecker;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.stereotype.Component;

/** An application with a listener for each scenario. `${run}` keeps its names unique. */
@SpringBootApplication(proxyBeanMethods = false)
class Application {
    static String body(MessageView message) {
        return UTF_8.decode(message.getBody()).toString();
    }

    abstract static class Inbox implements RocketMQListener {
        final BlockingQueue<String> bodies = new LinkedBlockingQueue<>();

        @Override
        public ConsumeResult consume(MessageView message) {
            bodies.add(body(message));
            return ConsumeResult.SUCCESS;
        }
    }

    @Component
    @RocketMQMessageListener(
            topic = "${run}-tagged", consumerGroup = "${run}-tagged", tag = "paid", requestTimeout = 60)
    static class Paid extends Inbox {}

    @Component
    @RocketMQMessageListener(
            topic = "${run}-fifo", consumerGroup = "${run}-fifo", tag = "*", requestTimeout = 60)
    static class Fifo extends Inbox {}

    @Component
    @RocketMQMessageListener(
            topic = "${run}-delay", consumerGroup = "${run}-delay", tag = "*", requestTimeout = 60)
    static class Delayed extends Inbox {}

    @Component
    @RocketMQMessageListener(
            topic = "${run}-half", consumerGroup = "${run}-half", tag = "*", requestTimeout = 60)
    static class Committed extends Inbox {}

    @Component
    @RocketMQMessageListener(
            topic = "${run}-flaky", consumerGroup = "${run}-flaky", tag = "*", requestTimeout = 60)
    static class Flaky extends Inbox {
        @Override
        public ConsumeResult consume(MessageView message) {
            bodies.add(body(message) + " " + message.getDeliveryAttempt());
            return message.getDeliveryAttempt() < 2 ? ConsumeResult.FAILURE : ConsumeResult.SUCCESS;
        }
    }

    @RocketMQTransactionListener
    static class Checker implements RocketMQTransactionChecker {
        @Override
        public TransactionResolution check(MessageView message) {
            boolean isOpen = body(message).equals("left open");
            return isOpen ? TransactionResolution.COMMIT : TransactionResolution.UNKNOWN;
        }
    }
}
