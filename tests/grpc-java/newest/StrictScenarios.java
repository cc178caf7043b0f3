package scenarios;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.alibaba.fastjson2.JSON;
import fixture.Feature;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.junit.jupiter.api.Test;

/** `minimq up --strict` refuses what RocketMQ refuses, and loses what it loses. */
class StrictScenarios extends LiteFixture {
    private static Cluster strict;

    StrictScenarios() throws Exception {
        super(Cluster.IS_MINIMQ ? strictMinimq() : Cluster.SHARED);
    }

    @Test
    @Feature("validation")
    void anUnknownTopicHasNoRoute() {
        assertRefused(40402, () -> producer(Cluster.unique("unknown")));
        assertRefused(40402, () -> consumer(Cluster.unique("unknown")));
    }

    @Test
    @Feature("validation")
    void aTopicWithoutATypeTakesOnlyNormalMessages() throws Exception {
        String topic = cluster.topic("", 1, 1, config -> config.setAttributes(Map.of()));
        Producer producer = producer(topic);
        var fifo = message(topic, "fifo").setMessageGroup("g").build();
        assertThrows(IllegalArgumentException.class, () -> producer.send(fifo));
        producer.send(message(topic, "normal").build());
        assertEquals("normal", body(receiveOne(consumer(topic))));
    }

    @Test
    @Feature("lite")
    void theDeadLetterOfAFirstLiteMessageComesAgainAndDisplacesTheNext() throws Exception {
        parent = cluster.topic("LITE");
        String group = cluster.group(config -> {
            config.setConsumeMessageOrderly(true);
            config.setRetryMaxTimes(1);
            config.setAttributes(Map.of("+lite.bind.topic", parent));
        });
        Producer producer = producer(parent);
        producer.send(message(parent, "bad").setLiteTopic("session").build());
        Member member = member(group, message -> ConsumeResult.FAILURE, "session");
        // One more than its two attempts.
        assertEquals(List.of("bad", "bad", "bad"), member.take(3));

        producer.send(message(parent, "lost").setLiteTopic("session").build());
        producer.send(message(parent, "marker").setLiteTopic("other").build());
        Await.until("the marker", () -> endOf("other") == 1);
        assertEquals(2, endOf("session"));
    }

    private long endOf(String liteTopic) throws Exception {
        return cluster.admin.getLiteTopicInfo(cluster.brokers.get(0), parent, liteTopic)
                .getTopicOffset().getMaxOffset();
    }

    private static synchronized Cluster strictMinimq() throws Exception {
        if (strict == null) {
            Path ready = Path.of(System.getenv("TEST_HOME"), Cluster.unique("strict") + ".json");
            Process server = new ProcessBuilder(System.getenv("MINIMQ_BIN"), "up", "--strict",
                            "--set", "enableLmq=true", "--set", "enableMultiDispatch=true",
                            "--ephemeral", "--free-ports", "--ready-file", ready.toString())
                    .redirectErrorStream(true)
                    .redirectOutput(ready.resolveSibling("strict.log").toFile())
                    .start();
            Runtime.getRuntime().addShutdownHook(new Thread(server::destroy));
            Await.until("the ready file", () -> Files.exists(ready));
            var addresses = JSON.parseObject(Files.readString(ready));
            strict = new Cluster(addresses.getString("namesrv"), addresses.getString("grpc"));
        }
        return strict;
    }
}
