package scenarios;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Differs;
import fixture.Feature;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

/** One side speaks gRPC. The other is the Remoting client, or mqadmin's library. */
class CrossProtocolScenarios extends Fixture {
    @Test
    @Feature("cross-protocol")
    void grpcReceivesWhatRemotingSent() throws Exception {
        String topic = cluster.topic("NORMAL");
        Message sent = new Message(topic, "paid", "order-42 user-7", "订单".getBytes(UTF_8));
        sent.putUserProperty("region", "north");
        String id = remotingProducer().send(sent).getMsgId();

        MessageView got = receiveOne(consumer(topic));
        assertEquals(id, got.getMessageId().toString());
        assertEquals("订单", body(got));
        assertEquals(Optional.of("paid"), got.getTag());
        assertEquals(Set.of("order-42", "user-7"), Set.copyOf(got.getKeys()));
        assertEquals("north", got.getProperties().get("region"));
    }

    @Test
    @Feature("cross-protocol")
    void remotingReceivesWhatGrpcSent() throws Exception {
        String topic = cluster.topic("NORMAL");
        var receipt = producer(topic).send(message(topic, "订单")
                .setTag("paid").setKeys("order-42", "user-7").addProperty("region", "north").build());

        MessageExt got = Await.take(remotingListener(topic), 1).get(0);
        assertEquals(receipt.getMessageId().toString(), got.getMsgId());
        assertEquals("订单", new String(got.getBody(), UTF_8));
        assertEquals("paid", got.getTags());
        assertEquals(Set.of("order-42", "user-7"), Set.of(got.getKeys().split(" ")));
        assertEquals("north", got.getUserProperty("region"));
    }

    /** The push consumer skips a message whose digest is wrong. */
    @Test
    @Feature("compression")
    void grpcReadsEveryCompressionOfRemoting() throws Exception {
        String topic = cluster.topic("NORMAL");
        String large = "compressible ".repeat(2000);
        DefaultMQProducer producer = remotingProducer();
        for (CompressionType type : CompressionType.values()) {
            producer.setCompressType(type);
            producer.send(new Message(topic, large.getBytes(UTF_8)));
        }
        var seen = listen(topic, cluster.group(), message -> ConsumeResult.SUCCESS);
        assertEquals(List.of(large, large, large), bodies(Await.take(seen, 3)));
    }

    @Test
    @Feature("cross-protocol")
    void grpcReceivesARemotingBatchInOrder() throws Exception {
        String topic = cluster.topic("NORMAL");
        remotingProducer().send(
                numbers(10).stream().map(body -> new Message(topic, body.getBytes(UTF_8))).toList());
        var seen = listen(topic, cluster.fifoGroup(), message -> ConsumeResult.SUCCESS);
        assertEquals(numbers(10), bodies(Await.take(seen, 10)));
    }

    @Test
    @Feature("cross-protocol")
    void aMessageGroupLandsInTheQueueThatRocketMqPicks() throws Exception {
        String topic = cluster.topic("FIFO", 2, 4, config -> {});
        Producer producer = producer(topic);
        for (String step : numbers(5)) {
            producer.send(message(topic, step).setMessageGroup("order-1").build());
        }
        List<MessageExt> got = Await.take(remotingListener(topic), 5);
        assertEquals(numbers(5), got.stream().map(m -> new String(m.getBody(), UTF_8)).toList());
        assertEquals("broker-a:3", got.get(0).getBrokerName() + ":" + got.get(0).getQueueId());
    }

    @Test
    @Feature("query")
    void mqadminFindsAGrpcMessageByKeyAndById() throws Exception {
        String topic = cluster.topic("NORMAL");
        var receipt = producer(topic).send(message(topic, "wanted").setKeys("order-42").build());
        String id = receipt.getMessageId().toString();

        // RocketMQ indexes in the background, and throws until it has.
        Await.until("the key to be indexed", () -> {
            try {
                return cluster.admin.queryMessage(topic, "order-42", 8, 0, Long.MAX_VALUE) != null;
            } catch (MQClientException notFound) {
                return false;
            }
        });
        var byKey = cluster.admin.queryMessage(topic, "order-42", 8, 0, Long.MAX_VALUE);
        assertEquals(id, byKey.getMessageList().get(0).getMsgId());
        MessageExt byId = cluster.admin.queryMessage("DefaultCluster", topic, id);
        assertEquals("wanted", new String(byId.getBody(), UTF_8));
    }

    @Test
    @Feature("admin")
    void mqadminShowsTheProgressOfAGrpcGroup() throws Exception {
        String topic = cluster.topic("NORMAL");
        String group = cluster.group();
        Producer producer = producer(topic);
        for (String body : numbers(3)) {
            producer.send(message(topic, body).build());
        }
        SimpleConsumer consumer = consumer(topic, group, FilterExpression.SUB_ALL);
        consumer.ack(receiveOne(consumer));
        Await.until("a backlog of two", () ->
                cluster.admin.examineConsumeStats(group, topic).computeTotalDiff() == 2);
    }

    @Test
    @Feature("admin")
    @Differs("RocketMQ's proxy keeps its clients to itself, so its brokers cannot list them")
    void mqadminListsGrpcClients() throws Exception {
        String topic = cluster.topic("NORMAL");
        String group = cluster.group();
        producer(topic);
        consumer(topic, group, new FilterExpression("paid"));
        if (!Cluster.IS_MINIMQ) {
            assertThrows(Exception.class, () -> cluster.admin.examineConsumerConnectionInfo(group));
            return;
        }
        var consumers = cluster.admin.examineConsumerConnectionInfo(group);
        assertEquals(1, consumers.getConnectionSet().size());
        assertEquals("paid", consumers.getSubscriptionTable().get(topic).getSubString());
        // A gRPC producer has no group. RocketMQ's proxy, too, files it under its topic.
        var producers = cluster.admin.examineProducerConnectionInfo(topic, topic);
        assertTrue(producers.getConnectionSet().iterator().next().getClientId().contains("@"));
    }

    private DefaultMQProducer remotingProducer() throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer(Cluster.unique("producer"));
        producer.setNamesrvAddr(cluster.nameServer);
        producer.setSendMsgTimeout((int) Await.PATIENCE.toMillis());
        producer.setMqClientApiTimeout((int) Await.PATIENCE.toMillis());
        producer.start();
        closeLater(producer::shutdown);
        return producer;
    }

    private BlockingQueue<MessageExt> remotingListener(String topic) throws Exception {
        BlockingQueue<MessageExt> seen = new LinkedBlockingQueue<>();
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer(cluster.group());
        consumer.setNamesrvAddr(cluster.nameServer);
        consumer.setMqClientApiTimeout((int) Await.PATIENCE.toMillis());
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(topic, "*");
        consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> {
            seen.addAll(messages);
            return ConsumeOrderlyStatus.SUCCESS;
        });
        consumer.start();
        closeLater(consumer::shutdown);
        return seen;
    }
}
