package suite

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/admin"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	s "minimq/tests/scenario"
)

// connect returns an admin client and the address of the first broker.
func connect(t *testing.T) (admin.Admin, string) {
	t.Helper()
	tool, err := admin.NewAdmin(admin.WithResolver(primitive.NewPassthroughResolver(nameServer)))
	s.Check(t, err)
	t.Cleanup(func() { s.Check(t, tool.Close()) })
	var brokers [][2]string
	s.Check(t, json.Unmarshal(s.Admin(t, "brokers"), &brokers))
	return tool, brokers[0][1]
}

// patiently repeats a call that hits the admin client's fixed timeout of a few seconds.
func patiently(t *testing.T, call func() error) {
	t.Helper()
	s.Eventually(t, "the call is answered", func() bool {
		err := call()
		if err != nil {
			s.Refused(t, err, "request timeout")
		}
		return err == nil
	})
}

func isListed(t *testing.T, tool admin.Admin, topic string) bool {
	t.Helper()
	var list *admin.TopicList
	patiently(t, func() (err error) {
		list, err = tool.FetchAllTopicList(t.Context())
		return err
	})
	return slices.Contains(list.TopicList, topic)
}

func administering(t *testing.T) {
	client.Run(t, "admin", "a created topic is listed and has its queues", func(t *testing.T) {
		tool, broker := connect(t)
		topic := s.Unique("go-topic")
		patiently(t, func() error {
			return tool.CreateTopic(t.Context(), admin.WithTopicCreate(topic), admin.WithBrokerAddrCreate(broker),
				admin.WithReadQueueNums(3), admin.WithWriteQueueNums(3))
		})
		s.Eventually(t, "the topic is listed", func() bool { return isListed(t, tool, topic) })
		queues, err := tool.FetchPublishMessageQueues(t.Context(), topic)
		s.Check(t, err)
		s.Equal(t, len(queues), 3)
	})
	client.Run(t, "admin", "a deleted topic is no longer listed", func(t *testing.T) {
		tool, broker := connect(t)
		topic := s.Topic(t)
		s.Equal(t, isListed(t, tool, topic), true)
		patiently(t, func() error {
			return tool.DeleteTopic(t.Context(), admin.WithTopicDelete(topic), admin.WithBrokerAddrDelete(broker))
		})
		s.Equal(t, isListed(t, tool, topic), false)
	})
	client.Run(t, "admin", "groups are listed with their settings", func(t *testing.T) {
		tool, broker := connect(t)
		group := s.Unique("go-group")
		s.Admin(t, "group", group, "--retries=3")
		groups, err := tool.GetAllSubscriptionGroup(t.Context(), broker, s.Deadline)
		s.Check(t, err)
		config := groups.SubscriptionGroupTable[group]
		s.Equal(t, []any{config.GroupName, config.RetryMaxTimes, config.ConsumeEnable}, []any{group, 3, true})
	})
	client.Run(t, "admin", "the broker relays a request for running info", func(t *testing.T) {
		topic, group := s.Topic(t), s.Unique("go-group")
		publish(t, topic, "hello")
		listen(t, topic, consumer.WithGroupName(group)).Next(t)
		// Between 10 and 20 seconds after its start the client's rates are NaN, and it sends no body.
		s.Eventually(t, "the info names the topic", func() bool {
			return strings.Contains(string(s.Admin(t, "running-info", group)), topic)
		})
	})
}
