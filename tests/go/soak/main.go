// Runs one Go client for the soak. tests/soak/hosts.py describes the commands and the reports.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"strings"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	failures "github.com/apache/rocketmq-client-go/v2/errors"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

var nameServer = primitive.NamesrvAddr{os.Getenv("NAMESRV_ADDR")}

type client interface {
	Start() error
	Shutdown() error
}

func main() {
	rlog.SetLogLevel("error")
	var running client
	var topic string
	for commands := bufio.NewScanner(os.Stdin); commands.Scan(); {
		words := strings.Fields(commands.Text())
		subject := words[1]
		switch words[0] {
		case "join":
			topic = words[3]
			running = newClient(words[1], words[2], topic, words[4])
			check(running.Start())
		case "send":
			subject = words[2]
			message := primitive.NewMessage(topic, []byte(words[5])).WithTag("tag").WithKeys(words[3:4])
			send(running.(rocketmq.Producer), message)
		default:
			check(running.Shutdown())
		}
		fmt.Println(words[0], subject)
	}
}

// SendSync waits for three seconds, whatever its options say. So silence gets further attempts, as
// long as the Java clients would wait, and a refusal gets none.
func send(p rocketmq.Producer, message *primitive.Message) {
	for end := time.Now().Add(2 * time.Minute); ; {
		result, err := p.SendSync(context.Background(), message)
		if errors.Is(err, failures.ErrRequestTimeout) && time.Now().Before(end) {
			continue
		}
		check(err)
		if result.Status != primitive.SendOK {
			log.Fatal(result)
		}
		return
	}
}

func newClient(id, kind, topic, group string) client {
	if kind == "go-producer" {
		p, err := rocketmq.NewProducer(producer.WithNameServer(nameServer), producer.WithGroupName(group),
			producer.WithInstanceName(id), producer.WithRetry(0))
		check(err)
		return p
	}
	c, err := rocketmq.NewPushConsumer(consumer.WithNameServer(nameServer), consumer.WithGroupName(group),
		consumer.WithInstance(id), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	check(err)
	check(c.Subscribe(topic, consumer.MessageSelector{},
		func(_ context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			parts := strings.Split(string(batch[0].Body), ":")
			if parts[1] == "retry" && batch[0].ReconsumeTimes == 0 {
				return consumer.ConsumeRetryLater, nil
			}
			fmt.Println("got", parts[0], group, crc32.ChecksumIEEE(batch[0].Body), time.Now().UnixMicro())
			return consumer.ConsumeSuccess, nil
		}))
	return c
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
