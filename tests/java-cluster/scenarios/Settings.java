package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Checks.assertContains;
import static fixture.Checks.assertRefused;
import static fixture.Checks.assertRow;
import static fixture.Checks.body;
import static fixture.Checks.bytes;
import static fixture.Checks.eventually;
import static fixture.Cluster.IS_MINIMQ;
import static fixture.Wire.number;
import static fixture.Wire.request;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Cluster;
import fixture.Codes;
import fixture.Differs;
import fixture.Feature;
import fixture.Flags;
import fixture.Inbox;
import fixture.OwnClusterScenario;
import fixture.Transactional;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.protocol.LanguageCode;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;

@Feature("admin")
class Settings extends OwnClusterScenario {
    @Feature("validation")
    @Flags({
        "--set",
        "autoCreateTopicEnable=false",
        "--set",
        "autoCreateSubscriptionGroup=false",
        "--set",
        "enablePropertyFilter=false",
        "--set",
        "recallMessageEnable=false"
    })
    @Test
    void featuresThatAreSwitchedOff() throws Exception {
        String unknown = unique("unknown");
        assertThrows(MQClientException.class, () -> send(new Message(unknown, bytes("m"))));
        assertCode(Codes.NO_TOPIC, ask(rawSend("m", "topic", unknown)));
        assertRefused(Codes.NO_TOPIC, () -> route("TBW102"));

        send("m");
        join(newConnection(), "member");
        assertCode(Codes.NO_GROUP, ask(pull(0)));
        assertFalse(brokerHasGroup(A, group));
        configureGroup("");
        assertBodies(messages(ask(pull(0))), "m");

        assertCode(Codes.SYSTEM_ERROR, ask(pull(0, "expressionType", "SQL92", "subscription", "a = 1")));
        String handle = send(message("m", "TIMER_DELAY_SEC", 600)).getRecallHandle();
        assertRefused(Codes.NO_PERMISSION, () -> producer().recallMessage(topic, handle));
    }

    @Flags({"--brokers", "2"})
    @Test
    void updateBrokerConfigTakesEffectOnThatBrokerOnly() throws Exception {
        createTopic(topic, 1, B);
        mqadmin("updateBrokerConfig -b %s -k autoCreateSubscriptionGroup -v false", cluster.address(A));
        assertRow(mqadmin("getBrokerConfig -b %s", cluster.address(A)), "autoCreateSubscriptionGroup", "=", false);
        assertCode(Codes.NO_GROUP, ask(pull(0)));
        assertCode(Codes.NO_NEW_MESSAGE, cluster.wire.ask(cluster.address(B), pull(0)));

        mqadmin("updateBrokerConfig -b %s -k brokerPermission -v 4", cluster.address(A));
        awaitRoute(topic, Map.of(A, "r1 w1 p4", B, "r1 w1 p6"));
        assertEquals(List.of(new MessageQueue(topic, B, 0)), producer().fetchPublishMessageQueues(topic));
    }

    @Test
    void theNameServersOwnSettings() throws Exception {
        assertContains(mqadmin("wipeWritePerm -b %s", A), "OK");
        assertEquals(Map.of(A, "r1 w1 p4"), route(topic));
        assertEquals(
                READ_WRITE, admin.examineTopicConfig(cluster.address(A), topic).getPerm());
        assertContains(mqadmin("addWritePerm -b %s", A), "OK");
        assertEquals(Map.of(A, "r1 w1 p6"), route(topic));

        createTopic(topic, 4, A);
        mqadmin("updateOrderConf -t %s -m put -v broker-a:2", topic);
        mqadmin("updateNamesrvConfig -k orderMessageEnable -v true");
        assertRow(mqadmin("getNamesrvConfig"), "orderMessageEnable", "=", true);
        assertEquals(2, producer().fetchPublishMessageQueues(topic).size());
    }

    @Test
    void commandsThatVisitTheWholeCluster() throws Exception {
        send("a", "b");
        join(newConnection(), "member");
        commit(1);
        eventually(() -> assertRow(mqadmin("consumerProgress"), group, 1, "V5_5_0", "PUSH", "CLUSTERING", "*", 1));
        assertRow(mqadmin("topicList -c"), Cluster.NAME, topic, group);

        Path folder = Path.of(unique("export"));
        mqadmin("exportMetrics -c %s -f %s", Cluster.NAME, folder);
        assertContains(Files.readString(folder.resolve("metrics.json")), A, "JAVA%V5_5_0");
    }

    @Differs("minimq drops old messages by itself and has no leftover files, so it refuses to clean up on request.")
    @Test
    void commandsThatCleanUp() throws Exception {
        send("kept");
        for (String command : List.of("cleanExpiredCQ", "cleanUnusedTopic", "deleteExpiredCommitLog")) {
            if (IS_MINIMQ) {
                assertRefused(Codes.UNSUPPORTED, () -> mqadmin(command + " -b %s", cluster.address(A)));
            } else {
                assertContains(mqadmin(command + " -b %s", cluster.address(A)), "success");
            }
        }
        assertBodies(stored(1), "kept");
    }

    @Test
    void theDataVersionCountsChanges() throws Exception {
        long before = topicVersion();
        createTopic(topic, 2, A);
        assertEquals(before + 1, topicVersion());
        mqadmin("deleteTopic -c %s -t %s", Cluster.NAME, topic);
        assertEquals(before + 2, topicVersion());
        mqadmin("deleteTopic -c %s -t %s", Cluster.NAME, topic);
        assertEquals(before + 2, topicVersion());
    }

    @Feature("transaction")
    @Flags({
        "--set",
        "transactionTimeOut=1000",
        "--set",
        "transactionCheckInterval=1000",
        "--set",
        "transactionCheckMax=3"
    })
    @Test
    void theBrokerGivesUpOnATransactionUntilItIsResumed() throws Exception {
        Transactional producer = transactional(group);
        producer.answer = asked -> LocalTransactionState.UNKNOW;
        producer.send(message("abandoned"), LocalTransactionState.UNKNOW);
        eventually(() -> assertTrue(checksOf(producer, "abandoned").contains("3")));
        producer.send(message("later"), LocalTransactionState.UNKNOW);
        eventually(() -> assertTrue(checksOf(producer, "later").contains("3")));
        assertFalse(checksOf(producer, "abandoned").contains("4"));
        assertNothingStored();

        String givenUp = "TRANS_CHECK_MAX_TIME_TOPIC";
        var abandoned = (MessageClientExt) stored(givenUp, 2).get(0);
        producer.answer = asked -> LocalTransactionState.COMMIT_MESSAGE;
        assertTrue(admin.resumeCheckHalfMessage(givenUp, abandoned.getOffsetMsgId()));
        assertEquals("abandoned", body(stored(2).get(1)));
    }

    @Feature("offsets")
    @Flags(
            minimq = {"--set", "maxStoreBytes=1048576"},
            rocketmq = {
                "--set",
                "mappedFileSizeCommitLog=1048576",
                "--set",
                "fileReservedTime=0",
                "--set",
                "cleanResourceInterval=500"
            })
    @Test
    void aConsumerIsMovedPastMessagesThatRetentionDropped() throws Exception {
        configureGroup("");
        commit(0);
        for (int i = 0; i < 30; i++) {
            assertCode(Codes.OK, ask(rawSend("x".repeat(100_000))));
        }
        eventually(() -> {
            if (!IS_MINIMQ) {
                // Unasked, RocketMQ deletes files only at four in the morning.
                admin.deleteExpiredCommitLogByAddr(cluster.address(A));
            }
            assertTrue(admin.minOffset(queue()) >= 19);
        });
        assertEquals(admin.minOffset(queue()), number(assertCode(Codes.OFFSET_MOVED, ask(pull(0))), "nextBeginOffset"));
        assertCode(Codes.NOT_FOUND, ask(queryOffset("consumerGroup", unique("new"))));
        send("last");
        consumer().start().await("last");
    }

    /** With --strict, minimq makes its clients wait wherever RocketMQ does. */
    @Feature("validation")
    @Flags(minimq = "--strict")
    @Test
    void strictModeHasNoLeniencies() throws Exception {
        assertCode(Codes.NO_TOPIC, askNameServer(request(Codes.ROUTE, "topic", retryTopic())));
        RemotingCommand fromGo = request(Codes.ROUTE, "topic", unique("unknown"));
        fromGo.setLanguage(LanguageCode.GO);
        assertCode(Codes.NO_TOPIC, askNameServer(fromGo));
        assertCode(Codes.NOT_FOUND, ask(queryOffset()));
    }

    @Feature("offsets")
    @Flags({"--set", "useServerSideResetOffset=false"})
    @Test
    void aResetThatTheConsumersCarryOut() throws Exception {
        send("a", "b");
        Inbox inbox = consumer().start();
        inbox.await(2);
        commit(2);
        assertRow(mqadmin("resetOffsetByTime -g %s -t %s -s 1", group, topic), A, 0, 0);
        assertBodies(inbox.await(4), "a", "b", "a", "b");
    }

    private static List<String> checksOf(Transactional producer, String body) {
        return producer.checks.stream()
                .filter(asked -> body(asked).equals(body))
                .map(asked -> asked.getProperty("TRANSACTION_CHECK_TIMES"))
                .toList();
    }

    private long topicVersion() throws Exception {
        return admin.getAllTopicConfig(cluster.address(A), PATIENCE_MILLIS)
                .getDataVersion()
                .getCounter()
                .get();
    }
}
