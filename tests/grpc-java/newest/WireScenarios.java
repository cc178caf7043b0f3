package scenarios;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static scenarios.RawClient.changeRequest;
import static scenarios.RawClient.message;
import static scenarios.RawClient.receiveRequest;
import static scenarios.RawClient.resource;
import static scenarios.RawClient.seconds;

import apache.rocketmq.v2.ClientType;
import apache.rocketmq.v2.Code;
import apache.rocketmq.v2.Message;
import apache.rocketmq.v2.MessageType;
import apache.rocketmq.v2.NotifyClientTerminationRequest;
import apache.rocketmq.v2.Publishing;
import apache.rocketmq.v2.QueryAssignmentRequest;
import apache.rocketmq.v2.Settings;
import fixture.Differs;
import fixture.Feature;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What the server says that the Java SDK does not show, or never asks for. */
class WireScenarios {
    private final Cluster cluster = Cluster.SHARED;
    private final RawClient client = new RawClient();

    @Test
    @Feature("send")
    void aRouteListsEveryQueueAtTheEndpointThatWasDialled() throws Exception {
        String topic = cluster.topic("DELAY", 2, 2, config -> config.setReadQueueNums(3));
        var queues = client.route(topic).getMessageQueuesList();
        assertEquals(
                List.of("broker-a 0 READ", "broker-a 1 READ_WRITE", "broker-a 2 READ_WRITE",
                        "broker-b 0 READ", "broker-b 1 READ_WRITE", "broker-b 2 READ_WRITE"),
                queues.stream()
                        .map(q -> q.getBroker().getName() + " " + q.getId() + " " + q.getPermission())
                        .sorted()
                        .toList());
        assertEquals(RawClient.MAPPED, queues.get(0).getBroker().getEndpoints());
        assertEquals(List.of(MessageType.DELAY), queues.get(0).getAcceptMessageTypesList());
    }

    @Test
    @Feature("push")
    void anAssignmentNamesEachBrokerOrForFifoEachQueue() throws Exception {
        String topic = cluster.topic("NORMAL", 2, 2, config -> {});
        assertEquals(List.of(-1, -1), assignedQueues(topic, cluster.group()));
        assertEquals(List.of(0, 1, 0, 1), assignedQueues(topic, cluster.fifoGroup()));
    }

    @Test
    @Feature("push")
    void settingsComeFromTheGroupOrFromTheDefaults() throws Exception {
        Settings fifo = client.join(cluster.fifoGroup(), ClientType.PUSH_CONSUMER);
        assertTrue(fifo.getSubscription().getFifo());
        assertEquals(seconds(1), fifo.getBackoffPolicy().getCustomizedBackoff().getNext(1));

        Settings defaults = new RawClient().join(Cluster.unique("new"), ClientType.PUSH_CONSUMER);
        assertEquals(17, defaults.getBackoffPolicy().getMaxAttempts());
        assertEquals(seconds(5), defaults.getBackoffPolicy().getCustomizedBackoff().getNext(1));
        assertEquals(32, defaults.getSubscription().getReceiveBatchSize());
        assertEquals(seconds(20), defaults.getSubscription().getLongPollingTimeout());

        Settings producer = new RawClient().handshake(Settings.newBuilder()
                .setClientType(ClientType.PRODUCER)
                .setPublishing(Publishing.getDefaultInstance()));
        assertEquals(4 << 20, producer.getPublishing().getMaxBodySize());
        assertEquals(3, producer.getBackoffPolicy().getMaxAttempts());
    }

    @Test
    @Feature("batch")
    @Differs("RocketMQ answers a batch with one entry, whose ids are joined by commas")
    void aBatchIsStoredInOrder() throws Exception {
        String topic = cluster.topic("NORMAL");
        String group = cluster.group();
        Message.Builder[] batch = {message(topic), message(topic), message(topic)};
        assertEquals(Cluster.IS_MINIMQ ? 3 : 1, client.send(batch).getEntriesCount());

        client.join(group, ClientType.SIMPLE_CONSUMER);
        List<Message> got = client.receive(receiveRequest(topic, group), 3);
        for (int i = 0; i < batch.length; i++) {
            var system = got.get(i).getSystemProperties();
            assertEquals(batch[i].getSystemProperties().getMessageId(), system.getMessageId());
            assertEquals(i, system.getQueueOffset());
        }
    }

    @Test
    @Feature("push")
    void theMessagesOfAPushConsumerThatLeavesGoToAnother() throws Exception {
        String topic = cluster.topic("NORMAL");
        String group = cluster.group();
        client.send(message(topic));
        client.join(group, ClientType.PUSH_CONSUMER);
        client.receive(receiveRequest(topic, group).setAutoRenew(true), 1);
        client.stub().notifyClientTermination(
                NotifyClientTerminationRequest.newBuilder().setGroup(resource(group)).build());

        RawClient other = new RawClient();
        other.join(group, ClientType.SIMPLE_CONSUMER);
        Message again = other.receive(receiveRequest(topic, group), 1).get(0);
        assertEquals(2, again.getSystemProperties().getDeliveryAttempt());
    }

    @Test
    @Feature("retry")
    void aSuspendedMessageComesBackWithoutSpendingAnAttempt() throws Exception {
        String topic = cluster.topic("NORMAL");
        String group = cluster.group();
        client.send(message(topic));
        client.join(group, ClientType.SIMPLE_CONSUMER);
        Message first = client.receive(receiveRequest(topic, group), 1).get(0);
        client.stub().changeInvisibleDuration(changeRequest(first, group, 1).setSuspend(true).build());
        Message again = client.receive(receiveRequest(topic, group), 1).get(0);
        assertEquals(1, again.getSystemProperties().getDeliveryAttempt());
    }

    @Test
    @Feature("pop")
    void anAckWithAReplacedHandleSucceedsAndDoesNothing() throws Exception {
        String topic = cluster.topic("NORMAL");
        String group = cluster.group();
        client.send(message(topic));
        client.join(group, ClientType.SIMPLE_CONSUMER);
        Message got = client.receive(receiveRequest(topic, group), 1).get(0);
        client.stub().changeInvisibleDuration(changeRequest(got, group, 2).build());
        var ack = client.ack(topic, group, got.getSystemProperties().getReceiptHandle());
        assertEquals(Code.OK, ack.getStatus().getCode());
        Message again = client.receive(receiveRequest(topic, group), 1).get(0);
        assertEquals(2, again.getSystemProperties().getDeliveryAttempt());
    }

    @Test
    @Feature("order")
    void aRepeatedAttemptGetsItsFifoMessagesAgain() throws Exception {
        String topic = cluster.topic("NORMAL");
        String group = cluster.fifoGroup();
        client.send(message(topic));
        client.join(group, ClientType.PUSH_CONSUMER);
        var attempt = receiveRequest(topic, group).setAttemptId("lost reply");
        assertEquals(
                client.receive(attempt, 1).get(0).getSystemProperties().getMessageId(),
                client.receive(attempt, 1).get(0).getSystemProperties().getMessageId());
        var other = client.receive(attempt.setAttemptId("another"));
        assertEquals(Code.MESSAGE_NOT_FOUND, other.get(0).getStatus().getCode());
    }

    private List<Integer> assignedQueues(String topic, String group) {
        var request = QueryAssignmentRequest.newBuilder()
                .setTopic(resource(topic)).setGroup(resource(group)).setEndpoints(RawClient.MAPPED);
        return client.stub().queryAssignment(request.build()).getAssignmentsList().stream()
                .map(assignment -> assignment.getMessageQueue().getId())
                .toList();
    }
}
