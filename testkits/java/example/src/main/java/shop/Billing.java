package shop;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.springframework.stereotype.Service;

/** Bills each order, and asks for a retry of anything else. */
@Service
@RocketMQMessageListener(topic = "orders", consumerGroup = "billing")
public class Billing implements RocketMQListener<String> {
    final List<String> billed = new CopyOnWriteArrayList<>();

    @Override
    public void onMessage(String order) {
        if (!order.startsWith("order")) {
            throw new IllegalArgumentException("not an order: " + order);
        }
        billed.add(order);
    }
}
