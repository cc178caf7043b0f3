package scenarios;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static scenarios.RawClient.changeRequest;
import static scenarios.RawClient.message;
import static scenarios.RawClient.receiveRequest;
import static scenarios.RawClient.resource;
import static scenarios.RawClient.seconds;

import apache.rocketmq.v2.ClientType;
import apache.rocketmq.v2.EndTransactionRequest;
import apache.rocketmq.v2.FilterExpression;
import apache.rocketmq.v2.FilterType;
import apache.rocketmq.v2.ForwardMessageToDeadLetterQueueRequest;
import apache.rocketmq.v2.Message;
import apache.rocketmq.v2.MessageType;
import apache.rocketmq.v2.QueryAssignmentRequest;
import apache.rocketmq.v2.QueryOffsetRequest;
import apache.rocketmq.v2.RecallMessageRequest;
import apache.rocketmq.v2.ReceiveMessageRequest;
import apache.rocketmq.v2.Settings;
import apache.rocketmq.v2.Status;
import apache.rocketmq.v2.SystemProperties;
import apache.rocketmq.v2.TransactionResolution;
import fixture.Feature;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.rocketmq.shaded.com.google.protobuf.ByteString;
import org.apache.rocketmq.shaded.com.google.protobuf.Timestamp;
import org.apache.rocketmq.shaded.io.grpc.StatusRuntimeException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Each bad request gets the status code that RocketMQ's proxy gives it. */
class ValidationScenarios {
    private static final int OK = 20000;

    private final Cluster cluster = Cluster.SHARED;
    private final RawClient client = new RawClient();
    private final List<Executable> checks = new ArrayList<>();

    @Test
    @Feature("validation")
    void namesOfTopicsAndGroups() throws Exception {
        for (String topic : List.of("", "a b", "订单", "t".repeat(128), "TBW102", "rmq_sys_x",
                "RMQ_SYS_TRACE_TOPIC", "SCHEDULE_TOPIC_XXXX", "BenchmarkTest")) {
            expect(40002, client.route(topic).getStatus());
            expect(40002, client.send(message(topic)).getStatus());
        }
        String topic = cluster.topic("NORMAL");
        for (String group : List.of("", "a b", "g".repeat(121), "CID_RMQ_SYS_x")) {
            expect(40003, assignment(topic, group));
            expect(40003, client.ack(topic, group, "handle").getStatus());
        }
        expect(40017, new RawClient("").route(topic).getStatus());
    }

    @Test
    @Feature("validation")
    void bodiesAndBatches() throws Exception {
        String topic = cluster.topic("NORMAL");
        expect(40016, client.send().getStatus());
        expect(40016, client.send(message(topic), message(topic + "-other")).getStatus());
        expect(41302, client.send(message(topic).clearBody()).getStatus());
        ByteString tooLarge = ByteString.copyFrom(new byte[(4 << 20) + 1]);
        expect(41301, client.send(message(topic).setBody(tooLarge)).getStatus());
    }

    @Test
    @Feature("validation")
    void userProperties() throws Exception {
        String topic = cluster.topic("NORMAL");
        expect(40007, client.send(message(topic).putUserProperties("TAGS", "x")).getStatus());
        expect(40007, client.send(message(topic).putUserProperties("a\u0001", "x")).getStatus());
        expect(40007, client.send(message(topic).putUserProperties("a", "x\n")).getStatus());
        String filling = "v".repeat(16 * 1024 - 1);
        expect(OK, client.send(message(topic).putUserProperties("k", filling)).getStatus());
        expect(43101, client.send(message(topic).putUserProperties("kk", filling)).getStatus());
        Message.Builder many = message(topic);
        Fixture.numbers(128).forEach(name -> many.putUserProperties(name, "x"));
        expect(OK, client.send(many).getStatus());
        expect(43101, client.send(many.putUserProperties("one more", "x")).getStatus());
    }

    @Test
    @Feature("validation")
    void tagsKeysIdsAndMessageGroups() throws Exception {
        String topic = cluster.topic("FIFO");
        for (String tag : List.of(" ", "a|b", "a\u0002")) {
            expect(40004, send(topic, system -> system.setTag(tag)));
        }
        for (String key : List.of(" ", "a\u0085")) {
            expect(40005, send(topic, system -> system.addKeys(key)));
        }
        for (String group : List.of(" ", "a\t", "g".repeat(64))) {
            expect(40006, send(topic, system -> system.setMessageGroup(group)));
        }
        expect(OK, send(topic, system -> system.setMessageGroup("g".repeat(63))));
        expect(40009, send(topic, system -> system.setMessageId(" ")));
    }

    @Test
    @Feature("validation")
    void theTypeOfAMessageMustBeThatOfItsTopic() throws Exception {
        String normal = cluster.topic("NORMAL");
        expect(40014, send(normal, system -> system.setMessageGroup("g")));
        expect(40014, send(normal, system -> system.setDeliveryTimestamp(inHours(1))));
        expect(40014, send(normal, system -> system.setMessageType(MessageType.TRANSACTION)));
        expect(40014, send(normal, system -> system.setPriority(1)));
        expect(40014, send(normal, system -> system.setLiteTopic("lite")));
        expect(40014, recall(normal, "handle"));
        String priority = cluster.topic("PRIORITY");
        expect(40014, send(priority, system -> {}));
        expect(50001, send(priority, system -> system.setPriority(-1)));
    }

    @Test
    @Feature("validation")
    void deliveryTimesAndRecallHandles() throws Exception {
        String topic = cluster.topic("DELAY");
        expect(OK, send(topic, system -> system.setDeliveryTimestamp(inHours(23))));
        expect(40012, send(topic, system -> system.setDeliveryTimestamp(inHours(25))));
        expect(50001, recall(topic, "not a handle"));
    }

    @Test
    @Feature("validation")
    void transactions() throws Exception {
        String topic = cluster.topic("TRANSACTION");
        expect(40000, send(topic, system -> system
                .setMessageType(MessageType.TRANSACTION)
                .setOrphanedTransactionRecoveryDuration(seconds(3601))));
        var commit = EndTransactionRequest.newBuilder()
                .setTopic(resource(topic))
                .setResolution(TransactionResolution.COMMIT);
        expect(40008, client.stub().endTransaction(commit.build()).getStatus());
        expect(50001, client.stub().endTransaction(commit.setTransactionId("x").build()).getStatus());
    }

    @Test
    @Feature("validation")
    void receiving() throws Exception {
        String topic = cluster.topic("NORMAL");
        String group = cluster.group();
        client.join(group, ClientType.SIMPLE_CONSUMER);
        client.send(message(topic));
        expect(40011, receive(receiveRequest(topic, group).setInvisibleDuration(seconds(9))));
        expect(40011, receive(receiveRequest(topic, group).setInvisibleDuration(seconds(43_201))));
        expect(40010, receive(filtered(topic, group, FilterType.TAG, "||")));
        expect(50001, receive(filtered(topic, group, FilterType.SQL, "amount >")));
        Await.until("an answer within a deadline that a loaded machine can miss", () -> {
            var hurried = client.stub().withDeadlineAfter(4900, TimeUnit.MILLISECONDS);
            try {
                expect(40018, hurried.receiveMessage(receiveRequest(topic, group).build()).next().getStatus());
                return true;
            } catch (StatusRuntimeException tooLate) {
                return false;
            }
        });
    }

    @Test
    @Feature("validation")
    void receiptHandles() throws Exception {
        String topic = cluster.topic("NORMAL");
        String group = cluster.group();
        client.join(group, ClientType.SIMPLE_CONSUMER);
        client.send(message(topic));
        Message got = client.receive(receiveRequest(topic, group), 1).get(0);
        var tooLong = changeRequest(got, group, 43_201);
        expect(40011, client.stub().changeInvisibleDuration(tooLong.build()).getStatus());
        var garbled = changeRequest(got, group, 1).setReceiptHandle("garbled");
        expect(50001, client.stub().changeInvisibleDuration(garbled.build()).getStatus());
        var forward = ForwardMessageToDeadLetterQueueRequest.newBuilder()
                .setTopic(resource(topic)).setGroup(resource(group)).setReceiptHandle("garbled");
        expect(50001, client.stub().forwardMessageToDeadLetterQueue(forward.build()).getStatus());

        expect(50001, client.ack(topic, group).getStatus());
        var mixed = client.ack(topic, group, got.getSystemProperties().getReceiptHandle(), "garbled");
        expect(30000, mixed.getStatus());
        expect(OK, mixed.getEntries(0).getStatus());
        expect(50001, mixed.getEntries(1).getStatus());
    }

    @Test
    @Feature("validation")
    void permissions() throws Exception {
        String readOnly = cluster.topic("NORMAL", 1, 1, config -> config.setPerm(4));
        String writeOnly = cluster.topic("NORMAL", 1, 1, config -> config.setPerm(2));
        String group = cluster.group(config -> config.setConsumeEnable(false));
        client.join(group, ClientType.SIMPLE_CONSUMER);
        expect(40300, client.send(message(readOnly)).getStatus());
        expect(40300, assignment(writeOnly, group));
        expect(40300, receive(receiveRequest(writeOnly, group)));
        expect(50001, receive(receiveRequest(readOnly, group)));
    }

    @Test
    @Feature("validation")
    void whatFailsAtTheLevelOfGrpc() {
        assertFails("INVALID_ARGUMENT", () -> client.handshake(Settings.newBuilder()));
        assertFails("INVALID_ARGUMENT", () -> client.join("a b", ClientType.PUSH_CONSUMER));
        var request = QueryOffsetRequest.getDefaultInstance();
        assertFails("UNIMPLEMENTED", () -> client.stub().queryOffset(request));
    }

    private void expect(int code, Status status) {
        String line = "line " + new Throwable().getStackTrace()[1].getLineNumber() + ": " + status;
        checks.add(() -> assertEquals(code, status.getCodeValue(), line));
        checks.add(() -> assertFalse(status.getMessage().isBlank(), line));
    }

    /** Reports every wrong status of a scenario, and not only its first. */
    @AfterEach
    void check() {
        assertAll(checks);
    }

    private static void assertFails(String grpcStatus, Executable call) {
        String failure = assertThrows(Exception.class, call).getMessage();
        assertTrue(failure.contains(grpcStatus), failure);
    }

    private Status send(String topic, Consumer<SystemProperties.Builder> adjust) {
        Message.Builder message = message(topic);
        adjust.accept(message.getSystemPropertiesBuilder());
        return client.send(message).getStatus();
    }

    private Status receive(ReceiveMessageRequest.Builder request) {
        return client.receive(request).get(0).getStatus();
    }

    private Status assignment(String topic, String group) {
        var request = QueryAssignmentRequest.newBuilder()
                .setTopic(resource(topic)).setGroup(resource(group)).setEndpoints(RawClient.MAPPED);
        return client.stub().queryAssignment(request.build()).getStatus();
    }

    private Status recall(String topic, String handle) {
        var request = RecallMessageRequest.newBuilder().setTopic(resource(topic)).setRecallHandle(handle);
        return client.stub().recallMessage(request.build()).getStatus();
    }

    private static ReceiveMessageRequest.Builder filtered(
            String topic, String group, FilterType type, String expression) {
        return receiveRequest(topic, group)
                .setFilterExpression(FilterExpression.newBuilder().setType(type).setExpression(expression));
    }

    private static Timestamp inHours(long hours) {
        return Timestamp.newBuilder().setSeconds(System.currentTimeMillis() / 1000 + hours * 3600).build();
    }
}
