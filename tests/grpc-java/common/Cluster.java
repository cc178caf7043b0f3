package scenarios;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Consumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.remoting.protocol.subscription.CustomizedRetryPolicy;
import org.apache.rocketmq.remoting.protocol.subscription.SubscriptionGroupConfig;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** Makes topics and groups with unique names, through the library that mqadmin uses. */
final class Cluster {
    static final Cluster SHARED =
            new Cluster(System.getenv("NAMESRV_ADDR"), System.getenv("GRPC_ENDPOINT"));
    static final boolean IS_MINIMQ = "minimq".equals(System.getenv("TEST_SERVER"));

    final String nameServer;
    final String endpoint;
    final DefaultMQAdminExt admin = new DefaultMQAdminExt(Await.PATIENCE.toMillis());
    /** The addresses of the masters, ordered by name. */
    final List<String> brokers;

    Cluster(String nameServer, String endpoint) {
        this.nameServer = nameServer;
        this.endpoint = endpoint;
        admin.setNamesrvAddr(nameServer);
        admin.setInstanceName(unique("admin"));
        try {
            admin.start();
            brokers = new TreeMap<>(admin.examineBrokerClusterInfo().getBrokerAddrTable())
                    .values().stream().map(broker -> broker.getBrokerAddrs().get(0L)).toList();
        } catch (Exception e) {
            throw new IllegalStateException("no cluster at " + nameServer, e);
        }
    }

    static String unique(String prefix) {
        return prefix + "-" + UUID.randomUUID().toString().substring(0, 13);
    }

    /** A topic with one queue. */
    String topic(String messageType) throws Exception {
        return topic(messageType, 1, 1, config -> {});
    }

    String topic(String messageType, int brokerCount, int queues, Consumer<TopicConfig> adjust)
            throws Exception {
        TopicConfig config = new TopicConfig(unique("grpc"), queues, queues, 6);
        config.setAttributes(Map.of("+message.type", messageType));
        adjust.accept(config);
        for (String broker : brokers.subList(0, brokerCount)) {
            admin.createAndUpdateTopicConfig(broker, config);
        }
        awaitRoute(config.getTopicName(), brokerCount);
        return config.getTopicName();
    }

    void awaitRoute(String topic, int brokerCount) throws Exception {
        Await.until("a route to " + topic, () -> {
            try {
                return admin.examineTopicRouteInfo(topic).getQueueDatas().size() >= brokerCount;
            } catch (MQClientException noRoute) {
                return false;
            }
        });
    }

    /** A group that waits one second between attempts. */
    String group(Consumer<SubscriptionGroupConfig> adjust) throws Exception {
        long[] backoff = new long[18];
        Arrays.fill(backoff, 1000);
        SubscriptionGroupConfig config = new SubscriptionGroupConfig();
        config.setGroupName(unique("group"));
        config.getGroupRetryPolicy().setCustomizedRetryPolicy(new CustomizedRetryPolicy(backoff));
        adjust.accept(config);
        for (String broker : brokers) {
            admin.createAndUpdateSubscriptionGroupConfig(broker, config);
        }
        return config.getGroupName();
    }

    String group() throws Exception {
        return group(config -> {});
    }

    String fifoGroup() throws Exception {
        return group(config -> config.setConsumeMessageOrderly(true));
    }
}
