package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Checks.assertContains;
import static fixture.Checks.assertRefused;
import static fixture.Checks.assertRow;
import static fixture.Checks.eventually;
import static fixture.Checks.eventuallyGet;
import static fixture.Cluster.IS_MINIMQ;
import static fixture.Wire.request;
import static fixture.Wire.with;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Cluster;
import fixture.Codes;
import fixture.Differs;
import fixture.Feature;
import fixture.Inbox;
import fixture.Scenario;
import fixture.Wire;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.MQVersion;
import org.junit.jupiter.api.Test;

@Feature("admin")
class AdminGroups extends Scenario {
    @Test
    void updateSubGroupStoresEveryFlagOnThatBrokerOnly() throws Exception {
        configureGroup("-s false -m true -d true -q 3 -r 5 -i 1 -w 2 -a false");
        assertFalse(brokerHasGroup(B, group));
        String config = mqadmin("getConsumerConfig -g %s", group);
        Map.of(
                        "consumeEnable",
                        false,
                        "consumeFromMinEnable",
                        true,
                        "consumeBroadcastEnable",
                        true,
                        "retryQueueNums",
                        3,
                        "retryMaxTimes",
                        5,
                        "brokerId",
                        1,
                        "whichBrokerWhenConsumeSlowly",
                        2,
                        "notifyConsumerIdsChangedEnable",
                        false)
                .forEach((key, value) -> assertRow(config, key, "=", value));
    }

    @Test
    void anAutoCreatedGroupHasTheDefaults() throws Exception {
        ask(pull(0));
        var config = admin.getAllSubscriptionGroup(cluster.address(A), PATIENCE_MILLIS)
                .getSubscriptionGroupTable()
                .get(group);
        assertTrue(config.isConsumeEnable() && config.isConsumeBroadcastEnable() && config.isConsumeFromMinEnable());
        assertEquals(List.of(1, 16), List.of(config.getRetryQueueNums(), config.getRetryMaxTimes()));
    }

    @Test
    void aDisabledGroupGetsNothingUntilItIsEnabled() throws Exception {
        send("m");
        configureGroup("-s false");
        assertCode(Codes.NO_PERMISSION, ask(pull(0)));
        configureGroup("-s true");
        assertBodies(messages(ask(pull(0))), "m");
    }

    @Feature("broadcast")
    @Test
    void broadcastingIsRefusedWhereItIsForbidden() throws Exception {
        send("m");
        configureGroup("-d false");
        Inbox inbox = consumer().broadcasting().start();
        eventually(() -> assertCode(Codes.NO_PERMISSION, ask(pull(0, "sysFlag", 0, "subVersion", 0))));
        assertBodies(inbox.received());
        configureGroup("-d true");
        assertBodies(inbox.await(1), "m");
    }

    @Test
    void theRetryQueueCountShapesTheRetryTopic() throws Exception {
        configureGroup("-q 3");
        join(newConnection(), "member");
        eventually(() -> assertEquals("r3 w3 p6", route(retryTopic()).get(A)));
    }

    @Differs("RocketMQ 5.5.0 creates a group again in the act of deleting it. On minimq it stays deleted.")
    @Test
    void deleteSubGroupOnOneBrokerKeepsOffsetsUnlessAsked() throws Exception {
        mqadmin("updateSubGroup -c %s -g %s", Cluster.NAME, group);
        commit(1);
        mqadmin("deleteSubGroup -b %s -g %s", cluster.address(A), group);
        assertEquals(!IS_MINIMQ, brokerHasGroup(A, group));
        assertTrue(brokerHasGroup(B, group));
        assertEquals(1, committed());
        deleteWithOffsets(group);
        assertEquals(-1, committed());
    }

    @Test
    void deleteSubGroupOnTheClusterRemovesItsRetryAndDeadLetterTopics() throws Exception {
        assertCode(Codes.OK, ask(rawSend("dead", "topic", retryTopic(), "reconsumeTimes", 17)));
        eventually(() -> route(deadLetterTopic()));
        // The command hides its timeouts, and on RocketMQ a registration under way can undo it.
        eventually(() -> {
            mqadmin("deleteSubGroup -c %s -g %s", Cluster.NAME, group);
            assertFalse(brokerHasTopic(A, retryTopic()) || brokerHasTopic(A, deadLetterTopic()));
            assertRefused(Codes.NO_TOPIC, () -> route(deadLetterTopic()));
        });
    }

    @Test
    void deletingAGroupsOffsetsSparesGroupsWithSimilarNames() throws Exception {
        String doomed = group;
        group = doomed + "-2";
        configureGroup("");
        commit(1);
        deleteWithOffsets(doomed);
        assertEquals(1, committed());
    }

    @Test
    void consumerProgress() throws Exception {
        send("a", "b", "c");
        join(newConnection(), "member");
        commit(1);
        String table = eventuallyGet(() -> mqadmin("consumerProgress -g %s", group));
        assertRow(table, topic, A, 0, 3, 1);
        assertContains(table, "Diff Total: 2");
        assertEquals(
                stored(3).get(0).getStoreTimestamp(),
                admin.examineConsumeStats(group).getOffsetTable().get(queue()).getLastTimestamp());
    }

    @Test
    void consumerProgressOfAnOfflineGroup() throws Exception {
        send("a");
        Inbox inbox = consumer().start();
        inbox.await(1);
        inbox.stop();
        send("b");
        eventually(() -> assertRow(mqadmin("consumerProgress -g %s", group), topic, A, 0, 2, 1));
        assertEquals(Set.of(group), admin.queryTopicConsumeByWho(topic).getGroupList());
        assertRefused(Codes.CONSUMER_OFFLINE, () -> mqadmin("consumerConnection -g %s", group));
    }

    @Test
    void consumerConnectionAndStatus() throws Exception {
        Inbox inbox = consumer()
                .with(consumer -> consumer.subscribe(topic, "a || b"))
                .start()
                .awaitQueues(topic, 1);
        String connections = eventuallyGet(() -> mqadmin("consumerConnection -g %s", group));
        assertContains(
                connections,
                "JAVA",
                MQVersion.getVersionDesc(MQVersion.CURRENT_VERSION),
                "127.0.0.1:",
                topic,
                "a || b",
                "CONSUME_PASSIVELY",
                "CLUSTERING",
                "CONSUME_FROM_FIRST_OFFSET");
        assertContains(mqadmin("consumerStatus -g %s -i %s", group, inbox.clientId()), "#Consumer Offset#", topic);
        commit(0);
        assertRow(
                mqadmin("consumerProgress -g %s -s true", group),
                topic,
                A,
                0,
                0,
                0,
                inbox.clientId().split("@")[0]);
    }

    @Test
    void aMessageIsConsumedDirectly() throws Exception {
        SendResult sent = send(elaborateMessage());
        Inbox inbox = consumer().start();
        inbox.await(1);
        eventually(() -> route(retryTopic()));
        var result = admin.consumeMessageDirectly(group, inbox.clientId(), topic, sent.getOffsetMsgId());
        assertEquals("CR_SUCCESS", result.getConsumeResult().name());
        assertIntact(sent, inbox.await(2).get(1));
    }

    @Test
    void aCallRelayedToASilentOrAbsentClientFails() throws Exception {
        Wire silent = newConnection();
        silent.collect(Codes.RUNNING_INFO);
        join(silent, "silent");
        var request = request(Codes.RUNNING_INFO, "consumerGroup", group, "jstackEnable", false);
        assertCode(Codes.CONSUMER_TIMEOUT, ask(with(request, "clientId", "silent")));
        assertCode(Codes.SYSTEM_ERROR, ask(with(request, "clientId", "absent")));
    }

    @Test
    void producerConnection() throws Exception {
        DefaultMQProducer producer = newProducer();
        producer.setHeartbeatBrokerInterval(500);
        start(producer).send(message("m"));
        String line = "producerConnection -g %s -t %s";
        eventually(() ->
                assertContains(mqadmin(line, producer.getProducerGroup(), topic), producer.getInstanceName(), "JAVA"));
        assertContains(mqadmin("producer -b %s", cluster.address(A)), producer.getProducerGroup());
        producer.shutdown();
        eventually(() -> assertRefused(Codes.SYSTEM_ERROR, () -> mqadmin(line, producer.getProducerGroup(), topic)));
    }

    @Test
    void aGroupMadeAgainStartsAfresh() throws Exception {
        configureGroup("-s false");
        send("m");
        commit(1);
        deleteWithOffsets(group);
        assertBodies(consumer().start().await(1), "m");
    }

    @Test
    void consumerStatusComparesTheMembers() throws Exception {
        consumer().start().awaitQueues(topic, 1);
        eventually(() -> assertContains(mqadmin("consumerStatus -g %s", group), "Same subscription", "Rebalance OK"));
    }

    /** What `deleteSubGroup -r true` sends in version 5. RocketMQ 5 ignores the 4.9 spelling. */
    private void deleteWithOffsets(String name) throws Exception {
        assertCode(Codes.OK, ask(request(Codes.DELETE_GROUP, "groupName", name, "cleanOffset", true)));
    }
}
