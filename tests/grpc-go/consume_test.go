package suite

import (
	"testing"
	"time"

	rmq "github.com/apache/rocketmq-clients/golang/v5"

	s "minimq/tests/scenario"
)

func receiving(t *testing.T) {
	client.Run(t, "pop", "an empty poll says that there is no message", func(t *testing.T) {
		_, err := read(t, s.Topic(t)).Receive(t.Context(), 1, hidden)
		s.Refused(t, err, "MESSAGE_NOT_FOUND")
	})
	client.Run(t, "pop", "only an unacknowledged message comes again", func(t *testing.T) {
		topic := s.Topic(t)
		publish(t, topic, "acknowledged", "dropped")
		r := read(t, topic)
		s.Check(t, r.Ack(t.Context(), r.next(t, 10*time.Second)))
		r.next(t, 10*time.Second)
		again := r.next(t, hidden)
		s.Equal(t, []any{again.GetTopic(), string(again.GetBody()), again.GetDeliveryAttempt()}, []any{topic, "dropped", int32(2)})
	})
	client.Run(t, "pop", "a shorter invisible time brings a message back sooner", func(t *testing.T) {
		topic := s.Topic(t)
		publish(t, topic, "again")
		r := read(t, topic)
		first := r.next(t, hidden)
		s.Check(t, r.ChangeInvisibleDuration(first, time.Second))
		again := r.next(t, hidden)
		s.Equal(t, []any{again.GetMessageId(), again.GetDeliveryAttempt()}, []any{first.GetMessageId(), int32(2)})
	})
	client.Run(t, "pop", "a client that stops leaves the rest to its group", func(t *testing.T) {
		topic, group := s.Topic(t), s.Unique("go-group")
		publish(t, topic, "a", "b")
		first := startReader(t, group, topic, rmq.SUB_ALL)
		s.Equal(t, first.bodies(t, 1), []string{"a"})
		s.Check(t, first.GracefulStop())
		s.Equal(t, startReader(t, group, topic, rmq.SUB_ALL).bodies(t, 1), []string{"b"})
	})
	client.Run(t, "validation", "an invisible time under ten seconds is refused", func(t *testing.T) {
		_, err := read(t, s.Topic(t)).Receive(t.Context(), 1, time.Second)
		s.Refused(t, err, "ILLEGAL_INVISIBLE_TIME")
	})
	client.Run(t, "tag-filter", "only the subscribed tags arrive", func(t *testing.T) {
		topic := s.Topic(t)
		p := startProducer(t, topic)
		for _, tag := range []string{"A", "B", "C"} {
			send(t, p, &rmq.Message{Topic: topic, Body: []byte(tag), Tag: &tag})
		}
		r := startReader(t, s.Unique("go-group"), topic, rmq.NewFilterExpression("A || C"))
		s.Equal(t, r.bodies(t, 2), []string{"A", "C"})
	})
	client.Run(t, "sql-filter", "only messages whose properties match arrive", func(t *testing.T) {
		topic := s.Topic(t)
		p := startProducer(t, topic)
		for _, price := range []string{"5", "50", "500", "20"} {
			priced := message(topic, price)
			priced.AddProperty("price", price)
			send(t, p, priced)
		}
		filter := rmq.NewFilterExpressionWithType("price BETWEEN 10 AND 100", rmq.SQL92)
		s.Equal(t, startReader(t, s.Unique("go-group"), topic, filter).bodies(t, 2), []string{"50", "20"})
	})
}

// poisonThenNext sends "next" once "poison" has been delivered, and returns what comes after that.
// If both came in one batch, this SDK would go on to the second while it retries the first.
func poisonThenNext(t *testing.T, group string, fails func(delivery) bool) s.Inbox[delivery] {
	t.Helper()
	topic := s.Topic(t, "--type=FIFO")
	p, inbox := startProducer(t, topic), listen(t, group, topic, fails)
	sendInOrder(t, p, topic, "poison")
	s.Equal(t, inbox.Next(t), delivery{"poison", 1})
	sendInOrder(t, p, topic, "next")
	return inbox
}

func pushing(t *testing.T) {
	poison := func(got delivery) bool { return got.body == "poison" }
	firstPoison := func(got delivery) bool { return got == delivery{"poison", 1} }

	client.Run(t, "push", "a push consumer reads the queues of both brokers", func(t *testing.T) {
		topic := s.Topic(t, "--brokers=2", "--queues=2")
		inbox := listen(t, s.Unique("go-group"), topic, never)
		publish(t, topic, s.Numbers(20)...)
		s.SameSet(t, bodies(inbox.Take(t, 20)), s.Numbers(20)...)
	})
	client.Run(t, "push", "a consumer started before its topic exists gets the first messages", func(t *testing.T) {
		s.MinimqOnly(t, "RocketMQ's proxy creates no topics, so Start fails")
		topic := s.Unique("go-new")
		inbox := listen(t, s.Unique("go-group"), topic, never)
		publish(t, topic, s.Numbers(16)...)
		s.SameSet(t, bodies(inbox.Take(t, 16)), s.Numbers(16)...)
	})
	client.Run(t, "order", "a message group arrives in order", func(t *testing.T) {
		topic := s.Topic(t, "--type=FIFO", "--brokers=2", "--queues=2")
		sendInOrder(t, startProducer(t, topic), topic, s.Numbers(40)...)
		s.Equal(t, bodies(listen(t, group(t, "--fifo"), topic, never).Take(t, 40)), s.Numbers(40))
	})
	client.Run(t, "order", "a failed message holds back the next", func(t *testing.T) {
		inbox := poisonThenNext(t, group(t, "--fifo"), firstPoison)
		s.Equal(t, inbox.Take(t, 2), []delivery{{"poison", 2}, {"next", 1}})
	})
	client.Run(t, "retry", "a failed message comes again", func(t *testing.T) {
		topic := s.Topic(t)
		publish(t, topic, "poison")
		s.Equal(t, listen(t, s.Unique("go-group"), topic, firstPoison).Take(t, 2), []delivery{{"poison", 1}, {"poison", 2}})
	})
	client.Run(t, "dead-letter", "a message that keeps failing becomes a dead letter", func(t *testing.T) {
		topic, group := s.Topic(t), group(t, "--retries=1")
		publish(t, topic, "poison")
		inbox := listen(t, group, topic, poison)
		s.Equal(t, inbox.Take(t, 2), []delivery{{"poison", 1}, {"poison", 2}})
		s.Equal(t, deadLetters(t, group).bodies(t, 1), []string{"poison"})
		s.Equal(t, len(inbox), 0)
	})
	client.Run(t, "dead-letter", "an ordered message that keeps failing makes way for the next", func(t *testing.T) {
		group := group(t, "--fifo", "--retries=1")
		s.Equal(t, poisonThenNext(t, group, poison).Take(t, 2), []delivery{{"poison", 2}, {"next", 1}})
		s.Equal(t, deadLetters(t, group).bodies(t, 1), []string{"poison"})
	})
}
