package suite

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	s "minimq/tests/scenario"
)

func pushing(t *testing.T) {
	client.Run(t, "push", "a waiting consumer gets a new message", func(t *testing.T) {
		topic := s.Topic(t)
		inbox := listen(t, topic)
		for _, body := range s.Numbers(3) {
			publish(t, topic, body)
			s.Equal(t, inbox.bodies(t, 1), []string{body})
		}
	})
	client.Run(t, "push", "a new group reads a young topic from its start", func(t *testing.T) {
		topic := s.Topic(t)
		publish(t, topic, "early")
		s.Equal(t, subscribe(t, topic, everything, accept).bodies(t, 1), []string{"early"})
	})
	client.Run(t, "push", "a consumer started before its topic exists gets the first messages", func(t *testing.T) {
		s.MinimqOnly(t, "on RocketMQ the topic has no route, so Start fails")
		topic := s.Unique("go-new")
		inbox := subscribe(t, topic, everything, accept)
		publish(t, topic, s.Numbers(16)...)
		s.SameSet(t, inbox.bodies(t, 16), s.Numbers(16)...)
	})
	client.Run(t, "push", "members of a group share its queues", func(t *testing.T) {
		topic, group := s.Topic(t, "--queues=2"), consumer.WithGroupName(s.Unique("go-group"))
		first, second, p := listen(t, topic, group), listen(t, topic, group), startProducer(t)
		s.Eventually(t, "both members receive", func() bool {
			send(t, p, message(topic, "probe"))
			return len(first.Inbox) > 0 && len(second.Inbox) > 0
		})
	})
	client.Run(t, "broadcast", "every member gets every message", func(t *testing.T) {
		topic, group := s.Topic(t), consumer.WithGroupName(s.Unique("go-group"))
		model := consumer.WithConsumerModel(consumer.BroadCasting)
		first, second := listen(t, topic, group, model), listen(t, topic, group, model)
		publish(t, topic, "a", "b")
		s.SameSet(t, first.bodies(t, 2), "a", "b")
		s.SameSet(t, second.bodies(t, 2), "a", "b")
	})
	client.Run(t, "namespace", "namespaces keep equal topic names apart", func(t *testing.T) {
		topic := s.Unique("go-topic")
		for _, namespace := range []string{"red", "blue"} {
			s.Admin(t, "topic", namespace+"%"+topic)
			send(t, startProducer(t, producer.WithNamespace(namespace)), message(topic, namespace))
		}
		s.Equal(t, listen(t, topic, consumer.WithNamespace("blue"), inOrder).bodies(t, 1), []string{"blue"})
	})
}

func filtering(t *testing.T) {
	client.Run(t, "tag-filter", "only the subscribed tags arrive", func(t *testing.T) {
		topic, p := s.Topic(t), startProducer(t)
		for _, tag := range []string{"A", "B", "C"} {
			send(t, p, message(topic, tag).WithTag(tag))
		}
		filter := consumer.MessageSelector{Type: consumer.TAG, Expression: "A || C"}
		s.Equal(t, subscribe(t, topic, filter, accept, inOrder).bodies(t, 2), []string{"A", "C"})
	})
	client.Run(t, "sql-filter", "only messages whose properties match arrive", func(t *testing.T) {
		topic, p := s.Topic(t), startProducer(t)
		for _, price := range []string{"5", "50", "500", "20"} {
			priced := message(topic, price)
			priced.WithProperty("price", price)
			send(t, p, priced)
		}
		filter := consumer.MessageSelector{Type: consumer.SQL92, Expression: "price BETWEEN 10 AND 100"}
		s.Equal(t, subscribe(t, topic, filter, accept, inOrder).bodies(t, 2), []string{"50", "20"})
	})
}

func suspend(context.Context, *primitive.MessageExt) consumer.ConsumeResult {
	return consumer.SuspendCurrentQueueAMoment
}

func ordering(t *testing.T) {
	client.Run(t, "order", "messages with one sharding key arrive in order", func(t *testing.T) {
		topic := s.Topic(t, "--brokers=2", "--queues=2")
		p := startProducer(t, producer.WithQueueSelector(producer.NewHashQueueSelector()))
		for _, body := range s.Numbers(40) {
			send(t, p, message(topic, body).WithShardingKey("order-1"))
		}
		s.Equal(t, listen(t, topic, inOrder).bodies(t, 40), s.Numbers(40))
	})
	client.Run(t, "order", "a failed message holds back the next", func(t *testing.T) {
		topic, failed := s.Topic(t), atomic.Bool{}
		publish(t, topic, "a", "b")
		inbox := subscribe(t, topic, everything, func(ctx context.Context, m *primitive.MessageExt) consumer.ConsumeResult {
			if !failed.Swap(true) {
				return suspend(ctx, m)
			}
			return accept(ctx, m)
		}, inOrder)
		s.Equal(t, inbox.bodies(t, 3), []string{"a", "a", "b"})
	})
	client.Run(t, "order", "a successor takes over the queue of a member that leaves", func(t *testing.T) {
		topic, group := s.Topic(t), consumer.WithGroupName(s.Unique("go-group"))
		publish(t, topic, "before")
		first := listen(t, topic, group, inOrder)
		first.Next(t)
		s.Check(t, first.Shutdown())
		second := listen(t, topic, group, inOrder)
		publish(t, topic, "after")
		// Shutdown can overtake the commit of the first message, which then comes again.
		for string(second.Next(t).Body) != "after" {
		}
	})
}

func retrying(t *testing.T) {
	retryLater := func(context.Context, *primitive.MessageExt) consumer.ConsumeResult {
		return consumer.ConsumeRetryLater
	}
	client.Run(t, "retry", "a failed message comes again, unchanged", func(t *testing.T) {
		topic, body := s.Topic(t), strings.Repeat("compressed ", 1000)
		id := send(t, startProducer(t), message(topic, body).WithTag("T")).MsgID
		for attempt, got := range subscribe(t, topic, everything, retryLater, consumer.WithMaxReconsumeTimes(2)).Take(t, 3) {
			s.Equal(t, []string{got.Topic, got.MsgId, got.GetTags(), string(got.Body)}, []string{topic, id, "T", body})
			s.Equal(t, int(got.ReconsumeTimes), attempt)
		}
	})
	client.Run(t, "dead-letter", "a message that keeps failing becomes a dead letter", func(t *testing.T) {
		topic, group := s.Topic(t), s.Unique("go-group")
		publish(t, topic, "poison")
		subscribe(t, topic, everything, retryLater, consumer.WithGroupName(group), consumer.WithMaxReconsumeTimes(1)).Take(t, 2)
		dead := deadLetters(t, group).Next(t)
		s.Equal(t, []string{string(dead.Body), dead.GetProperty("RETRY_TOPIC")}, []string{"poison", topic})
	})
	client.Run(t, "dead-letter", "an ordered message that keeps failing becomes a dead letter", func(t *testing.T) {
		topic, group := s.Topic(t), s.Unique("go-group")
		publish(t, topic, "poison")
		subscribe(t, topic, everything, suspend, consumer.WithGroupName(group), consumer.WithMaxReconsumeTimes(1), inOrder)
		s.Equal(t, deadLetters(t, group).bodies(t, 1), []string{"poison"})
	})
}

func startPuller(t *testing.T, topic string, options ...consumer.Option) rocketmq.PullConsumer {
	t.Helper()
	c, err := rocketmq.NewPullConsumer(consumerOptions(options...)...)
	s.Check(t, err)
	s.Check(t, c.Subscribe(topic, everything))
	s.Check(t, c.Start())
	return c
}

func firstQueue(topic string) *primitive.MessageQueue {
	return &primitive.MessageQueue{Topic: topic, BrokerName: "broker-a"}
}

func pulling(t *testing.T) {
	client.Run(t, "pull", "a pull reads from an offset", func(t *testing.T) {
		topic := s.Topic(t)
		publish(t, topic, s.Numbers(5)...)
		result, err := startPuller(t, topic).PullFrom(t.Context(), firstQueue(topic), 1, 2)
		s.Check(t, err)
		s.Equal(t, bodies(primitive.DecodeMessage(result.GetBody())), []string{"1", "2"})
		s.Equal(t, []int64{result.MinOffset, result.NextBeginOffset, result.MaxOffset}, []int64{0, 3, 5})
	})
	client.Run(t, "pull", "a pull beyond the end is told where the end is", func(t *testing.T) {
		topic := s.Topic(t)
		publish(t, topic, "only")
		result, err := startPuller(t, topic).PullFrom(t.Context(), firstQueue(topic), 9, 1)
		s.Check(t, err)
		s.Equal(t, result.Status, primitive.PullOffsetIllegal)
		s.Equal(t, result.NextBeginOffset, 1)
	})
	client.Run(t, "offsets", "the broker keeps what a group acknowledged", func(t *testing.T) {
		topic, group := s.Topic(t), consumer.WithGroupName(s.Unique("go-group"))
		publish(t, topic, "read")
		puller := startPuller(t, topic, group)
		polled, err := puller.Poll(t.Context(), s.Deadline)
		s.Check(t, err)
		s.Equal(t, bodies(polled.GetMsgList()), []string{"read"})
		puller.ACK(t.Context(), polled, consumer.ConsumeSuccess)
		s.Check(t, puller.PersistOffset(t.Context(), topic))
		// The commit is one-way. A client that has not cached the offset sees when it has landed.
		s.Eventually(t, "the broker has the offset", func() bool {
			offset, err := startPuller(t, topic, group).CurrentOffset(firstQueue(topic))
			return err == nil && offset == 1
		})
	})
	client.Run(t, "offsets", "a start time is ignored on a young topic", func(t *testing.T) {
		// While a queue's first message is in memory, RocketMQ tells a new group that it is at offset 0.
		topic, tomorrow := s.Topic(t), time.Now().Add(24*time.Hour).Format("20060102150405")
		publish(t, topic, "old")
		inbox := subscribe(t, topic, everything, accept,
			consumer.WithConsumeFromWhere(consumer.ConsumeFromTimestamp), consumer.WithConsumeTimestamp(tomorrow))
		s.Equal(t, inbox.bodies(t, 1), []string{"old"})
	})
	client.Run(t, "offsets", "a reset makes a running consumer read again", func(t *testing.T) {
		topic, group := s.Topic(t), s.Unique("go-group")
		publish(t, topic, "again")
		inbox := listen(t, topic, consumer.WithGroupName(group))
		inbox.Next(t)
		s.Admin(t, "rewind", group, topic)
		if !s.OnMinimq {
			// RocketMQ tells the client when its pull expires, in step with the client's periodic
			// commit. The old offset can then overtake the new one, and the reset is lost.
			rewound := time.Now()
			s.Eventually(t, "the reset is over", func() bool { return len(inbox.Inbox) > 0 || time.Since(rewound) > time.Minute })
			if len(inbox.Inbox) == 0 {
				t.Skip("the client's periodic commit undid the reset")
			}
		}
		s.Equal(t, inbox.bodies(t, 1), []string{"again"})
	})
}
