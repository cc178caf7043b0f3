package scenarios;

import apache.rocketmq.v2.AckMessageEntry;
import apache.rocketmq.v2.AckMessageRequest;
import apache.rocketmq.v2.AckMessageResponse;
import apache.rocketmq.v2.Address;
import apache.rocketmq.v2.AddressScheme;
import apache.rocketmq.v2.ChangeInvisibleDurationRequest;
import apache.rocketmq.v2.ClientType;
import apache.rocketmq.v2.Endpoints;
import apache.rocketmq.v2.Message;
import apache.rocketmq.v2.MessageQueue;
import apache.rocketmq.v2.MessagingServiceGrpc;
import apache.rocketmq.v2.QueryRouteRequest;
import apache.rocketmq.v2.QueryRouteResponse;
import apache.rocketmq.v2.ReceiveMessageRequest;
import apache.rocketmq.v2.ReceiveMessageResponse;
import apache.rocketmq.v2.Resource;
import apache.rocketmq.v2.SendMessageRequest;
import apache.rocketmq.v2.SendMessageResponse;
import apache.rocketmq.v2.Settings;
import apache.rocketmq.v2.Subscription;
import apache.rocketmq.v2.TelemetryCommand;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.shaded.com.google.protobuf.ByteString;
import org.apache.rocketmq.shaded.com.google.protobuf.Duration;
import org.apache.rocketmq.shaded.io.grpc.Channel;
import org.apache.rocketmq.shaded.io.grpc.ClientInterceptors;
import org.apache.rocketmq.shaded.io.grpc.ManagedChannelBuilder;
import org.apache.rocketmq.shaded.io.grpc.Metadata;
import org.apache.rocketmq.shaded.io.grpc.stub.MetadataUtils;
import org.apache.rocketmq.shaded.io.grpc.stub.StreamObserver;

/** Apache's generated stubs, for requests that the SDK would refuse to make. */
final class RawClient {
    /** A port that nothing here dials: what a container's mapped port looks like to the server. */
    static final Endpoints MAPPED = Endpoints.newBuilder()
            .setScheme(AddressScheme.IPv4)
            .addAddresses(Address.newBuilder().setHost("127.0.0.1").setPort(18081))
            .build();

    private static final Channel CONNECTION =
            ManagedChannelBuilder.forTarget(Cluster.SHARED.endpoint).usePlaintext().build();

    private final Channel channel;

    RawClient() {
        this(Cluster.unique("raw"));
    }

    RawClient(String clientId) {
        Metadata headers = new Metadata();
        headers.put(header("x-mq-client-id"), clientId);
        headers.put(header("x-mq-language"), "JAVA");
        headers.put(header("x-mq-client-version"), "5.2.2");
        channel = ClientInterceptors.intercept(
                CONNECTION, MetadataUtils.newAttachHeadersInterceptor(headers));
    }

    MessagingServiceGrpc.MessagingServiceBlockingStub stub() {
        return MessagingServiceGrpc.newBlockingStub(channel)
                .withDeadlineAfter(Await.PATIENCE.toSeconds(), TimeUnit.SECONDS);
    }

    /** Opens the Telemetry stream, and returns the settings that the server answers with. */
    Settings handshake(Settings.Builder settings) throws Exception {
        CompletableFuture<Settings> answer = new CompletableFuture<>();
        StreamObserver<TelemetryCommand> observer = new StreamObserver<>() {
            @Override
            public void onNext(TelemetryCommand command) {
                answer.complete(command.getSettings());
            }

            @Override
            public void onError(Throwable error) {
                answer.completeExceptionally(error);
            }

            @Override
            public void onCompleted() {}
        };
        MessagingServiceGrpc.newStub(channel).telemetry(observer)
                .onNext(TelemetryCommand.newBuilder().setSettings(settings).build());
        return answer.get(Await.PATIENCE.toSeconds(), TimeUnit.SECONDS);
    }

    Settings join(String group, ClientType type) throws Exception {
        return handshake(Settings.newBuilder()
                .setClientType(type)
                .setSubscription(Subscription.newBuilder().setGroup(resource(group))));
    }

    QueryRouteResponse route(String topic) {
        return stub().queryRoute(
                QueryRouteRequest.newBuilder().setTopic(resource(topic)).setEndpoints(MAPPED).build());
    }

    SendMessageResponse send(Message.Builder... messages) {
        SendMessageRequest.Builder request = SendMessageRequest.newBuilder();
        for (Message.Builder message : messages) {
            request.addMessages(message);
        }
        return stub().sendMessage(request.build());
    }

    List<ReceiveMessageResponse> receive(ReceiveMessageRequest.Builder request) {
        List<ReceiveMessageResponse> responses = new ArrayList<>();
        stub().receiveMessage(request.build()).forEachRemaining(responses::add);
        return responses;
    }

    /** Receives until there are `count` messages. */
    List<Message> receive(ReceiveMessageRequest.Builder request, int count) throws Exception {
        List<Message> messages = new ArrayList<>();
        Await.until(count + " messages", () -> {
            receive(request).stream()
                    .filter(ReceiveMessageResponse::hasMessage)
                    .forEach(response -> messages.add(response.getMessage()));
            return messages.size() >= count;
        });
        return messages;
    }

    AckMessageResponse ack(String topic, String group, String... handles) {
        var request = AckMessageRequest.newBuilder().setTopic(resource(topic)).setGroup(resource(group));
        for (String handle : handles) {
            request.addEntries(AckMessageEntry.newBuilder().setMessageId("id").setReceiptHandle(handle));
        }
        return stub().ackMessage(request.build());
    }

    static Message.Builder message(String topic) {
        Message.Builder message =
                Message.newBuilder().setTopic(resource(topic)).setBody(ByteString.copyFromUtf8("x"));
        message.getSystemPropertiesBuilder().setMessageId(Cluster.unique("id"));
        return message;
    }

    static ReceiveMessageRequest.Builder receiveRequest(String topic, String group) {
        return ReceiveMessageRequest.newBuilder()
                .setGroup(resource(group))
                .setMessageQueue(MessageQueue.newBuilder().setTopic(resource(topic)))
                .setBatchSize(32)
                .setInvisibleDuration(seconds(600))
                .setLongPollingTimeout(seconds(5));
    }

    static ChangeInvisibleDurationRequest.Builder changeRequest(
            Message message, String group, long seconds) {
        return ChangeInvisibleDurationRequest.newBuilder()
                .setTopic(message.getTopic())
                .setGroup(resource(group))
                .setMessageId(message.getSystemProperties().getMessageId())
                .setReceiptHandle(message.getSystemProperties().getReceiptHandle())
                .setInvisibleDuration(seconds(seconds));
    }

    static Resource resource(String name) {
        return Resource.newBuilder().setName(name).build();
    }

    static Duration seconds(long seconds) {
        return Duration.newBuilder().setSeconds(seconds).build();
    }

    private static Metadata.Key<String> header(String name) {
        return Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER);
    }
}
