package suite

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	rmq "github.com/apache/rocketmq-clients/golang/v5"

	s "minimq/tests/scenario"
)

func sending(t *testing.T) {
	client.Run(t, "send", "a message arrives with its id, tag, keys and properties", func(t *testing.T) {
		topic := s.Topic(t)
		sent := message(topic, "héllo 世界")
		sent.SetTag("标签")
		sent.SetKeys("k1", "k2")
		sent.AddProperty("city", "杭州")
		id := send(t, startProducer(t, topic), sent).MessageID
		got := read(t, topic).next(t, hidden)
		s.Equal(t, []string{got.GetTopic(), got.GetMessageId(), string(got.GetBody()), *got.GetTag(), got.GetProperties()["city"]},
			[]string{topic, id, "héllo 世界", "标签", "杭州"})
		s.SameSet(t, got.GetKeys(), "k1", "k2")
		s.Equal(t, got.GetDeliveryAttempt(), 1)
	})
	client.Run(t, "send", "an asynchronous send arrives", func(t *testing.T) {
		topic, outcome := s.Topic(t), s.NewInbox[error]()
		done := func(_ context.Context, _ []*rmq.SendReceipt, err error) { outcome <- err }
		startProducer(t, topic).SendAsync(t.Context(), message(topic, "async"), done)
		s.Check(t, outcome.Next(t))
		s.Equal(t, read(t, topic).bodies(t, 1), []string{"async"})
	})
	client.Run(t, "tls", "the SDK's default of TLS works", func(t *testing.T) {
		s.Equal(t, rmq.EnableSsl, true)
		topic := s.Topic(t)
		publish(t, topic, "encrypted")
		s.Equal(t, read(t, topic).bodies(t, 1), []string{"encrypted"})
	})
	client.Run(t, "send", "a first send creates the topic", func(t *testing.T) {
		s.MinimqOnly(t, "RocketMQ's proxy creates no topics, so Start fails")
		topic := s.Unique("go-new")
		publish(t, topic, "first")
		s.Equal(t, bodies(listen(t, s.Unique("go-group"), topic, never).Take(t, 1)), []string{"first"})
	})
	client.Run(t, "validation", "a message of another type than its topic is refused", func(t *testing.T) {
		topic := s.Topic(t, "--type=FIFO")
		_, err := startProducer(t, topic).Send(t.Context(), message(topic, "no message group"))
		s.Refused(t, err, "not match")
	})
	client.Run(t, "validation", "a reserved property is refused", func(t *testing.T) {
		topic := s.Topic(t)
		reserved := message(topic, "body")
		reserved.AddProperty("UNIQ_KEY", "mine")
		_, err := startProducer(t, topic).Send(t.Context(), reserved)
		s.Refused(t, err, "ILLEGAL_MESSAGE_PROPERTY_KEY")
	})
	client.Run(t, "priority", "higher priorities are received first", func(t *testing.T) {
		topic := s.Topic(t, "--type=PRIORITY", "--queues=4")
		p := startProducer(t, topic)
		for _, priority := range []int32{0, 3, 1} {
			m := message(topic, strconv.Itoa(int(priority)))
			s.Check(t, m.SetPriority(priority))
			send(t, p, m)
		}
		s.Equal(t, read(t, topic).bodies(t, 3), []string{"3", "1", "0"})
	})
	client.Run(t, "cross-protocol", "a body compressed for Remoting arrives whole", func(t *testing.T) {
		topic, body := s.Topic(t), strings.Repeat("0123456789", 2000)
		s.Admin(t, "send-compressed", topic, body)
		s.Equal(t, read(t, topic).bodies(t, 1), []string{body})
	})
}

func timed(topic, body string, due time.Time) *rmq.Message {
	m := message(topic, body)
	m.SetDelayTimestamp(due)
	return m
}

func timing(t *testing.T) {
	client.Run(t, "delay", "a delivery time holds a message back", func(t *testing.T) {
		topic := s.Topic(t, "--type=DELAY")
		p, r := startProducer(t, topic), read(t, topic)
		due := time.Now().Add(4 * time.Second).Truncate(time.Millisecond)
		send(t, p, timed(topic, "later", due))
		s.Equal(t, r.next(t, hidden).GetDeliveryTimestamp().UnixMilli(), due.UnixMilli())
		// RocketMQ's timer has a precision of one second.
		s.Equal(t, time.Until(due) <= time.Second, true)
	})
	client.Run(t, "recall", "a recalled message is not delivered", func(t *testing.T) {
		topic := s.Topic(t, "--type=DELAY")
		p := startProducer(t, topic)
		due := time.Now().Add(10 * time.Second)
		receipt := send(t, p, timed(topic, "recalled", due))
		id, err := p.Recall(t.Context(), topic, receipt.RecallHandle)
		s.Check(t, err)
		s.Equal(t, id, receipt.MessageID)
		send(t, p, timed(topic, "kept", due.Add(time.Second)))
		s.Equal(t, read(t, topic).bodies(t, 1), []string{"kept"})
	})
}

func begin(t *testing.T, p rmq.Producer, topic, body string) rmq.Transaction {
	t.Helper()
	transaction := p.BeginTransaction()
	_, err := p.SendWithTransaction(t.Context(), message(topic, body), transaction)
	s.Check(t, err)
	return transaction
}

// byBody answers a check-back as the body says.
var byBody = rmq.WithTransactionChecker(&rmq.TransactionChecker{Check: func(view *rmq.MessageView) rmq.TransactionResolution {
	switch string(view.GetBody()) {
	case "commit when asked":
		return rmq.COMMIT
	case "roll back when asked":
		return rmq.ROLLBACK
	}
	return rmq.UNKNOWN
}})

func transactions(t *testing.T) {
	client.Run(t, "transaction", "a commit delivers and a rollback does not", func(t *testing.T) {
		topic := s.Topic(t, "--type=TRANSACTION")
		p := startProducer(t, topic, byBody)
		s.Check(t, begin(t, p, topic, "rolled back").RollBack())
		s.Check(t, begin(t, p, topic, "committed").Commit())
		s.Equal(t, read(t, topic).bodies(t, 1), []string{"committed"})
	})
	client.Run(t, "transaction", "a check-back settles an open transaction", func(t *testing.T) {
		topic := s.Topic(t, "--type=TRANSACTION")
		p := startProducer(t, topic, byBody)
		begin(t, p, topic, "roll back when asked")
		begin(t, p, topic, "commit when asked")
		s.Equal(t, read(t, topic).bodies(t, 1), []string{"commit when asked"})
	})
}
