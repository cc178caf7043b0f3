package scenarios;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Feature;
import fixture.Scenario;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.exception.RemotingException;
import org.apache.rocketmq.remoting.exception.RemotingTimeoutException;
import org.apache.rocketmq.remoting.protocol.ResponseCode;
import org.junit.jupiter.api.Test;

@Feature("controls")
class Faults extends Scenario {
    /** A send to a given queue is not retried, so its failure reaches the caller. */
    private static final MessageQueue QUEUE = new MessageQueue("orders", "broker-a", 0);

    @Test
    void refusalsHaveRocketMqsCodes() throws Exception {
        DefaultMQProducer producer = producer();
        var codes = Map.of(
                "busy", ResponseCode.SYSTEM_BUSY,
                "refused", ResponseCode.NO_PERMISSION,
                "disk_full", ResponseCode.SERVICE_NOT_AVAILABLE);
        for (var fault : codes.entrySet()) {
            failNextSend(fault.getKey());
            var refusal = assertThrows(MQBrokerException.class, () -> producer.send(order("a"), QUEUE));
            assertEquals(fault.getValue(), refusal.getResponseCode(), fault.getKey());
        }
        assertEquals(0, minimq.count("messages"));
        assertEquals(SendStatus.SEND_OK, producer.send(order("a"), QUEUE).getSendStatus());
    }

    @Test
    void aProducerRetriesPastABusyBroker() throws Exception {
        minimq.fault("'on':'send','topic':'orders','fault':'busy','times':2");
        producer().send(order("a"));
        assertEquals(1, minimq.count("messages"));
        assertEquals(0, minimq.get("status").getJSONObject("totals").getIntValue("faults"));
    }

    @Test
    void aMessageOfDoubtfulDurabilityIsStored() throws Exception {
        DefaultMQProducer producer = producer();
        failNextSend("flush_disk_timeout");
        assertEquals(SendStatus.FLUSH_DISK_TIMEOUT, producer.send(order("a")).getSendStatus());
        failNextSend("slave_not_available");
        assertEquals(SendStatus.SLAVE_NOT_AVAILABLE, producer.send(order("b")).getSendStatus());
        assertEquals(2, minimq.count("messages"));
    }

    @Test
    void anUnansweredSendTimesOutAndIsStored() throws Exception {
        DefaultMQProducer producer = connectedProducer();
        failNextSend("no_reply");
        assertThrows(RemotingTimeoutException.class, () -> producer.send(order("lost"), QUEUE, 3_000));
        minimq.await("'for':'sent','key':'lost'");
    }

    @Test
    void aSlowSendTimesOutAndIsStored() throws Exception {
        DefaultMQProducer producer = connectedProducer();
        minimq.fault("'on':'send','fault':'slow','delay':'1h','times':1");
        assertThrows(RemotingTimeoutException.class, () -> producer.send(order("slow"), QUEUE, 3_000));
        minimq.await("'for':'sent','key':'slow'");
        minimq.fault("'on':'send','fault':'slow','delay':'100ms'");
        assertEquals(SendStatus.SEND_OK, producer.send(order("patient")).getSendStatus());
    }

    @Test
    void aDroppedConnectionFailsOneSend() throws Exception {
        DefaultMQProducer producer = connectedProducer();
        failNextSend("disconnect");
        assertThrows(RemotingException.class, () -> producer.send(order("dropped"), QUEUE));
        assertEquals(0, minimq.count("messages?key=dropped"));
        producer.send(order("next"));
    }

    @Test
    void aDuplicateReachesTheListenerTwice() throws Exception {
        listen(body -> true);
        minimq.fault("'on':'receive','group':'billing','fault':'duplicate','times':1");
        put("twice");
        assertEquals(List.of("twice", "twice"), List.of(next(), next()));
    }

    @Test
    void aConsumerCatchesUpOnceItsPullsAreServedAgain() throws Exception {
        listen(body -> true);
        minimq.fault("'on':'receive','group':'billing','fault':'refused'");
        put("held");
        String error = minimq.refusal("wait", "{'for':'drained','group':'billing','timeout':'200ms'}");
        assertTrue(error.contains("its lag in orders is 1"), error);
        minimq.delete("faults");
        assertEquals(List.of("held"), drain());
    }

    @Test
    void aConsumerWhoseSendBackIsRefusedSendsACopy() throws Exception {
        listen(body -> false, consumer -> consumer.setMaxReconsumeTimes(1));
        minimq.fault("'on':'send_back','fault':'busy'");
        put("poison");
        minimq.advanceUntil("'for':'dead_lettered','group':'billing'");
        assertEquals(List.of("poison", "poison"), drain());
    }

    @Test
    void aProducerFailsOverToTheSecondBroker() throws Exception {
        DefaultMQProducer producer = producer();
        assertEquals(Set.of("broker-a", "broker-b"), brokersUsed(producer));
        minimq.post("brokers/broker-a/stop", "");
        assertEquals(Set.of("broker-b"), brokersUsed(producer));
        minimq.post("brokers/broker-a/start", "");
        assertEquals(Set.of("broker-a", "broker-b"), brokersUsed(producer()));
        assertEquals(24, minimq.count("messages"));
    }

    private Set<String> brokersUsed(DefaultMQProducer producer) throws Exception {
        Set<String> brokers = new HashSet<>();
        for (int number = 0; number < 8; number++) {
            brokers.add(producer.send(order("a")).getMessageQueue().getBrokerName());
        }
        return brokers;
    }

    /** So that a short timeout is not spent on connecting. */
    private DefaultMQProducer connectedProducer() throws Exception {
        DefaultMQProducer producer = producer();
        producer.send(order("first"), QUEUE);
        return producer;
    }

    private void failNextSend(String fault) throws Exception {
        minimq.fault("'on':'send','fault':'%s','times':1".formatted(fault));
    }
}
