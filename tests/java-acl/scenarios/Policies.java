package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Checks.assertContains;
import static fixture.Checks.assertRefused;
import static fixture.Checks.bytes;
import static fixture.Checks.eventually;
import static fixture.Cluster.IS_MINIMQ;
import static fixture.Codes.NO_PERMISSION;
import static fixture.Codes.OK;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Codes;
import fixture.Differs;
import fixture.Feature;
import fixture.GuardedScenario;
import fixture.Transactional;
import fixture.Wire;
import java.util.List;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.apache.rocketmq.remoting.protocol.RequestCode;
import org.junit.jupiter.api.Test;

@Feature("acl")
class Policies extends GuardedScenario {
    @Test
    void onlyARightSignatureGetsIn() throws Exception {
        allow("Topic:" + topic, "Pub");
        assertRefused(NO_PERMISSION, () -> producer(null).send(message("unsigned")));
        assertRefused(NO_PERMISSION, () -> producer(keys("nobody", PASSWORD)).send(message("unknown")));
        assertRefused(NO_PERMISSION, () -> producer(keys(user, "wrong")).send(message("wrong")));
        producer(new AclClientRPCHook(new SessionCredentials(user, PASSWORD, "token"))).send(message("right"));
        eventually(() -> assertCode(OK, ask(ROOT, pull(topic))));
    }

    @Test
    void aSignatureCoversFieldsAndBody() throws Exception {
        for (boolean inBody : List.of(false, true)) {
            RemotingCommand request = pull(topic);
            ROOT.doBeforeRequest(broker, request);
            request = inBody ? Wire.withBody(request, bytes("x")) : Wire.with(request, "queueOffset", 1);
            assertContains(assertCode(NO_PERMISSION, cluster.wire.ask(broker, request)).getRemark(), "signature");
        }
    }

    @Test
    void pubAndSubAreEnoughToSendConsumeAndRetry() throws Exception {
        allow("Topic:" + topic, "Pub,Sub");
        allow("Group:" + group, "Sub");
        producer(own).send(List.of(message("once"), message("twice")));
        var inbox = consumer()
                .failing(it -> new String(it.getBody()).equals("twice") && it.getReconsumeTimes() == 0)
                .retryLevel(1)
                .start();
        assertBodies(inbox.await(3).subList(2, 3), "twice");
    }

    @Test
    void theAnswerToATransactionCheckNeedsTheTopicOfHalfMessages() throws Exception {
        allow("Topic:" + topic, "Pub");
        Transactional producer = new Transactional(configure(new TransactionMQProducer(group, own)));
        producer.client.setSendMsgTimeout(PATIENCE_MILLIS);
        producer.client.setHeartbeatBrokerInterval(1000);
        cleanUps.add(producer.client::shutdown);
        producer.client.start();
        producer.send(message("half"), LocalTransactionState.UNKNOW);
        eventually(() -> assertTrue(producer.checks.size() > 2));
        assertNotEquals(OK, ask(ROOT, pull(topic)).getCode());
        allow("Topic:RMQ_SYS_TRANS_HALF_TOPIC", "Pub");
        eventually(() -> assertCode(OK, ask(ROOT, pull(topic))));
    }

    @Test
    void readingNeedsTheTopicAndTheGroup() throws Exception {
        producer(ROOT).send(message("body"));
        allow("Topic:" + topic, "Sub");
        assertContains(assertCode(NO_PERMISSION, ask(own, pull(topic))).getRemark(), "Group:" + group);
        allow("Group:" + group, "Sub");
        eventually(() -> assertCode(OK, ask(own, pull(topic))));
        assertRefused(NO_PERMISSION, () -> producer(own).send(message("no Pub")));
        assertCode(NO_PERMISSION, ask(own, Wire.request(Codes.MAX_OFFSET, "topic", topic, "queueId", 0)));
        assertCode(NO_PERMISSION, ask(own, Wire.request(Codes.DELETE_TOPIC, "topic", topic)));
        allow("Topic:" + topic, "Pub");
        assertContains(assertCode(NO_PERMISSION, ask(own, pull(topic))).getRemark(), "Topic:" + topic);
    }

    @Test
    void theMostSpecificEntryFromTheRightSourceWins() throws Exception {
        DefaultMQProducer producer = producer(own);
        String subject = "User:" + user;
        allow("Topic:*", "All");
        producer.send(message("any"));
        succeed("updateAcl -s %s -r Topic:topic-* -a Pub -d Deny", subject);
        assertRefused(NO_PERMISSION, () -> producer.send(message("prefix")));
        succeed("updateAcl -s %s -r %s -a Pub -d Allow -i 192.0.2.0/24", subject, "Topic:" + topic);
        assertRefused(NO_PERMISSION, () -> producer.send(message("from elsewhere")));
        succeed("updateAcl -s %s -r %s -a Pub -d Allow -i 127.0.0.0/8", subject, "Topic:" + topic);
        producer.send(message("exact"));
        succeed("updateUser -u %s -s disable", user);
        assertRefused(NO_PERMISSION, () -> producer.send(message("disabled")));
    }

    @Differs("RocketMQ lets any user make the requests that it has no rule for, and trusts the topic that one names")
    @Test
    void whatNoPolicyGrantsIsRefused() throws Exception {
        long position = MessageDecoder.decodeMessageId(producer(ROOT).send(message("private")).getOffsetMsgId())
                .getOffset();
        allow("Topic:mine", "Get");
        var view = Wire.request(Codes.VIEW_MESSAGE, "topic", "mine", "offset", position);
        var update = Wire.withBody(Wire.request(RequestCode.UPDATE_BROKER_CONFIG), bytes("fileReservedTime=72"));
        for (RemotingCommand request : List.of(view, update, Wire.request(RequestCode.GET_BROKER_CONFIG))) {
            assertCode(IS_MINIMQ ? NO_PERMISSION : OK, ask(own, request));
        }
    }
}
