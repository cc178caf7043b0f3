package suite

import (
	"bytes"
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	s "minimq/tests/scenario"
)

func sending(t *testing.T) {
	client.Run(t, "send", "a message arrives with its id, tag, keys and properties", func(t *testing.T) {
		topic := s.Topic(t)
		sent := message(topic, "héllo 世界").WithTag("标签").WithKeys([]string{"k1", "k2"})
		sent.WithProperty("city", "杭州")
		sent.Flag = 7
		result := send(t, startProducer(t), sent)
		got := listen(t, topic).Next(t)
		s.Equal(t, []string{got.Topic, string(got.Body), got.GetTags(), got.GetKeys(), got.GetProperty("city")},
			[]string{topic, "héllo 世界", "标签", "k1 k2", "杭州"})
		s.Equal(t, []string{got.MsgId, got.OffsetMsgId}, []string{result.MsgID, result.OffsetMsgID})
		s.Equal(t, got.Flag, 7)
	})
	client.Run(t, "send", "asynchronous and one-way sends arrive", func(t *testing.T) {
		topic, p, outcome := s.Topic(t), startProducer(t), s.NewInbox[error]()
		done := func(_ context.Context, _ *primitive.SendResult, err error) { outcome <- err }
		s.Check(t, p.SendAsync(t.Context(), done, message(topic, "async")))
		s.Check(t, outcome.Next(t))
		s.Check(t, p.SendOneWay(t.Context(), message(topic, "one-way")))
		s.SameSet(t, listen(t, topic).bodies(t, 2), "async", "one-way")
	})
	client.Run(t, "send", "a first send creates the topic", func(t *testing.T) {
		topic := s.Unique("go-new")
		publish(t, topic, "first")
		s.Admin(t, "await-topic", topic)
		s.Equal(t, listen(t, topic).bodies(t, 1), []string{"first"})
	})
	client.Run(t, "send", "sends spread over the queues of both brokers", func(t *testing.T) {
		topic, p := s.Topic(t, "--brokers=2", "--queues=2"), startProducer(t)
		var queues []string
		for _, body := range s.Numbers(4) {
			queue := send(t, p, message(topic, body)).MessageQueue
			queues = append(queues, queue.BrokerName+"/"+strconv.Itoa(queue.QueueId))
		}
		s.SameSet(t, queues, "broker-a/0", "broker-a/1", "broker-b/0", "broker-b/1")
		s.SameSet(t, listen(t, topic).bodies(t, 4), s.Numbers(4)...)
	})
	client.Run(t, "batch", "a batch is stored as separate messages", func(t *testing.T) {
		topic := s.Topic(t)
		result := send(t, startProducer(t), message(topic, "a").WithTag("A"), message(topic, "b").WithTag("B"))
		s.Equal(t, len(strings.Split(result.OffsetMsgID, ",")), 2)
		got := listen(t, topic, inOrder).Take(t, 2)
		s.Equal(t, bodies(got), []string{"a", "b"})
		s.Equal(t, []string{got[0].GetTags(), got[1].GetTags()}, []string{"A", "B"})
	})
	client.Run(t, "compression", "a large body is stored compressed and arrives whole", func(t *testing.T) {
		topic, body := s.Topic(t), strings.Repeat("0123456789", 20_000)
		publish(t, topic, body)
		got := listen(t, topic).Next(t)
		s.Equal(t, string(got.Body), body)
		s.Equal(t, int(got.StoreSize) < len(body), true)
	})
	client.Run(t, "validation", "a body over 4 MiB is refused", func(t *testing.T) {
		noise := make([]byte, 4<<20+1)
		rand.Read(noise)
		_, err := startProducer(t).SendSync(t.Context(), primitive.NewMessage(s.Topic(t), noise))
		s.Refused(t, err, "CODE: 13")
	})
	client.Run(t, "delay", "a delay level holds a message back", func(t *testing.T) {
		topic := s.Topic(t)
		inbox, p, start := listen(t, topic), startProducer(t), time.Now()
		send(t, p, message(topic, "later").WithDelayTimeLevel(3))
		s.Equal(t, inbox.bodies(t, 1), []string{"later"})
		s.Equal(t, time.Since(start) > 2900*time.Millisecond, true)
	})
	client.Run(t, "delay", "a delivery time holds a message back", func(t *testing.T) {
		topic := s.Topic(t)
		inbox, due := listen(t, topic), time.Now().Add(4*time.Second)
		timed := message(topic, "later")
		timed.WithProperty("TIMER_DELIVER_MS", strconv.FormatInt(due.UnixMilli(), 10))
		send(t, startProducer(t), timed)
		s.Equal(t, inbox.bodies(t, 1), []string{"later"})
		// RocketMQ's timer has a precision of one second.
		s.Equal(t, time.Until(due) <= time.Second, true)
	})
}

// byBody settles a transaction as its body says: "first answer/answer to a check".
type byBody struct{}

var states = map[string]primitive.LocalTransactionState{
	"commit":   primitive.CommitMessageState,
	"rollback": primitive.RollbackMessageState,
	"unknown":  primitive.UnknowState,
}

func (byBody) ExecuteLocalTransaction(m *primitive.Message) primitive.LocalTransactionState {
	first, _, _ := strings.Cut(string(m.Body), "/")
	return states[first]
}

func (byBody) CheckLocalTransaction(m *primitive.MessageExt) primitive.LocalTransactionState {
	_, checked, _ := strings.Cut(string(m.Body), "/")
	return states[checked]
}

func transact(t *testing.T, topic string, bodies ...string) {
	t.Helper()
	p, err := rocketmq.NewTransactionProducer(byBody{}, producerOptions()...)
	s.Check(t, err)
	s.Check(t, p.Start())
	for _, body := range bodies {
		_, err := p.SendMessageInTransaction(t.Context(), message(topic, body))
		s.Check(t, err)
	}
}

func transactions(t *testing.T) {
	client.Run(t, "transaction", "a commit delivers and a rollback does not", func(t *testing.T) {
		topic := s.Topic(t)
		transact(t, topic, "rollback/rollback", "commit/unknown")
		s.Equal(t, listen(t, topic, inOrder).bodies(t, 1), []string{"commit/unknown"})
	})
	client.Run(t, "transaction", "a check-back settles an open transaction", func(t *testing.T) {
		topic := s.Topic(t)
		transact(t, topic, "unknown/rollback", "unknown/commit")
		s.Equal(t, listen(t, topic, inOrder).bodies(t, 1), []string{"unknown/commit"})
	})
}

// answer replies to the first request on a topic with its body in capitals.
func answer(t *testing.T, topic string) {
	t.Helper()
	request := listen(t, topic).Next(t)
	reply, err := consumer.CreateReplyMessage(request, nil)
	s.Check(t, err)
	// CreateReplyMessage drops the body that it is given.
	reply.Body = bytes.ToUpper(request.Body)
	// The reply must go to the broker that the requester is connected to.
	reply.Queue = firstQueue(reply.Topic)
	replier := startProducer(t, producer.WithQueueSelector(producer.NewManualQueueSelector()))
	// RocketMQ refuses it until the requester's next heartbeat, which can be 30 seconds away.
	s.Eventually(t, "the broker knows the requester", func() bool {
		_, err := replier.SendSync(t.Context(), reply)
		if err != nil {
			s.Refused(t, err, "not found")
		}
		return err == nil
	})
}

func requests(t *testing.T) {
	client.Run(t, "request-reply", "a request gets its reply", func(t *testing.T) {
		topic, p, replies := s.Topic(t), startProducer(t), s.NewInbox[*primitive.Message]()
		go func() {
			if reply, err := p.Request(t.Context(), s.Deadline, message(topic, "ping")); err == nil {
				replies <- reply
			}
		}()
		answer(t, topic)
		s.Equal(t, string(replies.Next(t).Body), "PING")
	})
	client.Run(t, "request-reply", "an asynchronous request gets its reply", func(t *testing.T) {
		topic, replies := s.Topic(t), s.NewInbox[*primitive.Message]()
		done := func(_ context.Context, reply *primitive.Message, _ error) {
			if reply != nil {
				replies <- reply
			}
		}
		s.Check(t, startProducer(t).RequestAsync(t.Context(), s.Deadline, done, message(topic, "ping")))
		answer(t, topic)
		s.Equal(t, string(replies.Next(t).Body), "PING")
	})
}

func tracing(t *testing.T) {
	client.Run(t, "trace", "sending and consuming leave trace records", func(t *testing.T) {
		topic, traceTopic := s.Topic(t), s.Topic(t)
		config := &primitive.TraceConfig{TraceTopic: traceTopic, NamesrvAddrs: nameServer}
		id := send(t, startProducer(t, producer.WithTrace(config)), message(topic, "traced")).MsgID
		listen(t, topic, consumer.WithTrace(config)).Next(t)
		traces, seen := listen(t, traceTopic), ""
		for !strings.Contains(seen, "Pub\x01") || !strings.Contains(seen, "SubAfter\x01") {
			record := traces.Next(t)
			s.Equal(t, strings.Contains(record.GetKeys(), id), true)
			seen += string(record.Body)
		}
	})
}
