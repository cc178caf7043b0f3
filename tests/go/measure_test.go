//go:build measure

package suite

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"

	s "minimq/tests/scenario"
)

func TestMeasureConsumerBeforeItsTopic(t *testing.T) {
	t.Parallel()
	s.MinimqOnly(t, "on RocketMQ the topic has no route, so Start fails")
	consumeThenSend(t, "consumer before its topic", s.Unique("go-new"))
}

func TestMeasureConsumerJustBeforeTheSend(t *testing.T) {
	t.Parallel()
	consumeThenSend(t, "consumer just before the send", s.Topic(t))
}

func consumeThenSend(t *testing.T, measure, topic string) {
	p := startProducer(t)
	inbox, start := subscribe(t, topic, everything, accept).Inbox, time.Now()
	send(t, p, message(topic, "first"))
	s.Report(client, measure, start, inbox)
}

func TestMeasureConsumerAfterTheSend(t *testing.T) {
	t.Parallel()
	topic := s.Topic(t)
	publish(t, topic, "first")
	inbox := subscribe(t, topic, everything, accept).Inbox
	s.Report(client, "consumer after the send", time.Now(), inbox)
}

func TestMeasureOrderedSuccessor(t *testing.T) {
	t.Parallel()
	topic, p := s.Topic(t), startProducer(t)
	send(t, p, message(topic, "for the holder"))
	holder := exec.Command(os.Args[0], "-test.run=TestHolder")
	holder.Env = append(os.Environ(), "HELD_TOPIC="+topic)
	_, err := holder.StdinPipe()
	s.Check(t, err)
	output, err := holder.StdoutPipe()
	s.Check(t, err)
	s.Check(t, holder.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	s.Check(t, err)

	// The one queue goes to the member whose name sorts first.
	standby := listen(t, topic, consumer.WithGroupName(topic), consumer.WithInstance("standby"), inOrder)
	s.Settle()
	s.Check(t, holder.Process.Kill())
	killed := time.Now()
	s.Refused(t, holder.Wait(), "killed")
	send(t, p, message(topic, "for the standby"))
	s.Report(client, "ordered successor", killed, standby.Inbox)
}

// TestHolder is the child process that holds a queue until it is killed or its parent ends.
func TestHolder(t *testing.T) {
	topic := os.Getenv("HELD_TOPIC")
	listen(t, topic, consumer.WithGroupName(topic), consumer.WithInstance("holder"), inOrder).Next(t)
	fmt.Println("holding")
	_, err := io.ReadAll(os.Stdin)
	s.Check(t, err)
}
