package measures;

import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;

/** An ordered consumer that reports its first message, and then waits to be killed. */
public final class LockHolder {
    private LockHolder() {}

    public static void main(String[] args) throws Exception {
        Clients clients = new Clients(args[0]);
        DefaultMQPushConsumer consumer = clients.orderlyConsumer();
        // The only queue goes to the member whose id sorts first.
        consumer.setInstanceName("a-holder");
        consumer.start();
        clients.awaitArrival();
        System.out.println("consuming");
        System.in.read();
        System.exit(0);
    }
}
