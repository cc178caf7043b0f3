// Package scenario is what the two Go suites share: results, names, waiting, and admin.py.
package scenario

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// Deadline is long enough for a client on RocketMQ to get round to its 30 and 20 second polls.
const Deadline = 90 * time.Second

// OnMinimq says whether the server is minimq, and not RocketMQ.
var OnMinimq = os.Getenv("TEST_SERVER") == "minimq"

// Client is the name of a client in the compatibility table.
type Client string

// Run starts a scenario beside the others and records its result.
func (c Client) Run(t *testing.T, feature, name string, body func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		t.Cleanup(func() { c.record(t, feature, name) })
		body(t)
	})
}

func (c Client) record(t *testing.T, feature, name string) {
	result := "pass"
	if t.Failed() {
		result = "fail"
	} else if t.Skipped() {
		result = "differs"
	}
	results, err := os.OpenFile(os.Getenv("TEST_RESULTS"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	Check(t, err)
	_, err = fmt.Fprintf(results, "%s\t%s\t%s\t%s\n", c, feature, name, result)
	Check(t, err)
	Check(t, results.Close())
}

// MinimqOnly ends a scenario that cannot pass on RocketMQ, for the reason given.
func MinimqOnly(t *testing.T, reason string) {
	t.Helper()
	if !OnMinimq {
		t.Skip(reason)
	}
}

// Unique returns a name that nothing else on the shared cluster has.
func Unique(prefix string) string {
	return prefix + "-" + rand.Text()[:12]
}

// Admin runs admin.py and returns what it printed.
func Admin(t *testing.T, arguments ...string) []byte {
	t.Helper()
	command := exec.Command("../support/admin.py", arguments...)
	var failure strings.Builder
	command.Stderr = &failure
	output, err := command.Output()
	if err != nil {
		t.Fatalf("admin.py %s: %v\n%s", arguments[0], err, &failure)
	}
	return output
}

// A Python process for every scenario at once would starve the clients, whose timeouts are short.
var creating = make(chan struct{}, 2)

// Topic creates a topic: by default, one queue on one broker. The options are those of admin.py.
func Topic(t *testing.T, options ...string) string {
	t.Helper()
	name := Unique("go-topic")
	creating <- struct{}{}
	defer func() { <-creating }()
	Admin(t, append([]string{"topic", name}, options...)...)
	return name
}

// Check ends the scenario on an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Refused checks that there is an error and that it mentions the text.
func Refused(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("expected an error that mentions %q, got %v", text, err)
	}
}

// Equal ends the scenario unless the two values are deeply equal.
func Equal[T any](t *testing.T, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Fatalf("expected %.500s, got %.500s", fmt.Sprint(expected), fmt.Sprint(actual))
	}
}

// SameSet is Equal for strings in any order.
func SameSet(t *testing.T, actual []string, expected ...string) {
	t.Helper()
	Equal(t, slices.Sorted(slices.Values(actual)), slices.Sorted(slices.Values(expected)))
}

// Numbers returns "0", "1" and so on.
func Numbers(count int) []string {
	numbers := make([]string, count)
	for i := range numbers {
		numbers[i] = fmt.Sprint(i)
	}
	return numbers
}

// Eventually asks again until the condition holds.
func Eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for end := time.Now().Add(Deadline); !condition(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Inbox holds what a listener has been handed, in order.
type Inbox[T any] chan T

// NewInbox returns an inbox with more room than any scenario needs.
func NewInbox[T any]() Inbox[T] {
	return make(Inbox[T], 10_000)
}

// Next waits for one delivery.
func (inbox Inbox[T]) Next(t *testing.T) T {
	t.Helper()
	return inbox.Take(t, 1)[0]
}

// Take waits for that many deliveries.
func (inbox Inbox[T]) Take(t *testing.T, count int) []T {
	t.Helper()
	var taken []T
	for end := time.After(Deadline); len(taken) < count; {
		select {
		case item := <-inbox:
			taken = append(taken, item)
		case <-end:
			t.Fatalf("expected %d deliveries, got %d: %v", count, len(taken), taken)
		}
	}
	return taken
}

// Settle gives a client that has just started the time to begin waiting. Only measurements use it.
func Settle() {
	time.Sleep(3 * time.Second)
}

// Report prints, for scripts/bench, how long after `since` the inbox got a delivery.
// It gives up after 70 seconds and prints that.
func Report[T any](client Client, measure string, since time.Time, inbox Inbox[T]) {
	select {
	case <-inbox:
	case <-time.After(70 * time.Second):
	}
	fmt.Printf("%s\t%s\t%d\tms\n", client, measure, time.Since(since).Milliseconds())
}
