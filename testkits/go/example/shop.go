// Package shop is the code under test. It knows RocketMQ, and nothing of minimq.
package shop

import (
	"context"
	"strings"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

// PlaceOrder publishes an order.
func PlaceOrder(ctx context.Context, namesrv, order string) error {
	p, err := rocketmq.NewProducer(
		producer.WithNameServer(primitive.NamesrvAddr{namesrv}),
		// Clients with one instance name share one name server, so each cluster needs its own.
		producer.WithInstanceName("shop@"+namesrv),
	)
	if err != nil {
		return err
	}
	if err := p.Start(); err != nil {
		return err
	}
	defer p.Shutdown()
	_, err = p.SendSync(ctx, primitive.NewMessage("orders", []byte(order)))
	return err
}

// StartBilling bills each order, and asks for a retry of anything else.
func StartBilling(namesrv string, bill func(order string)) (rocketmq.PushConsumer, error) {
	c, err := rocketmq.NewPushConsumer(
		consumer.WithNameServer(primitive.NamesrvAddr{namesrv}),
		consumer.WithGroupName("billing"),
		consumer.WithInstance("billing@"+namesrv),
	)
	if err != nil {
		return nil, err
	}
	handle := func(_ context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		order := string(batch[0].Body)
		if !strings.HasPrefix(order, "order") {
			return consumer.ConsumeRetryLater, nil
		}
		bill(order)
		return consumer.ConsumeSuccess, nil
	}
	if err := c.Subscribe("orders", consumer.MessageSelector{}, handle); err != nil {
		return nil, err
	}
	return c, c.Start()
}
