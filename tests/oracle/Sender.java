import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.concurrent.locks.LockSupport;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** The one producer. */
final class Sender implements TransactionListener {
    private static final TransactionMQProducer PRODUCER = new TransactionMQProducer("shop");

    static void start() throws Exception {
        Remoting.configure(PRODUCER, "shop").setTransactionListener(new Sender());
        PRODUCER.setSendMsgTimeout(Remoting.PATIENCE_MILLIS);
        PRODUCER.start();
    }

    /** Reports a transaction as soon as it is decided, which is the earliest that a test could wait. */
    static void send(String topic, String intent, String body, Runnable report) throws Exception {
        Message message = new Message(topic, "b", body.split(":")[0], body.getBytes(UTF_8));
        message.putUserProperty("intent", intent);
        if (intent.equals("delayed")) {
            message.setDelayTimeSec(3_600);
        }
        if (intent.equals("delayed") || intent.equals("plain")) {
            PRODUCER.send(message);
            report.run();
        } else {
            PRODUCER.sendMessageInTransaction(message, report);
        }
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object report) {
        boolean waits = message.getUserProperty("intent").endsWith("-on-check");
        LocalTransactionState state = waits ? LocalTransactionState.UNKNOW : decide(message);
        ((Runnable) report).run();
        // The decision travels one-way, so on a busy machine it may come this late.
        LockSupport.parkNanos(30_000_000);
        return state;
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return decide(message);
    }

    private static LocalTransactionState decide(Message message) {
        boolean commits = message.getUserProperty("intent").startsWith("commit");
        Host.note(commits ? "commit" : "rollback", message.getKeys(), "shop");
        return commits ? LocalTransactionState.COMMIT_MESSAGE : LocalTransactionState.ROLLBACK_MESSAGE;
    }
}
