//go:build measure

package suite

import (
	"testing"
	"time"

	s "minimq/tests/scenario"
)

func TestMeasureWaitingConsumer(t *testing.T) {
	topic := s.Topic(t)
	p, inbox := startProducer(t, topic), listen(t, s.Unique("go-group"), topic, never)
	s.Settle()
	start := time.Now()
	send(t, p, message(topic, "first"))
	s.Report(client, "waiting consumer", start, inbox)
}
