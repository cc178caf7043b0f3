package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.assertBodies;
import static fixture.Checks.assertBodiesInAnyOrder;
import static fixture.Checks.bodies;
import static fixture.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Cluster;
import fixture.Feature;
import fixture.Flags;
import fixture.Inbox;
import fixture.OwnClusterScenario;
import fixture.Popper;
import fixture.Transactional;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

@Feature("admin")
class Restarts extends OwnClusterScenario {
    @Test
    void metadataOffsetsAndMessagesSurvive() throws Exception {
        mqadmin("updateTopic -b %s -t %s -r 1 -w 1 -a +message.type=NORMAL", cluster.address(A), topic);
        String deleted = createTopic(unique("deleted"), 1, A);
        mqadmin("deleteTopic -c %s -t %s", Cluster.NAME, deleted);
        configureGroup("-r 5");
        mqadmin("updateKvConfig -s space -k key -v 值");
        SendResult sent = send(elaborateMessage());
        send("second");
        commit(1);
        List<Long> versions = dataVersions();

        restart();

        assertEquals(Map.of(A, "r1 w1 p6"), route(topic));
        assertEquals(
                Map.of("message.type", "NORMAL"),
                admin.examineTopicConfig(cluster.address(A), topic).getAttributes());
        assertFalse(brokerHasTopic(A, deleted));
        assertEquals(
                5,
                admin.examineSubscriptionGroupConfig(cluster.address(A), group).getRetryMaxTimes());
        assertEquals("值", admin.getKVConfig("space", "key"));
        assertTrue(dataVersions().get(0) >= versions.get(0) && dataVersions().get(1) >= versions.get(1));
        assertIntact(sent, admin.viewMessage(topic, sent.getOffsetMsgId()));
        assertIntact(
                sent,
                admin.queryMessage(topic, "键", 1, 0, Long.MAX_VALUE)
                        .getMessageList()
                        .get(0));
        assertEquals(2, start(newProducer()).send(message("third")).getQueueOffset());
        assertBodies(consumer().start().await(2), "second", "third");
    }

    @Feature("send")
    @Test
    void whatWasAcknowledgedSurvivesAKill() throws Exception {
        configureGroup("-r 5");
        send("a", "b");
        server.kill();
        server.start();
        connectTo(server);
        assertTrue(brokerHasGroup(A, group));
        assertBodies(stored(2), "a", "b");
    }

    @Feature("push")
    @Test
    void runningClientsCarryOn() throws Exception {
        Inbox inbox = consumer()
                .with(consumer -> consumer.setHeartbeatBrokerInterval(1000))
                .start();
        send("before");
        inbox.await("before");
        restart();
        eventually(() -> send("after"));
        inbox.await("after");
    }

    @Feature("delay")
    @Flags({"--set", "messageDelayLevel=8s", "--set", "recallMessageEnable=true"})
    @Test
    void timersAndRecallsSurvive() throws Exception {
        send("first");
        producer()
                .recallMessage(
                        topic, send(message("recalled", "TIMER_DELAY_SEC", 8)).getRecallHandle());
        send(message("level", "DELAY", 1));
        send(message("timer", "TIMER_DELAY_SEC", 9));
        restart();
        assertBodiesInAnyOrder(stored(3), "first", "level", "timer");
    }

    @Feature("transaction")
    @Flags({
        "--set",
        "transactionTimeOut=1000",
        "--set",
        "transactionCheckInterval=1000",
        "--set",
        "transactionCheckMax=500"
    })
    @Test
    void aHalfMessageSurvives() throws Exception {
        Transactional before = transactional(group);
        before.answer = asked -> LocalTransactionState.UNKNOW;
        before.send(message("open"), LocalTransactionState.UNKNOW);
        before.client.shutdown();
        restart();
        transactional(group).send(message("new"), LocalTransactionState.COMMIT_MESSAGE);
        eventually(() -> assertEquals(Set.of("open", "new"), Set.copyOf(bodies(stored(2)))));
    }

    @Feature("pop")
    @Test
    void anUnacknowledgedPopSurvives() throws Exception {
        send("acknowledged", "unacknowledged");
        Popper before = new Popper(producer(), cluster.address(A), topic, group);
        before.ack(before.await(2, 8000).get(0));
        restart();
        List<MessageExt> again = new Popper(start(newProducer()), cluster.address(A), topic, group).await(1, 600_000);
        assertBodies(again, "unacknowledged");
        assertEquals(1, again.get(0).getReconsumeTimes());
    }

    private List<Long> dataVersions() throws Exception {
        return List.of(
                admin.getAllTopicConfig(cluster.address(A), PATIENCE_MILLIS)
                        .getDataVersion()
                        .getCounter()
                        .get(),
                admin.getAllSubscriptionGroup(cluster.address(A), PATIENCE_MILLIS)
                        .getDataVersion()
                        .getCounter()
                        .get());
    }
}
