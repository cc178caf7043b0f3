import java.util.Arrays;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.impl.consumer.DefaultMQPushConsumerImpl;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** The Java Remoting client. */
final class Remoting implements TransactionListener {
    static Host.Client start(String id, String kind, String topic, String group) throws Exception {
        return kind.equals("java-producer") ? producer(id, topic, group) : consumer(id, kind, topic, group);
    }

    private static <T extends ClientConfig> T configure(T client, String id) {
        client.setNamesrvAddr(System.getenv("NAMESRV_ADDR"));
        client.setInstanceName(id);
        client.setMqClientApiTimeout(Host.PATIENCE_MILLIS);
        return client;
    }

    private static Host.Client producer(String id, String topic, String group) throws Exception {
        var producer = configure(new TransactionMQProducer(group), id);
        producer.setTransactionListener(new Remoting());
        producer.setSendMsgTimeout(Host.PATIENCE_MILLIS);
        // A send that is refused must fail the soak, and not be hidden by a second attempt.
        producer.setRetryTimesWhenSendFailed(0);
        producer.start();
        Host.Sender sender = (key, dueMillis, body) -> {
            Message message = new Message(topic, "tag", key, body);
            if (dueMillis > 0) {
                message.setDeliverTimeMs(dueMillis);
            }
            SendResult result = switch (Host.intent(body)) {
                case "plain", "retry" -> producer.send(message);
                case "ordered" -> producer.send(message, new SelectMessageQueueByHash(), key);
                default -> producer.sendMessageInTransaction(message, null);
            };
            if (result.getSendStatus() != SendStatus.SEND_OK) {
                throw new IllegalStateException(result.toString());
            }
        };
        return new Host.Client(sender, producer::shutdown);
    }

    @SuppressWarnings("deprecation")
    private static Host.Client consumer(String id, String kind, String topic, String group) throws Exception {
        var consumer = configure(new DefaultMQPushConsumer(group), id);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.setConsumeThreadMin(2);
        consumer.subscribe(topic, "tag");
        if (kind.equals("java-ordered")) {
            consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
                Host.accept(group, messages.get(0).getBody(), false);
                return ConsumeOrderlyStatus.SUCCESS;
            });
        } else {
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) ->
                    Host.accept(group, messages.get(0).getBody(), messages.get(0).getReconsumeTimes() == 0)
                            ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS
                            : ConsumeConcurrentlyStatus.RECONSUME_LATER);
        }
        if (kind.equals("java-pop")) {
            consumer.setClientRebalance(false);
            consumer.setPopInvisibleTime(5_000);
            // In POP mode the client chooses a retry's delay, from a table of seconds that has no setter.
            var delays = DefaultMQPushConsumerImpl.class.getDeclaredField("popDelayLevel");
            delays.setAccessible(true);
            Arrays.fill((int[]) delays.get(consumer.getDefaultMQPushConsumerImpl()), 1);
        }
        consumer.start();
        return new Host.Client(null, consumer::shutdown);
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object unused) {
        return Host.intent(message.getBody()).endsWith("-on-check") ? LocalTransactionState.UNKNOW : decide(message);
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return decide(message);
    }

    private static LocalTransactionState decide(Message message) {
        return Host.intent(message.getBody()).startsWith("commit")
                ? LocalTransactionState.COMMIT_MESSAGE
                : LocalTransactionState.ROLLBACK_MESSAGE;
    }
}
