package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.assertBodies;
import static fixture.Checks.assertRefused;
import static fixture.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Cluster;
import fixture.Codes;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;
import org.apache.rocketmq.tools.admin.api.TrackType;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The calls behind rocketmq-dashboard's pages, made as it makes them: through the VIP port. */
@Feature("admin")
class Dashboard extends Scenario {
    private DefaultMQAdminExt dashboard;

    @BeforeEach
    void open() throws Exception {
        dashboard = configure(new DefaultMQAdminExt(PATIENCE_MILLIS));
        dashboard.setVipChannelEnabled(true);
        afterwards(dashboard::shutdown);
        dashboard.start();
    }

    @Test
    void theClusterPage() throws Exception {
        assertEquals(
                Set.of(A, B),
                dashboard.examineBrokerClusterInfo().getClusterAddrTable().get(Cluster.NAME));
        assertEquals(A, dashboard.getBrokerConfig(cluster.address(A)).getProperty("brokerName"));
        Map<String, String> status =
                dashboard.fetchBrokerRuntimeStats(cluster.address(A)).getTable();
        // A young RocketMQ leaves each rate blank until it has run for the whole of its window.
        String rate = Cluster.IS_MINIMQ ? "[0-9.E-]+" : "[0-9.E-]*";
        for (String key : List.of("putTps", "getTotalTps", "getTransferredTps")) {
            assertTrue(status.get(key).matches(String.join(" ", rate, rate, rate)), key + " is " + status.get(key));
        }
        for (String when : List.of("YesterdayMorning", "TodayMorning", "TodayNow")) {
            assertTrue(Long.parseLong(status.get("msgPutTotal" + when)) >= 0);
            assertTrue(Long.parseLong(status.get("msgGetTotal" + when)) >= 0);
        }
    }

    @Test
    void theTopicPage() throws Exception {
        send("m");
        assertTrue(dashboard.fetchAllTopicList().getTopicList().contains(topic));
        assertEquals(
                1,
                dashboard.examineTopicStats(topic).getOffsetTable().get(queue()).getMaxOffset());
        assertEquals(1, dashboard.examineTopicConfig(cluster.address(A), topic).getWriteQueueNums());
        assertRefused(Codes.NO_TOPIC, () -> dashboard.examineTopicConfig(cluster.address(B), topic));
        eventually(() -> assertEquals(
                1,
                dashboard
                        .viewBrokerStatsData(cluster.address(A), "TOPIC_PUT_NUMS", topic)
                        .getStatsMinute()
                        .getSum()));
    }

    @Test
    void theConsumerPage() throws Exception {
        send("m");
        Inbox inbox = consumer().start();
        inbox.await(1);
        commit(1);
        eventually(() -> route(retryTopic()));
        assertTrue(dashboard
                .getAllSubscriptionGroup(cluster.address(A), PATIENCE_MILLIS)
                .getSubscriptionGroupTable()
                .containsKey(group));
        assertEquals(
                1,
                dashboard
                        .examineConsumeStats(group)
                        .getOffsetTable()
                        .get(queue())
                        .getBrokerOffset());
        assertEquals(
                inbox.clientId(),
                dashboard
                        .examineConsumerConnectionInfo(group)
                        .getConnectionSet()
                        .iterator()
                        .next()
                        .getClientId());
        assertTrue(dashboard
                .getConsumerRunningInfo(group, inbox.clientId(), true)
                .getMqTable()
                .containsKey(queue()));
    }

    @Test
    void theMessagePage() throws Exception {
        SendResult sent = send(elaborateMessage());
        Inbox inbox = consumer()
                .with(consumer -> consumer.subscribe(topic, "other"))
                .start()
                .awaitQueues(topic, 1);
        commit(1);
        MessageExt found = dashboard.viewMessage(topic, sent.getOffsetMsgId());
        assertIntact(sent, found);
        eventually(() -> assertEquals(
                TrackType.CONSUMED_BUT_FILTERED,
                dashboard.messageTrackDetail(found).get(0).getTrackType()));
        assertBodies(inbox.received());
    }
}
