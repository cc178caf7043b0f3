package scenarios;

import static fixture.Checks.assertContains;
import static fixture.Cluster.IS_MINIMQ;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Differs;
import fixture.Feature;
import fixture.Scenario;
import java.util.Map;
import org.apache.rocketmq.client.producer.SendResult;
import org.junit.jupiter.api.Test;

@Feature("admin")
class OldAdminCommands extends Scenario {
    @Differs("RocketMQ 5 renamed a statistic that this clusterList reads. minimq reports it under both names.")
    @Test
    void clusterListFindsEveryStatistic() throws Exception {
        assertEquals(IS_MINIMQ, !mqadmin("clusterList").contains("Exception"));
    }

    @Test
    void theClientCreatesATopic() throws Exception {
        String name = unique("topic");
        admin.createTopic("TBW102", name, 3);
        awaitRoute(name, Map.of(A, "r3 w3 p6", B, "r3 w3 p6"));
    }

    @Test
    void queryMsgById() throws Exception {
        SendResult sent = send("m").get(0);
        assertContains(mqadmin("queryMsgById -i %s", sent.getOffsetMsgId()), topic, sent.getMsgId());
    }
}
