package scenarios;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fixture.Feature;
import fixture.Scenario;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.remoting.protocol.heartbeat.MessageModel;
import org.junit.jupiter.api.Test;

@Feature("controls")
class Resets extends Scenario {
    @Test
    void aConsumerGetsExactlyTheMessagesOfEachTest() throws Exception {
        listen(body -> true);
        for (int test = 0; test < 10; test++) {
            assertRoundIsDelivered("test" + test);
            minimq.post("reset", "");
            assertEquals(0, minimq.count("messages"));
        }
    }

    @Test
    void aBroadcastConsumerDoesToo() throws Exception {
        listen(body -> true, consumer -> consumer.setMessageModel(MessageModel.BROADCASTING));
        for (int test = 0; test < 3; test++) {
            put("test" + test);
            minimq.await("'for':'consumed','group':'billing'");
            assertEquals("test" + test, next());
            minimq.post("reset", "");
        }
    }

    @Test
    void aPurgeDropsWhatAConsumerHasNotFetched() throws Exception {
        listen(body -> true);
        assertRoundIsDelivered("first");
        minimq.fault("'on':'receive','fault':'busy'");
        put("dropped");
        minimq.post("topics/orders/purge", "");
        minimq.delete("faults");
        assertRoundIsDelivered("second");
    }

    @Test
    void aFailureAfterAResetIsNotRetriedIntoTheNextTest() throws Exception {
        CompletableFuture<Boolean> verdict = new CompletableFuture<>();
        listen(body -> !body.equals("slow") || verdict.join(), consumer -> consumer.setConsumeThreadMin(1));
        put("slow");
        assertEquals("slow", next());
        minimq.post("reset", "");
        verdict.complete(false);
        // With its one thread, the consumer gets to these only once it has sent "slow" back.
        assertRoundIsDelivered("next");
        assertEquals(0, minimq.count("timers"));
    }

    @Test
    void aProducerGoesOnWithATopicThatItCreated() throws Exception {
        DefaultMQProducer producer = producer();
        var message = order("a");
        message.setTopic("unseeded");
        for (int test = 0; test < 3; test++) {
            producer.send(message);
            assertEquals(1, minimq.count("messages?topic=unseeded"));
            minimq.post("reset", "");
        }
    }

    @Test
    void seededMessagesArriveInEveryTest() throws Exception {
        minimq.post("seed", "{'messages':[{'topic':'orders','body':'seeded'}]}");
        listen(body -> true);
        assertEquals(List.of("seeded"), drain());
        minimq.post("reset", "");
        assertEquals(List.of("seeded"), drain());
    }

    @Test
    void resettingOffsetsReplaysToAConnectedConsumer() throws Exception {
        listen(body -> true);
        put("again");
        assertEquals(List.of("again"), drain());
        minimq.post("groups/billing/reset-offsets", "{'topic':'orders','to':'start'}");
        assertEquals("again", next());
    }

    @Test
    void theClusterShowsItsClients() throws Exception {
        listen(body -> true);
        listen(body -> true);
        minimq.await("'for':'ready','group':'billing','topic':'orders','count':2");
        var group = minimq.get("groups/billing");
        assertEquals(List.of(2, "push", List.of("orders")),
                List.of(group.get("online"), group.get("style"), group.get("topics")));
        producer().send(order("a"));
        assertTrue(minimq.get("status").getJSONObject("totals").getIntValue("clients") >= 3);
    }
}
