//go:build measure

package suite

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	s "minimq/tests/scenario"
)

const (
	sendsInFlight = 128
	loadWarmUp    = 6 * time.Second
	loadSpan      = 6 * time.Second
)

var kibibyte = make([]byte, 1024)

// TestLoadSends needs only a server that answers routes and sends.
func TestLoadSends(t *testing.T) {
	topic, p := s.Unique("go-load"), startProducer(t)
	send(t, p, primitive.NewMessage(topic, kibibyte))
	reportRate(t, "sends", sendsInFlight, func() (int, error) {
		_, err := p.SendSync(t.Context(), primitive.NewMessage(topic, kibibyte))
		return 1, err
	})
}

func TestLoadPulls(t *testing.T) {
	const batch, batches = 32, 1000
	topic, p := s.Topic(t), startProducer(t)
	for range batch * batches {
		send(t, p, primitive.NewMessage(topic, kibibyte))
	}
	puller := startPuller(t, topic)
	var turn atomic.Int64
	reportRate(t, "pulls", 4, func() (int, error) {
		result, err := puller.PullFrom(t.Context(), firstQueue(topic), turn.Add(1)%batches*batch, batch)
		if err != nil {
			return 0, err
		}
		return len(primitive.DecodeMessage(result.GetBody())), nil
	})
}

func TestLoadDelivery(t *testing.T) {
	const rounds = 3000
	topic, p := s.Topic(t), startProducer(t)
	inbox := listen(t, topic).Inbox
	var times []time.Duration
	for range rounds {
		time.Sleep(2 * time.Millisecond) // The consumer's next pull is then held.
		start, sent := time.Now(), make(chan error)
		go func() {
			_, err := p.SendSync(t.Context(), primitive.NewMessage(topic, kibibyte))
			sent <- err
		}()
		inbox.Next(t)
		times = append(times, time.Since(start))
		s.Check(t, <-sent)
	}
	warm := slices.Sorted(slices.Values(times[rounds/2:]))
	fmt.Printf("%s\tdelivery\t%d\tus\n", client, warm[len(warm)/2].Microseconds())
}

// reportRate has some goroutines repeat a step, which says how many messages it moved.
func reportRate(t *testing.T, measure string, goroutines int, step func() (int, error)) {
	var moved atomic.Int64
	var isOver atomic.Bool
	var running sync.WaitGroup
	for range goroutines {
		running.Add(1)
		go func() {
			defer running.Done()
			for !isOver.Load() {
				count, err := step()
				if err != nil {
					t.Error(err)
					return
				}
				moved.Add(int64(count))
			}
		}()
	}
	time.Sleep(loadWarmUp)
	moved.Store(0)
	time.Sleep(loadSpan)
	fmt.Printf("%s\t%s\t%.0f\tper second\n", client, measure, float64(moved.Load())/loadSpan.Seconds())
	isOver.Store(true)
	running.Wait()
}
