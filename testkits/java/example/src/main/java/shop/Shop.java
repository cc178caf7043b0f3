package shop;

import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.springframework.boot.autoconfigure.SpringBootApplication;

/** The code under test. It knows RocketMQ, and nothing of minimq. */
@SpringBootApplication(proxyBeanMethods = false)
public class Shop {
    private final RocketMQTemplate rocketMq;

    Shop(RocketMQTemplate rocketMq) {
        this.rocketMq = rocketMq;
    }

    public void placeOrder(String order) {
        rocketMq.syncSend("orders", order);
    }
}
