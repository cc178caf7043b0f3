package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.assertBodies;
import static fixture.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Differs;
import fixture.Feature;
import fixture.Inbox;
import fixture.OwnClusterScenario;
import fixture.Server;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.TopicConfig;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;

/** How clients and brokers find a name server. These have no form in which RocketMQ is alone. */
@Feature("admin")
@EnabledIfEnvironmentVariable(named = "TEST_SERVER", matches = "minimq")
class Discovery extends OwnClusterScenario {
    @Differs("RocketMQ has no address server of its own. minimq's HTTP port is one.")
    @Test
    void aClientWithoutAnAddressAsksTheHttpPort() throws Exception {
        System.setProperty("rocketmq.namesrv.domain", server.http);
        DefaultMQProducer producer = configure(newProducer());
        producer.setNamesrvAddr(null);
        producer.setSendMsgTimeout(PATIENCE_MILLIS);
        afterwards(producer::shutdown);
        producer.start();
        producer.send(message("m"));
        assertBodies(stored(1), "m");
    }

    @Differs("This runs both servers together.")
    @Test
    void brokersRegisterWithTheOtherKindOfNameServer() throws Exception {
        Server real = startServer(false, List.of("--register-with", server.namesrv, "--set", "brokerName=real"));
        useThrough(server, "real");

        Server ours = startServer(true, List.of("--register-with", real.namesrv));
        useThrough(real, A);
        ours.stop();
        eventually(() -> assertEquals(Set.of("real"), brokerNames()));

        connectTo(server);
        real.kill();
        eventually(() -> assertEquals(Set.of(A), brokerNames()));
    }

    /** Creates a topic on a broker and passes a message through it, knowing only the name server. */
    private void useThrough(Server nameServer, String broker) throws Exception {
        connectTo(nameServer);
        eventually(() -> assertEquals(Set.of(A, "real"), brokerNames()));
        connectTo(nameServer);
        topic = unique("topic");
        admin.createAndUpdateTopicConfig(cluster.address(broker), new TopicConfig(topic, 1, 1, READ_WRITE));
        awaitRoute(topic, Map.of(broker, "r1 w1 p6"));
        assertEquals(
                broker,
                start(newProducer()).send(message("m")).getMessageQueue().getBrokerName());
        Inbox inbox = consumer().start();
        assertBodies(inbox.await(1), "m");
        inbox.stop();
    }

    private Set<String> brokerNames() throws Exception {
        return admin.examineBrokerClusterInfo().getBrokerAddrTable().keySet();
    }
}
