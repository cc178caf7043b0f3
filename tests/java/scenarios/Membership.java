package scenarios;

import static fixture.Checks.assertBodies;
import static fixture.Checks.assertCode;
import static fixture.Checks.eventually;
import static fixture.Wire.request;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.fastjson.JSON;
import fixture.Checks;
import fixture.Codes;
import fixture.Feature;
import fixture.Scenario;
import fixture.Wire;
import java.util.List;
import java.util.Set;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.junit.jupiter.api.Test;

@Feature("push")
class Membership extends Scenario {
    @Test
    void membersAreToldOfAJoinAGoodbyeAndADeadConnection() throws Exception {
        Wire watcher = newConnection();
        List<RemotingCommand> notices = watcher.collect(Codes.REBALANCE_NOTICE);
        Wire other = newConnection();
        join(watcher, "watcher");
        for (Checks.Action change : List.<Checks.Action>of(
                () -> join(other, "other"),
                () -> assertCode(Codes.OK, other.ask(cluster.address(A), goodbye("other"))),
                () -> join(other, "other"),
                other::close)) {
            eventually(() -> assertFalse(notices.isEmpty()));
            notices.clear();
            change.run();
        }
        eventually(() -> assertEquals(group, notices.get(0).getExtFields().get("consumerGroup")));
        eventually(() -> assertEquals(Set.of("watcher"), members()));
    }

    @Test
    void theListHoldsEachMemberOnce() throws Exception {
        Wire one = newConnection();
        join(one, "one");
        join(one, "one");
        join(newConnection(), "two");
        assertEquals(Set.of("one", "two"), members());
        assertCode(Codes.OK, one.ask(cluster.address(A), goodbye("one")));
        assertEquals(Set.of("two"), members());
    }

    @Test
    void aGroupWithoutMembersHasNoList() throws Exception {
        assertCode(Codes.SYSTEM_ERROR, ask(request(Codes.MEMBERS, "consumerGroup", group)));
    }

    @Test
    void aHeartbeatCreatesTheGroupAndItsRetryTopic() throws Exception {
        join(newConnection(), "member");
        assertTrue(brokerHasGroup(A, group));
        assertFalse(brokerHasGroup(B, group));
        eventually(() -> assertEquals("r1 w1 p6", route(retryTopic()).get(A)));
    }

    @Test
    void noticesCanBeSilenced() throws Exception {
        Wire watcher = newConnection();
        List<RemotingCommand> notices = watcher.collect(Codes.REBALANCE_NOTICE);
        configureGroup("-a false");
        join(watcher, "watcher");
        join(newConnection(), "other");

        // A notice for the silent group would have come before this group's.
        String silent = group;
        group = unique("loud");
        join(watcher, "watcher");
        join(newConnection(), "other");
        eventually(() -> assertFalse(notices.isEmpty()));
        assertTrue(notices.stream().noneMatch(notice -> notice.getExtFields().containsValue(silent)));
    }

    /** A well-known trap: members that subscribe differently lose each other's messages. */
    @Test
    void aGroupHasOneSubscriptionToATopicAndTheNewestWins() throws Exception {
        send(message("a", "TAGS", "a"));
        send(message("b", "TAGS", "b"));
        stored(2);
        join(newConnection(), "newer", "b", 2);
        join(newConnection(), "older", "a", 1);
        assertBodies(messages(ask(pull(0, "sysFlag", 0, "subVersion", 1))), "b");
    }

    private RemotingCommand goodbye(String clientId) {
        return request(Codes.UNREGISTER_CLIENT, "clientID", clientId, "consumerGroup", group);
    }

    private Set<Object> members() throws Exception {
        RemotingCommand reply = assertCode(Codes.OK, ask(request(Codes.MEMBERS, "consumerGroup", group)));
        return Set.of(JSON.parseObject(new String(reply.getBody()))
                .getJSONArray("consumerIdList")
                .toArray());
    }
}
