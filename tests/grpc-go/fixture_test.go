// Scenarios for the Go SDK of RocketMQ 5, github.com/apache/rocketmq-clients/golang/v5.
package suite

import (
	"os"
	"strings"
	"testing"
	"time"

	rmq "github.com/apache/rocketmq-clients/golang/v5"
	"github.com/apache/rocketmq-clients/golang/v5/credentials"

	s "minimq/tests/scenario"
)

const (
	client = s.Client("gRPC Go 5.1.4")
	// On a busy machine a first TLS handshake can outlast the default of three seconds.
	requestTimeout = 20 * time.Second
	// Longer than any scenario, so that a message comes again only if the scenario asks.
	hidden = 10 * time.Minute
)

// Scenarios run at once only if they have the same parent.
func TestClient(t *testing.T) {
	for _, family := range []func(*testing.T){sending, timing, transactions, receiving, pushing} {
		family(t)
	}
}

func config(group string) *rmq.Config {
	return &rmq.Config{
		Endpoint:      os.Getenv("GRPC_ENDPOINT"),
		ConsumerGroup: group,
		Credentials:   &credentials.SessionCredentials{},
	}
}

// group creates a consumer group. The options are those of admin.py.
func group(t *testing.T, options ...string) string {
	t.Helper()
	name := s.Unique("go-group")
	s.Admin(t, append([]string{"group", name}, options...)...)
	return name
}

type starter interface {
	SetRequestTimeout(time.Duration)
	Start() error
}

// start leaves the client running until the process ends: a push consumer's GracefulStop waits
// for its long polls.
func start(t *testing.T, c starter, err error) {
	t.Helper()
	s.Check(t, err)
	c.SetRequestTimeout(requestTimeout)
	s.Check(t, c.Start())
}

func startProducer(t *testing.T, topic string, options ...rmq.ProducerOption) rmq.Producer {
	t.Helper()
	p, err := rmq.NewProducer(config(""), append(options, rmq.WithTopics(topic))...)
	start(t, p, err)
	return p
}

func message(topic, body string) *rmq.Message {
	return &rmq.Message{Topic: topic, Body: []byte(body)}
}

func send(t *testing.T, p rmq.Producer, m *rmq.Message) *rmq.SendReceipt {
	t.Helper()
	receipts, err := p.Send(t.Context(), m)
	s.Check(t, err)
	s.Equal(t, len(receipts), 1)
	return receipts[0]
}

// publish sends the bodies one by one, from a new producer.
func publish(t *testing.T, topic string, bodies ...string) {
	t.Helper()
	p := startProducer(t, topic)
	for _, body := range bodies {
		send(t, p, message(topic, body))
	}
}

// sendInOrder sends the bodies to a FIFO topic, in one message group.
func sendInOrder(t *testing.T, p rmq.Producer, topic string, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		m := message(topic, body)
		m.SetMessageGroup("order-1")
		send(t, p, m)
	}
}

type reader struct{ rmq.SimpleConsumer }

func startReader(t *testing.T, group, topic string, filter *rmq.FilterExpression) reader {
	t.Helper()
	c, err := rmq.NewSimpleConsumer(config(group), rmq.WithSimpleAwaitDuration(5*time.Second),
		rmq.WithSimpleSubscriptionExpressions(map[string]*rmq.FilterExpression{topic: filter}))
	start(t, c, err)
	return reader{c}
}

// read starts a simple consumer, in a group that does not exist yet, for all of a topic.
func read(t *testing.T, topic string) reader {
	t.Helper()
	return startReader(t, s.Unique("go-group"), topic, rmq.SUB_ALL)
}

// next waits for one message and leaves it unacknowledged.
func (r reader) next(t *testing.T, invisible time.Duration) (view *rmq.MessageView) {
	t.Helper()
	s.Eventually(t, "a message arrives", func() bool {
		views, err := r.Receive(t.Context(), 1, invisible)
		if err != nil && strings.Contains(err.Error(), "MESSAGE_NOT_FOUND") {
			return false
		}
		s.Check(t, err)
		s.Equal(t, len(views), 1)
		view = views[0]
		return true
	})
	return view
}

// bodies receives and acknowledges that many messages, one at a time.
func (r reader) bodies(t *testing.T, count int) (texts []string) {
	t.Helper()
	for range count {
		view := r.next(t, hidden)
		s.Check(t, r.Ack(t.Context(), view))
		texts = append(texts, string(view.GetBody()))
	}
	return texts
}

type delivery struct {
	body    string
	attempt int32
}

// listen starts a push consumer that fails the deliveries which `fails` picks.
func listen(t *testing.T, group, topic string, fails func(delivery) bool) s.Inbox[delivery] {
	t.Helper()
	inbox := s.NewInbox[delivery]()
	consume := func(view *rmq.MessageView) rmq.ConsumerResult {
		got := delivery{string(view.GetBody()), view.GetDeliveryAttempt()}
		inbox <- got
		if fails(got) {
			return rmq.FAILURE
		}
		return rmq.SUCCESS
	}
	c, err := rmq.NewPushConsumer(config(group), rmq.WithPushMessageListener(&rmq.FuncMessageListener{Consume: consume}),
		rmq.WithPushSubscriptionExpressions(map[string]*rmq.FilterExpression{topic: rmq.SUB_ALL}))
	start(t, c, err)
	return inbox
}

func never(delivery) bool { return false }

func bodies(deliveries []delivery) (texts []string) {
	for _, got := range deliveries {
		texts = append(texts, got.body)
	}
	return texts
}

func deadLetters(t *testing.T, group string) reader {
	t.Helper()
	s.Admin(t, "await-topic", "%DLQ%"+group)
	return read(t, "%DLQ%"+group)
}
