// Scenarios for the Go Remoting client, github.com/apache/rocketmq-client-go/v2.
package suite

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	s "minimq/tests/scenario"
)

const client = s.Client("Go 2.1.2")

var (
	nameServer = primitive.NamesrvAddr{os.Getenv("NAMESRV_ADDR")}
	everything = consumer.MessageSelector{}
	inOrder    = consumer.WithConsumerOrder(true)
)

func TestMain(m *testing.M) {
	if err := rlog.SetOutputPath(filepath.Join(os.Getenv("TEST_HOME"), "client.log")); err != nil {
		panic(err)
	}
	m.Run()
}

// Scenarios run at once only if they have the same parent.
func TestClient(t *testing.T) {
	for _, family := range []func(*testing.T){
		sending, transactions, requests, tracing, pushing, filtering, ordering, retrying, pulling, administering,
	} {
		family(t)
	}
}

// Clients with the same instance name would share one connection and one id.
func producerOptions(extra ...producer.Option) []producer.Option {
	return append([]producer.Option{
		producer.WithNameServer(nameServer),
		producer.WithGroupName(s.Unique("go-producer")),
		producer.WithInstanceName(s.Unique("go")),
	}, extra...)
}

func consumerOptions(extra ...consumer.Option) []consumer.Option {
	return append([]consumer.Option{
		consumer.WithNameServer(nameServer),
		consumer.WithGroupName(s.Unique("go-group")),
		consumer.WithInstance(s.Unique("go")),
	}, extra...)
}

func startProducer(t *testing.T, options ...producer.Option) rocketmq.Producer {
	t.Helper()
	p, err := rocketmq.NewProducer(producerOptions(options...)...)
	s.Check(t, err)
	s.Check(t, p.Start())
	t.Cleanup(func() { s.Check(t, p.Shutdown()) })
	return p
}

func message(topic, body string) *primitive.Message {
	return primitive.NewMessage(topic, []byte(body))
}

func send(t *testing.T, p rocketmq.Producer, messages ...*primitive.Message) *primitive.SendResult {
	t.Helper()
	result, err := p.SendSync(t.Context(), messages...)
	s.Check(t, err)
	s.Equal(t, result.Status, primitive.SendOK)
	return result
}

// publish sends the bodies one by one, from a new producer.
func publish(t *testing.T, topic string, bodies ...string) {
	t.Helper()
	p := startProducer(t)
	for _, body := range bodies {
		send(t, p, message(topic, body))
	}
}

type verdict func(context.Context, *primitive.MessageExt) consumer.ConsumeResult

func accept(context.Context, *primitive.MessageExt) consumer.ConsumeResult {
	return consumer.ConsumeSuccess
}

type listener struct {
	s.Inbox[*primitive.MessageExt]
	rocketmq.PushConsumer
}

// subscribe starts a push consumer with the client's defaults. It runs until the process ends,
// because Shutdown can panic if a message arrives meanwhile.
func subscribe(t *testing.T, topic string, filter consumer.MessageSelector, decide verdict, options ...consumer.Option) listener {
	t.Helper()
	c, err := rocketmq.NewPushConsumer(consumerOptions(options...)...)
	s.Check(t, err)
	inbox := s.NewInbox[*primitive.MessageExt]()
	s.Check(t, c.Subscribe(topic, filter, func(ctx context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		inbox <- batch[0]
		return decide(ctx, batch[0]), nil
	}))
	s.Check(t, c.Start())
	return listener{inbox, c}
}

// By default a new group skips a message that reaches an empty queue while the group starts.
var fromFirst = consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset)

// listen accepts every message of a topic, from the first.
func listen(t *testing.T, topic string, options ...consumer.Option) listener {
	t.Helper()
	return subscribe(t, topic, everything, accept, append(options, fromFirst)...)
}

func (l listener) bodies(t *testing.T, count int) []string {
	t.Helper()
	return bodies(l.Take(t, count))
}

func bodies(messages []*primitive.MessageExt) []string {
	var texts []string
	for _, m := range messages {
		texts = append(texts, string(m.Body))
	}
	return texts
}

func deadLetters(t *testing.T, group string) listener {
	t.Helper()
	s.Admin(t, "await-topic", "%DLQ%"+group)
	return listen(t, "%DLQ%"+group)
}
