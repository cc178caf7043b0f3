// Runs one Go client for the soak. tests/soak/hosts.py describes the commands and the reports.
package main

import (
	"bufio"
	"context"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"strings"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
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
			result, err := running.(rocketmq.Producer).SendSync(context.Background(), message)
			check(err)
			if result.Status != primitive.SendOK {
				log.Fatal(result)
			}
		default:
			check(running.Shutdown())
		}
		fmt.Println(words[0], subject)
	}
}

func newClient(id, kind, topic, group string) client {
	if kind == "go-producer" {
		p, err := rocketmq.NewProducer(producer.WithNameServer(nameServer), producer.WithGroupName(group),
			producer.WithInstanceName(id), producer.WithRetry(0), producer.WithSendMsgTimeout(2*time.Minute))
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
