package scenarios;

import static fixture.Checks.assertContains;
import static fixture.Checks.assertLacks;
import static fixture.Checks.assertRow;
import static fixture.Checks.body;
import static fixture.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fixture.Cluster;
import fixture.Feature;
import fixture.Mqadmin;
import fixture.Scenario;
import java.io.ByteArrayOutputStream;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

@Feature("admin")
class AdminMessages extends Scenario {
    @Test
    void sendMessage() throws Exception {
        assertRow(mqadmin("sendMessage -t %s -p 正文 -k key -c tag", topic), A, 0, "SEND_OK");
        MessageExt got = stored(1).get(0);
        assertEquals(List.of("正文", "key", "tag"), List.of(body(got), got.getKeys(), got.getTags()));
    }

    @Test
    void consumeMessageAndPrintMsg() throws Exception {
        send("first", "second");
        assertContains(mqadmin("consumeMessage -t %s", topic), "BODY: first", "BODY: second");
        assertLacks(mqadmin("consumeMessage -t %s -b %s -i 0 -o 1", topic, A), "BODY: first");
        assertContains(mqadmin("printMsg -t %s", topic), "BODY: first", "BODY: second");
        assertContains(mqadmin("printMsgByQueue -t %s -a %s -i 0 -p true -d true", topic, A), "BODY: second");
    }

    @Test
    void checkMsgSendRt() throws Exception {
        eventually(() -> assertRow(mqadmin("checkMsgSendRT -t %s -a 2", topic), A, 0, true));
        assertEquals("a".repeat(128), body(stored(1).get(0)));
    }

    @Test
    void sendMsgStatus() throws Exception {
        assertContains(mqadmin("sendMsgStatus -b %s -c 1", B), "SEND_OK", "brokerName=" + B);
    }

    @Test
    void clusterRt() throws Exception {
        // This command goes on until it is interrupted.
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        FutureTask<Void> command = new FutureTask<>(() -> {
            Mqadmin.run(cluster, output, "clusterRT -a 2 -i 1");
            return null;
        });
        afterwards(() -> command.cancel(true));
        new Thread(command).start();
        eventually(() -> assertRow(output.toString(), Cluster.NAME, A, "*", 2, 0));
        eventually(() -> assertRow(output.toString(), Cluster.NAME, B, "*", 2, 0));
    }
}
