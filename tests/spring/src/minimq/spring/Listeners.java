package minimq.spring;

import static org.apache.rocketmq.spring.annotation.ConsumeMode.ORDERLY;
import static org.apache.rocketmq.spring.annotation.MessageModel.BROADCASTING;
import static org.apache.rocketmq.spring.annotation.SelectorType.SQL92;

import java.nio.charset.StandardCharsets;
import java.util.Locale;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.annotation.ExtRocketMQTemplateConfiguration;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.apache.rocketmq.spring.core.RocketMQPushConsumerLifecycleListener;
import org.apache.rocketmq.spring.core.RocketMQReplyListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.springframework.messaging.Message;
import org.springframework.stereotype.Component;

/** The application's annotated beans, for the scenarios of the starter. */
final class Listeners {
    private Listeners() {}

    /** By default a new group skips a message that reaches an empty queue while the group starts. */
    interface FromFirst extends RocketMQPushConsumerLifecycleListener {
        @Override
        default void prepareStart(DefaultMQPushConsumer consumer) {
            consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        }
    }

    abstract static class Texts extends Inbox<String> implements RocketMQListener<String> {
        @Override
        public void onMessage(String text) {
            put(text);
        }
    }

    abstract static class Messages extends Inbox<MessageExt> implements RocketMQListener<MessageExt> {
        @Override
        public void onMessage(MessageExt message) {
            put(message);
        }
    }

    abstract static class Throwing extends Messages {
        @Override
        public void onMessage(MessageExt message) {
            put(message);
            throw new IllegalStateException("this listener always fails");
        }
    }

    @Component
    @RocketMQMessageListener(topic = "${run}-plain", consumerGroup = "${run}-plain")
    static class Plain extends Messages implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-spread", consumerGroup = "${run}-spread")
    static class Spread extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-modes", consumerGroup = "${run}-modes")
    static class Modes extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-batch", consumerGroup = "${run}-batch", consumeMode = ORDERLY)
    static class Batch extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-large", consumerGroup = "${run}-large")
    static class Large extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-delayed", consumerGroup = "${run}-delayed")
    static class Delayed extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-ordered", consumerGroup = "${run}-ordered", consumeMode = ORDERLY)
    static class Ordered extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-tags", consumerGroup = "${run}-tags", consumeMode = ORDERLY,
            selectorExpression = "A || C")
    static class Tags extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-prices", consumerGroup = "${run}-prices", consumeMode = ORDERLY,
            selectorType = SQL92, selectorExpression = "price BETWEEN 10 AND 100")
    static class Prices extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-all", consumerGroup = "${run}-all", messageModel = BROADCASTING,
            instanceName = "first")
    static class FirstOfAll extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-all", consumerGroup = "${run}-all", messageModel = BROADCASTING,
            instanceName = "second")
    static class SecondOfAll extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-settled", consumerGroup = "${run}-settled", consumeMode = ORDERLY)
    static class Settled extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-checked", consumerGroup = "${run}-checked", consumeMode = ORDERLY)
    static class Checked extends Texts implements FromFirst {}

    @ExtRocketMQTemplateConfiguration(group = "${run}-blue-producer", namespace = "blue", sendMessageTimeout = 20_000)
    static class BlueTemplate extends RocketMQTemplate {}

    @Component
    @RocketMQMessageListener(topic = "${run}-blue", consumerGroup = "${run}-blue", namespace = "blue")
    static class Blue extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-traced", consumerGroup = "${run}-traced", enableMsgTrace = true,
            customizedTraceTopic = "${run}-traces")
    static class Traced extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-traces", consumerGroup = "${run}-traces")
    static class Traces extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-new", consumerGroup = "${run}-new")
    static class BeforeTopic extends Texts {}

    @Component
    @RocketMQMessageListener(topic = "${run}-failing", consumerGroup = "${run}-failing", maxReconsumeTimes = 1)
    static class Failing extends Throwing implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-flaky", consumerGroup = "${run}-flaky", maxReconsumeTimes = 1)
    static class Flaky extends Throwing implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "%DLQ%${run}-failing", consumerGroup = "${run}-dead")
    static class DeadLetters extends Texts implements FromFirst {}

    @Component
    @RocketMQMessageListener(topic = "${run}-ask", consumerGroup = "${run}-ask")
    static class Echo implements RocketMQReplyListener<String, String>, FromFirst {
        @Override
        public String onMessage(String request) {
            return request.toUpperCase(Locale.ROOT);
        }
    }

    /** Settles a transaction as its body says: "first answer/answer to a check". */
    @RocketMQTransactionListener
    @SuppressWarnings("rawtypes") // The starter's interface takes raw messages.
    static class ByBody implements RocketMQLocalTransactionListener {
        @Override
        public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object argument) {
            return answer(message, 0);
        }

        @Override
        public RocketMQLocalTransactionState checkLocalTransaction(Message message) {
            return answer(message, 1);
        }

        private static RocketMQLocalTransactionState answer(Message<?> message, int index) {
            String body = new String((byte[]) message.getPayload(), StandardCharsets.UTF_8);
            return RocketMQLocalTransactionState.valueOf(body.split("/")[index]);
        }
    }
}
