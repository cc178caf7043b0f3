package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.bytes;
import static fixture.Checks.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Cluster;
import fixture.Feature;
import fixture.Mqadmin;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.MixAll;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.streams.core.RocketMQStream;
import org.apache.rocketmq.streams.core.rstream.StreamBuilder;
import org.apache.rocketmq.streams.core.util.Pair;
import org.junit.jupiter.api.Test;

class Counting {
    /** Marks a word that goes the way of the others, and is not counted. */
    private static final String PROBE = "?";

    private final Cluster cluster = new Cluster();
    private final String topic = "words-" + UUID.randomUUID();
    private final List<Integer> counts = new CopyOnWriteArrayList<>();
    private final Set<String> arrived = ConcurrentHashMap.newKeySet();

    @Test
    @Feature("static")
    void eachWordIsCounted() throws Exception {
        Mqadmin.run(cluster, "updateTopic -c DefaultCluster -t %s -r 1 -w 1", topic);
        var producer = new DefaultMQProducer("p" + topic);
        producer.setNamesrvAddr(cluster.namesrv);
        producer.setSendMsgTimeout(PATIENCE_MILLIS);
        producer.start();
        eventually(() -> assertEquals(2, producer.fetchPublishMessageQueues(topic).size()));
        startJob();

        // Some time after it says that it has started, the job begins at the end of its topic, and
        // later still at the end of each queue that it shuffles the words into.
        var probes = Set.of("a" + PROBE, "b" + PROBE);
        var queue = new MessageQueue(topic, "broker-a", 0);
        eventually(() -> {
            for (String probe : probes) {
                producer.send(new Message(topic, bytes(probe)), queue);
            }
            assertEquals(probes, arrived);
        });
        for (String word : List.of("a", "b", "a", "a", "b")) {
            int awaited = counts.size() + 1;
            producer.send(new Message(topic, bytes(word)), queue);
            eventually(() -> assertEquals(awaited, counts.size()));
        }
        assertEquals(List.of(1, 1, 2, 3, 2), counts);
    }

    private void startJob() {
        var builder = new StreamBuilder("job-" + UUID.randomUUID());
        builder.source(topic, data -> new Pair<>(null, new String(data, UTF_8)))
                .keyBy(word -> word.replace(PROBE, ""))
                .sum(this::weigh)
                .toRStream()
                .map(Number::intValue)
                .filter(count -> count > 0)
                .foreach(counts::add);
        var settings = new Properties();
        settings.put(MixAll.NAMESRV_ADDR_PROPERTY, cluster.namesrv);
        new RocketMQStream(builder.build(), settings).start();
    }

    /** Runs behind the shuffle. */
    private Integer weigh(String word) {
        arrived.add(word);
        return word.endsWith(PROBE) ? 0 : 1;
    }
}
