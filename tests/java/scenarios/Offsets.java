package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Checks.assertContains;
import static fixture.Checks.assertRow;
import static fixture.Checks.eventually;
import static fixture.Checks.nextMillisecond;
import static fixture.Wire.number;
import static fixture.Wire.request;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Cluster;
import fixture.Codes;
import fixture.Feature;
import fixture.Scenario;
import java.util.List;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

@Feature("offsets")
class Offsets extends Scenario {
    @Test
    void theBoundsOfAQueue() throws Exception {
        assertEquals(List.of(0L, 0L), List.of(admin.minOffset(queue()), admin.maxOffset(queue())));
        assertEquals(-1, admin.earliestMsgStoreTime(queue()));
        assertEquals(0, admin.searchOffset(queue(), System.currentTimeMillis()));
        send("a", "b");
        assertEquals(List.of(0L, 2L), List.of(admin.minOffset(queue()), admin.maxOffset(queue())));
        assertEquals(stored(2).get(0).getStoreTimestamp(), admin.earliestMsgStoreTime(queue()));
    }

    @Test
    void aSearchByTimeFindsTheFirstMessageAtOrAfterIt() throws Exception {
        List<Long> times = sendAtDistinctTimes("a", "b", "c");
        assertEquals(0, admin.searchOffset(queue(), 0));
        assertEquals(0, admin.searchOffset(queue(), times.get(0)));
        assertEquals(1, admin.searchOffset(queue(), times.get(0) + 1));
        assertEquals(1, admin.searchOffset(queue(), times.get(1)));
        assertEquals(2, admin.searchOffset(queue(), times.get(2)));
        assertEquals(3, admin.searchOffset(queue(), times.get(2) + 1));
    }

    @Test
    void aSearchByTimeFindsTheFirstOfATie() throws Exception {
        send("before");
        nextMillisecond();
        producer().send(List.of(message("a"), message("b"), message("c")));
        assertEquals(1, admin.searchOffset(queue(), stored(4).get(3).getStoreTimestamp()));
    }

    @Test
    void aNewGroupStartsAtZeroInAYoungQueue() throws Exception {
        send("m");
        assertEquals(0, number(assertCode(Codes.OK, ask(queryOffset())), "offset"));
        assertEquals(-1, committed());
    }

    @Test
    void aCommitMayGoBackAndStaysWithinItsGroupAndQueue() throws Exception {
        createTopic(topic, 2, A);
        configureGroup("");
        commit(2);
        commit(1);
        assertEquals(1, committed());
        assertCode(Codes.NOT_FOUND, ask(queryOffset("queueId", 1, "setZeroIfNotFound", false)));
        group = unique("other");
        assertEquals(-1, committed());
    }

    @Test
    void anOfflineGroupIsResetByTime() throws Exception {
        configureGroup("");
        List<Long> times = sendAtDistinctTimes("a", "b", "c");
        commit(3);
        assertRow(mqadmin("resetOffsetByTime -g %s -t %s -s %s", group, topic, times.get(1)), A, 0, 1);
        assertEquals(1, committed());
        assertBodies(consumer().start().await(2).subList(0, 2), "b", "c");
    }

    @Test
    void aResetIsAnnouncedToTheNextPullAndOutlivesStaleCommits() throws Exception {
        configureGroup("");
        send("a", "b");
        mqadmin("resetOffsetByTime -g %s -t %s -s 1", group, topic);
        commit(2);
        assertEquals(0, committed());
        assertEquals(0, number(assertCode(Codes.OFFSET_MOVED, ask(pull(2))), "nextBeginOffset"));
        assertBodies(messages(ask(pull(0))), "a", "b");
    }

    @Test
    void aResetReachesEveryBrokerButNoOtherTopicOrGroup() throws Exception {
        createTopic(topic, 1, B);
        mqadmin("updateSubGroup -c %s -g %s", Cluster.NAME, group);
        send("a", "b");
        String target = topic;
        topic = createTopic(unique("other"), 1, A);
        send("c");
        commit(1);
        String table = mqadmin("resetOffsetByTime -g %s -t %s -s 1", group, target);
        assertRow(table, A, 0, 0);
        assertRow(table, B, 0, 0);
        assertEquals(1, committed());
    }

    @Test
    void aBacklogIsSkipped() throws Exception {
        configureGroup("");
        send("a", "b");
        commit(0);
        assertRow(mqadmin("skipAccumulatedMessage -g %s -t %s", group, topic), A, 0, 2);
        assertEquals(2, committed());
    }

    @Test
    void anUnknownGroupCannotBeReset() throws Exception {
        assertCode(
                Codes.NO_GROUP,
                ask(request(Codes.RESET_OFFSET, "topic", topic, "group", group, "timestamp", 1, "isForce", true)));
    }

    @Test
    void offsetsAreCloned() throws Exception {
        send("a", "b");
        join(newConnection(), "member");
        commit(1);
        String source = group;
        eventually(() -> route(retryTopic()));
        group = unique("clone");
        configureGroup("");
        eventually(
                () -> assertContains(mqadmin("cloneGroupOffset -s %s -d %s -t %s", source, group, topic), "success"));
        assertEquals(1, committed());
    }

    @Test
    void theBrokerClonesOffsets() throws Exception {
        send("a", "b");
        join(newConnection(), "member");
        commit(1);
        eventually(() -> route(retryTopic()));
        String source = group;
        group = unique("clone");
        admin.cloneGroupOffset(source, group, topic, true);
        assertEquals(1, committed());
    }

    private List<Long> sendAtDistinctTimes(String... bodies) throws Exception {
        for (String body : bodies) {
            send(body);
            nextMillisecond();
        }
        return stored(bodies.length).stream().map(MessageExt::getStoreTimestamp).toList();
    }
}
