package scenarios;

import static org.apache.rocketmq.client.apis.consumer.ConsumeResult.FAILURE;
import static org.apache.rocketmq.client.apis.consumer.ConsumeResult.SUCCESS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Feature;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.consumer.ConsumeResultSuspend;
import org.apache.rocketmq.client.apis.consumer.MessageListener;
import org.apache.rocketmq.client.apis.consumer.OffsetOption;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.java.exception.LiteSubscriptionQuotaExceededException;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

@Feature("lite")
class LiteScenarios extends LiteFixture {
    private Producer producer;

    LiteScenarios() {
        super(Cluster.SHARED);
    }

    @BeforeEach
    void createParent() throws Exception {
        parent = cluster.topic("LITE", 2, 2, config -> {});
        producer = producer(parent);
    }

    @Test
    void eachLiteTopicArrivesInOrderAndOnlyForItsSubscriber() throws Exception {
        String group = group();
        send("ann", "a0");
        Member ann = member(group, "ann");
        Member bob = member(group, "bob");
        send("nobody", "n0");
        for (int i = 1; i < 10; i++) {
            send("ann", "a" + i);
            send("bob", "b" + i);
        }

        List<MessageView> anns = Await.take(ann.seen(), 10);
        assertEquals(numbers(10).stream().map(n -> "a" + n).toList(), bodies(anns));
        assertEquals(numbers(10).stream().skip(1).map(n -> "b" + n).toList(), bob.take(9));
        assertEquals(Optional.of("ann"), anns.get(0).getLiteTopic());
        assertEquals(parent, anns.get(0).getTopic());
    }

    @Test
    void anotherMemberResumesWhereTheLastOneUnsubscribed() throws Exception {
        String group = group();
        Member first = member(group, "session", "other");
        send("session", "1");
        assertEquals(List.of("1"), first.take(1));
        awaitOffset(group, "session", 1);
        first.consumer().unsubscribeLite("session");
        send("session", "2");
        send("other", "marker");

        assertEquals(List.of("marker"), first.take(1));
        assertEquals(List.of("2"), member(group, "session").take(1));
    }

    @Test
    void anExclusiveSubscriptionMovesToTheNewerMember() throws Exception {
        String group = group("+lite.sub.model", "Exclusive");
        Member first = member(group, "session", "other");
        Member second = member(group, "session");
        Await.until("the notice", () -> first.consumer().getLiteTopicSet().equals(Set.of("other")));
        send("session", "1");

        assertEquals(List.of("1"), second.take(1));
        assertEquals(List.of(), List.copyOf(first.seen()));
    }

    @Test
    void aTakeoverMayStartOver() throws Exception {
        String group = group("+lite.sub.model", "Exclusive", "+lite.sub.reset.offset.exclusive", "true");
        send("session", "1");
        member(group, "session");
        awaitOffset(group, "session", 1);

        assertEquals(List.of("1"), member(group, "session").take(1));
    }

    @Test
    void membersThatShareALiteTopicGetEachMessageOnce() throws Exception {
        String group = group();
        List<Member> members = List.of(member(group, "shared"), member(group, "shared"));
        for (String number : numbers(6)) {
            send("shared", number);
        }
        awaitOffset(group, "shared", 6);

        var all = members.stream().flatMap(member -> member.seen().stream()).map(Fixture::body);
        assertEquals(numbers(6), all.sorted().toList());
    }

    @Test
    void aWildcardGroupGetsEveryLiteTopicAndMayNameNone() throws Exception {
        Member member = member(group("+lite.sub.wildcard", "true"));
        assertThrows(ClientException.class, () -> member.consumer().subscribeLite("ann"));
        send("ann", "a");
        send("bob", "b");

        assertEquals(Set.of("a", "b"), Set.copyOf(member.take(2)));
    }

    @Test
    void aSubscriptionMayNameItsStart() throws Exception {
        String group = group();
        for (String number : numbers(4)) {
            send("session", number);
        }
        awaitEnd("session", 4);
        Member member = member(group);
        member.consumer().subscribeLite("session", OffsetOption.MAX_OFFSET);
        send("session", "4");
        assertEquals(List.of("4"), member.take(1));

        Map<OffsetOption, List<String>> replays = Map.of(
                OffsetOption.MIN_OFFSET, numbers(5),
                OffsetOption.ofOffset(2), List.of("2", "3", "4"),
                OffsetOption.ofTailN(2), List.of("3", "4"));
        for (var replay : replays.entrySet()) {
            awaitOffset(group, "session", 5);
            member.consumer().unsubscribeLite("session");
            member.consumer().subscribeLite("session", replay.getKey());
            assertEquals(replay.getValue(), member.take(replay.getValue().size()));
        }
    }

    @Test
    void aMessageThatKeepsFailingBecomesADeadLetterAndMakesWay() throws Exception {
        String group = cluster.group(config -> {
            config.setConsumeMessageOrderly(true);
            config.setRetryMaxTimes(1);
            config.setAttributes(Map.of("+lite.bind.topic", parent));
        });
        send("session", "bad");
        send("session", "good");
        Member member = member(group, message -> body(message).equals("bad") ? FAILURE : SUCCESS, "session");

        assertEquals(List.of("bad", "bad", "good"), member.take(3));
        cluster.awaitRoute("%DLQ%" + group, 1);
        assertEquals("bad", body(receiveOne(consumer("%DLQ%" + group))));
    }

    @Test
    void aSuspendedLiteTopicComesBackAndOnlyItsFirstAttemptCounts() throws Exception {
        send("session", "1");
        send("session", "2");
        AtomicInteger calls = new AtomicInteger();
        MessageListener listener =
                message -> calls.incrementAndGet() <= 2 ? ConsumeResultSuspend.of(Duration.ofSeconds(1)) : SUCCESS;

        List<MessageView> seen = Await.take(member(group(), listener, "session").seen(), 4);
        assertEquals(List.of("1", "1", "1", "2"), bodies(seen));
        assertEquals(2, seen.get(2).getDeliveryAttempt());
    }

    @Test
    void aMemberHasAQuota() throws Exception {
        Member member = member(group("+lite.sub.client.quota", "2"), "one", "two");
        assertThrows(LiteSubscriptionQuotaExceededException.class, () -> member.consumer().subscribeLite("three"));
    }

    @Test
    void aNameIsCheckedAtTheSend() {
        assertRefused(40020, () -> send("a.b", "body"));
        assertRefused(40020, () -> send("n".repeat(65), "body"));
    }

    @Test
    void anOrdinaryGroupReadsTheParentWhole() throws Exception {
        send("ann", "a");
        send("bob", "b");
        assertEquals(Set.of("a", "b"), Set.copyOf(bodies(receive(consumer(parent), 2))));
    }

    @Test
    void theAdminCommandsShowWhoHasWhat() throws Exception {
        String group = group();
        send("session", "1");
        member(group, "session");
        awaitOffset(group, "session", 1);
        String broker = awaitEnd("session", 1);

        var topic = cluster.admin.getLiteTopicInfo(broker, parent, "session");
        String client = topic.getSubscriber().iterator().next().clientId;
        assertTrue(topic.isShardingToBroker());
        var subscriptions = cluster.admin.getLiteClientInfo(broker, parent, group, client);
        assertEquals(Set.of("%LMQ%$" + parent + "$session"), subscriptions.getLiteTopicSet());
        var ofParent = cluster.admin.getParentTopicInfo(broker, parent);
        assertEquals(List.of(1, -1, Set.of(group)), List.of(ofParent.getLiteTopicCount(), ofParent.getTtl(), ofParent.getGroups()));
        assertEquals(Set.of(group), cluster.admin.getBrokerLiteInfo(broker).getGroupMeta().get(parent));
        assertEquals(0, cluster.admin.getLiteGroupInfo(broker, group, "", 5).getTotalLagCount());
        cluster.admin.triggerLiteDispatch(broker, group, client);
    }

    private void send(String liteTopic, String body) throws ClientException {
        producer.send(message(parent, body).setLiteTopic(liteTopic).build());
    }

    /** With these further attributes, as names and values. */
    private String group(String... attributes) throws Exception {
        Map<String, String> all = new HashMap<>(Map.of("+lite.bind.topic", parent));
        for (int i = 0; i < attributes.length; i += 2) {
            all.put(attributes[i], attributes[i + 1]);
        }
        return cluster.group(config -> {
            config.setConsumeMessageOrderly(true);
            config.setAttributes(all);
        });
    }

    private Member member(String group, String... liteTopics) throws ClientException {
        return member(group, message -> SUCCESS, liteTopics);
    }

    /** Waits until a lite topic has so many messages, and returns the broker that has it. */
    private String awaitEnd(String liteTopic, long end) throws Exception {
        String[] home = {null};
        Await.until(end + " messages in " + liteTopic, () -> {
            for (String broker : cluster.brokers) {
                var offsets = cluster.admin.getLiteTopicInfo(broker, parent, liteTopic).getTopicOffset();
                home[0] = offsets.getMaxOffset() == end ? broker : home[0];
            }
            return home[0] != null;
        });
        return home[0];
    }

    /** Waits until the group has acknowledged all of a lite topic's messages. */
    private void awaitOffset(String group, String liteTopic, long end) throws Exception {
        String broker = awaitEnd(liteTopic, end);
        Await.until("offset " + end + " in " + liteTopic, () -> {
            var offsets = cluster.admin.getLiteGroupInfo(broker, group, liteTopic, 0).getLiteTopicOffsetWrapper();
            return offsets != null && offsets.getConsumerOffset() == end;
        });
    }
}
