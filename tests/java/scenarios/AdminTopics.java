package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Checks.assertContains;
import static fixture.Checks.assertRefused;
import static fixture.Checks.assertRow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.fastjson.JSON;
import com.alibaba.fastjson.JSONObject;
import fixture.Cluster;
import fixture.Codes;
import fixture.Feature;
import fixture.Scenario;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

@Feature("admin")
class AdminTopics extends Scenario {
    @Test
    void updateTopicOnOneBrokerAndOnTheCluster() throws Exception {
        String name = unique("topic");
        mqadmin("updateTopic -b %s -t %s -r 2 -w 3", cluster.address(B), name);
        awaitRoute(name, Map.of(B, "r2 w3 p6"));
        mqadmin("updateTopic -c %s -t %s", Cluster.NAME, name);
        awaitRoute(name, Map.of(A, "r8 w8 p6", B, "r8 w8 p6"));
    }

    @Test
    void updateTopicPerm() throws Exception {
        createTopic(topic, 1, B);
        mqadmin("updateTopicPerm -b %s -t %s -p 4", cluster.address(A), topic);
        awaitRoute(topic, Map.of(A, "r1 w1 p4", B, "r1 w1 p6"));
        mqadmin("updateTopicPerm -c %s -t %s -p 2", Cluster.NAME, topic);
        awaitRoute(topic, Map.of(A, "r1 w1 p2", B, "r1 w1 p2"));
    }

    @Test
    void deleteTopicRemovesItEverywhereAndNothingElse() throws Exception {
        createTopic(topic, 1, B);
        String longer = createTopic(topic + "-2", 1, A);
        assertTrue(brokerHasTopic(A, topic) && brokerHasTopic(B, topic));
        mqadmin("deleteTopic -c %s -t %s", Cluster.NAME, topic);
        assertFalse(brokerHasTopic(A, topic) || brokerHasTopic(B, topic));
        assertRefused(Codes.NO_TOPIC, () -> route(topic));
        assertCode(Codes.NO_TOPIC, ask(pull(0)));
        assertEquals(Set.of(A), route(longer).keySet());
    }

    @Test
    void deletingAnAbsentTopicSucceeds() throws Exception {
        assertContains(mqadmin("deleteTopic -c %s -t %s", Cluster.NAME, unique("absent")), "success");
    }

    @Test
    void aTopicMadeAgainStartsEmptyAndWithoutOffsets() throws Exception {
        configureGroup("");
        send("old", "older");
        commit(2);
        mqadmin("deleteTopic -c %s -t %s", Cluster.NAME, topic);
        createTopic(topic, 1, A);
        assertEquals(-1, committed());
        assertEquals(0, send("new").get(0).getQueueOffset());
        assertBodies(stored(1), "new");
    }

    @Test
    void topicListRouteAndClusterList() throws Exception {
        assertRow(mqadmin("topicList"), topic);
        assertContains(mqadmin("topicRoute -t %s", topic), cluster.address(A), "\"readQueueNums\":1", Cluster.NAME);
        assertRow(mqadmin("topicRoute -l -t %s", topic), Cluster.NAME, A);
        assertRow(mqadmin("topicClusterList -t %s", topic), Cluster.NAME);
    }

    @Test
    void theSystemTopicsExist() throws Exception {
        var names = admin.fetchAllTopicList().getTopicList();
        for (String name : List.of(
                "TBW102",
                "SELF_TEST_TOPIC",
                "BenchmarkTest",
                "OFFSET_MOVED_EVENT",
                A,
                B,
                Cluster.NAME,
                Cluster.NAME + "_REPLY_TOPIC",
                "SCHEDULE_TOPIC_XXXX",
                "RMQ_SYS_TRACE_TOPIC")) {
            assertTrue(names.contains(name), name);
        }
        assertEquals(Map.of(A, "r8 w8 p7", B, "r8 w8 p7"), route("TBW102"));
        assertTrue(admin.fetchTopicsByCLuster(Cluster.NAME).getTopicList().contains(topic));
    }

    @Test
    void topicStatus() throws Exception {
        send("a", "b");
        createTopic(topic, 2, B);
        String table = mqadmin("topicStatus -t %s", topic);
        assertRow(table, A, 0, 0, 2, "*");
        assertRow(table, B, 1, 0, 0);
        assertEquals(
                stored(2).get(1).getStoreTimestamp(),
                admin.examineTopicStats(topic).getOffsetTable().get(queue()).getLastUpdateTimestamp());
    }

    @Test
    void allocateMq() throws Exception {
        createTopic(topic, 2, A);
        JSONObject shares =
                JSON.parseObject(mqadmin("allocateMQ -t %s -i one,two", topic)).getJSONObject("result");
        assertEquals(
                List.of(1, 1),
                List.of(
                        shares.getJSONArray("one").size(),
                        shares.getJSONArray("two").size()));
    }

    @Test
    void updateOrderConf() throws Exception {
        mqadmin("updateOrderConf -t %s -m put -v broker-a:1", topic);
        assertContains(mqadmin("updateOrderConf -t %s -m get", topic), "[broker-a:1]");
        // It reaches routes only where the name server has orderMessageEnable.
        assertNull(admin.examineTopicRouteInfo(topic).getOrderTopicConf());
        mqadmin("updateOrderConf -t %s -m delete", topic);
        assertRefused(Codes.NOT_FOUND, () -> mqadmin("updateOrderConf -t %s -m get", topic));
    }

    @Test
    void anOrderedTopicGetsAnOrderConf() throws Exception {
        mqadmin("updateTopic -b %s -t %s -r 2 -w 2 -o true", cluster.address(A), topic);
        assertEquals("broker-a:2", admin.getKVConfig("ORDER_TOPIC_CONFIG", topic));
        assertTrue(admin.getAllTopicConfig(cluster.address(A), PATIENCE_MILLIS)
                .getTopicConfigTable()
                .get(topic)
                .isOrder());
    }
}
