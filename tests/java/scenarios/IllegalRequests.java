package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Checks.bytes;
import static fixture.Wire.json;
import static fixture.Wire.request;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import fixture.Codes;
import fixture.Feature;
import fixture.Scenario;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;

@Feature("validation")
class IllegalRequests extends Scenario {
    @Test
    void aBodyOneByteTooLarge() throws Exception {
        assertCode(Codes.MESSAGE_ILLEGAL, ask(rawSend("x".repeat(4 * 1024 * 1024 + 1))));
        assertNothingStored();
    }

    @Test
    void anEmptyBody() throws Exception {
        assertNotEquals(Codes.OK, ask(rawSend("")).getCode());
        assertNothingStored();
    }

    @Test
    void propertiesAreLimitedInBytesNotCharacters() throws Exception {
        assertCode(Codes.MESSAGE_ILLEGAL, ask(rawSend("m", "properties", properties("p", "x".repeat(32_768)))));
        assertCode(Codes.MESSAGE_ILLEGAL, ask(rawSend("m", "properties", properties("p", "值".repeat(11_000)))));
        assertNothingStored();
    }

    @Test
    void aQueueThatDoesNotExist() throws Exception {
        assertCode(Codes.INVALID_PARAMETER, ask(rawSend("m", "queueId", 1)));
        assertCode(Codes.INVALID_PARAMETER, ask(pull(0, "queueId", 1)));
        assertCode(Codes.INVALID_PARAMETER, ask(pull(0, "queueId", -1)));
        assertNothingStored();
    }

    @Test
    void illegalTopicNames() throws Exception {
        for (String name : List.of("", "a b", "a.b", "a/b", "主题", uniqueOfLength(128))) {
            assertCode(Codes.INVALID_PARAMETER, ask(rawSend("m", "topic", name)));
            assertCode(Codes.INVALID_PARAMETER, ask(createTopicRequest(name)));
            assertFalse(brokerHasTopic(A, name));
        }
    }

    @Test
    void illegalGroupNames() throws Exception {
        for (String name : List.of("a b", "a.b", "组", uniqueOfLength(121))) {
            assertCode(Codes.INVALID_PARAMETER, ask(json(Codes.UPDATE_GROUP, "{'groupName':'%s'}", name)));
            assertFalse(brokerHasGroup(A, name));
        }
    }

    @Test
    void internalTopicsTakeNoMessages() throws Exception {
        for (String name : List.of("SCHEDULE_TOPIC_XXXX", "RMQ_SYS_TRANS_HALF_TOPIC", "RMQ_SYS_TRANS_OP_HALF_TOPIC")) {
            assertCode(Codes.NO_PERMISSION, ask(rawSend("m", "topic", name)));
        }
    }

    @Test
    void systemTopicsCannotBeChangedOrDeleted() throws Exception {
        for (String name : List.of("SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT", unique("rmq_sys_"))) {
            assertCode(Codes.INVALID_PARAMETER, ask(createTopicRequest(name)));
            assertCode(Codes.INVALID_PARAMETER, ask(request(Codes.DELETE_TOPIC, "topic", name)));
        }
    }

    @Test
    void aTopicIsCreatedOnlyFromATemplateThatAllowsIt() throws Exception {
        String unknown = unique("unknown");
        assertCode(Codes.NO_TOPIC, ask(rawSend("m", "topic", unknown, "defaultTopic", topic)));
        assertFalse(brokerHasTopic(A, unknown));
    }

    @Test
    void aProducerFindsNoQueueInAReadOnlyTopic() throws Exception {
        configureTopic(A, new TopicConfig(topic, 1, 1, READ_ONLY));
        assertThrows(MQClientException.class, () -> producer().fetchPublishMessageQueues(topic));
    }

    @Test
    void aWriteOnlyTopicCannotBeRead() throws Exception {
        configureTopic(A, new TopicConfig(topic, 1, 1, WRITE_ONLY));
        send("m");
        assertCode(Codes.NO_PERMISSION, ask(pull(0)));
    }

    @Test
    void anUnknownRequestCode() throws Exception {
        assertCode(Codes.UNSUPPORTED, ask(request(9999)));
        assertCode(Codes.UNSUPPORTED, askNameServer(request(9999)));
    }

    @Test
    void aHeaderWithoutItsFieldsIsRefusedAndTheConnectionLivesOn() throws Exception {
        assertNotEquals(Codes.OK, ask(request(Codes.SEND)).getCode());
        assertNotEquals(Codes.OK, ask(request(Codes.PULL)).getCode());
        assertNotEquals(Codes.OK, ask(json(Codes.HEARTBEAT, "{'clientID':")).getCode());
        assertNothingStored();
    }

    @Test
    void aMalformedFrameClosesOnlyItsConnection() throws Exception {
        String[] address = cluster.address(A).split(":");
        try (Socket socket = new Socket(address[0], Integer.parseInt(address[1]))) {
            socket.setSoTimeout(PATIENCE_MILLIS);
            socket.getOutputStream()
                    .write(ByteBuffer.allocate(16)
                            .putInt(12)
                            .putInt(8)
                            .put(bytes("not json"))
                            .array());
            assertEquals(-1, socket.getInputStream().read());
        }
        assertNothingStored();
    }

    /** The permission only shapes the route, so a producer with an older route still writes. */
    @Test
    void theBrokerItselfAcceptsASendToAReadOnlyTopic() throws Exception {
        configureTopic(A, new TopicConfig(topic, 1, 1, READ_ONLY));
        assertCode(Codes.OK, ask(rawSend("m")));
        assertBodies(stored(1), "m");
    }

    @Test
    void emptyPropertiesAreDroppedAndTheLastSeparatorIsOptional() throws Exception {
        assertCode(Codes.OK, ask(rawSend("m", "properties", properties("empty", "", "", "nameless") + "last\1value")));
        MessageExt got = stored(1).get(0);
        assertEquals("value", got.getProperty("last"));
        assertFalse(
                got.getProperties().containsKey("empty") || got.getProperties().containsKey(""));
    }

    private static RemotingCommand createTopicRequest(String name) {
        return request(
                Codes.UPDATE_TOPIC,
                "topic",
                name,
                "defaultTopic",
                "TBW102",
                "readQueueNums",
                1,
                "writeQueueNums",
                1,
                "perm",
                READ_WRITE,
                "topicFilterType",
                "SINGLE_TAG",
                "order",
                false);
    }
}
