package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertRefused;
import static fixture.Checks.assertRow;
import static fixture.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.fastjson.JSON;
import com.alibaba.fastjson.JSONObject;
import fixture.Cluster;
import fixture.Codes;
import fixture.Feature;
import fixture.Scenario;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;

@Feature("admin")
class AdminCluster extends Scenario {
    @Test
    void clusterList() throws Exception {
        String table = mqadmin("clusterList");
        assertRow(table, Cluster.NAME, A, 0, cluster.address(A), "V5_5_0");
        assertRow(table, Cluster.NAME, B, 0, cluster.address(B), "V5_5_0");
        assertRow(mqadmin("clusterList -m"), Cluster.NAME, A, "*", "*", "*", "*");
    }

    @Test
    void brokerStatusCountsMessages() throws Exception {
        long puts = statistic("msgPutTotalTodayNow");
        long gets = statistic("msgGetTotalTodayNow");
        send("a", "b");
        stored(2);
        assertTrue(statistic("msgPutTotalTodayNow") >= puts + 2);
        assertTrue(statistic("msgGetTotalTodayNow") >= gets + 2);
        assertRow(mqadmin("brokerStatus -b %s", cluster.address(A)), "brokerVersionDesc", ":", "V5_5_0");
    }

    @Test
    void getBrokerConfig() throws Exception {
        String config = mqadmin("getBrokerConfig -b %s", cluster.address(B));
        assertRow(config, "brokerName", "=", B);
        assertRow(config, "brokerClusterName", "=", Cluster.NAME);
        assertRow(config, "maxMessageSize", "=", 4194304);
        assertRow(config, "autoCreateTopicEnable", "=", true);
        assertRow(config, "messageDelayLevel", "=", "1s", "2s", "3s");
    }

    @Test
    void getNamesrvConfig() throws Exception {
        assertRow(mqadmin("getNamesrvConfig"), "orderMessageEnable", "=", false);
    }

    @Test
    void kvConfig() throws Exception {
        String space = unique("space");
        mqadmin("updateKvConfig -s %s -k 键 -v %s", space, "a \"b\" 值");
        mqadmin("updateKvConfig -s %s -k other -v 2", space);
        assertEquals("a \"b\" 值", admin.getKVConfig(space, "键"));
        mqadmin("deleteKvConfig -s %s -k 键", space);
        assertRefused(Codes.NOT_FOUND, () -> admin.getKVConfig(space, "键"));
        assertEquals(Map.of("other", "2"), admin.getKVListByNamespace(space).getTable());
        assertRefused(Codes.NOT_FOUND, () -> admin.getKVListByNamespace(unique("absent")));
    }

    @Test
    void brokerConsumeStats() throws Exception {
        configureGroup("");
        send("a", "b", "c");
        commit(1);
        assertRow(mqadmin("brokerConsumeStats -b %s", cluster.address(A)), topic, group, A, 0, 3, 1, 2);
    }

    @Test
    void statsAll() throws Exception {
        send("a", "b", "c");
        join(newConnection(), "member");
        assertBodies(messages(ask(pull(0, "maxMsgNums", 2))), "a", "b");
        commit(2);
        // RocketMQ samples its counters every ten seconds.
        eventually(() -> assertRow(mqadmin("statsAll -t %s", topic), topic, group, 1, "*", "*", 3, 2));
    }

    @Test
    void exportMetadata() throws Exception {
        configureGroup("-r 7");
        Path folder = Path.of(unique("export"));
        mqadmin("exportMetadata -c %s -f %s", Cluster.NAME, folder);
        JSONObject metadata = JSON.parseObject(Files.readString(folder.resolve("metadata.json")));
        assertEquals(
                1,
                metadata.getJSONObject("topicConfigTable").getJSONObject(topic).getIntValue("readQueueNums"));
        assertFalse(metadata.getJSONObject("topicConfigTable").containsKey("TBW102"));
        assertEquals(
                7,
                metadata.getJSONObject("subscriptionGroupTable")
                        .getJSONObject(group)
                        .getIntValue("retryMaxTimes"));
    }

    private long statistic(String key) throws Exception {
        return Long.parseLong(
                admin.fetchBrokerRuntimeStats(cluster.address(A)).getTable().get(key));
    }
}
