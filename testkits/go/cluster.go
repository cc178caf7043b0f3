package minimqtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
)

// Not the default client, which the code under test may have replaced, nor idle connections,
// which a check for leaked goroutines would find.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// A Cluster is a running minimq and its controls.
type Cluster struct {
	NamesrvAddr string // For Remoting clients.
	GRPCAddr    string // For the 5.x SDKs.
	URL         string // The HTTP API.

	t     testing.TB
	token string
}

// Connect attaches to a cluster that is running, such as that of `minimq run` or of a parent
// test. If the test fails, it logs what happened on the cluster.
func Connect(t testing.TB, url string, options ...Option) *Cluster {
	t.Helper()
	c := &Cluster{URL: strings.TrimSuffix(url, "/"), t: t, token: collect(options).token}
	var status struct{ Namesrv, GRPC string }
	c.Request("GET", "/api/status", nil, &status)
	c.NamesrvAddr, c.GRPCAddr = status.Namesrv, status.GRPC
	t.Cleanup(func() {
		t.Helper()
		if t.Failed() {
			t.Log(c.Report())
		}
	})
	return c
}

// Seed creates what it is given, and adds that to the state that Reset returns to.
func (c *Cluster) Seed(seed Seed) {
	c.t.Helper()
	c.Request("POST", "/api/seed", seed, nil)
}

// Reset returns to the seeded state. Clients stay connected.
func (c *Cluster) Reset() {
	c.t.Helper()
	c.Request("POST", "/api/reset", nil, nil)
}

// Send stores a message, as a producer would.
func (c *Cluster) Send(message NewMessage) (sent Message) {
	c.t.Helper()
	c.Request("POST", "/api/messages", message, &sent)
	return sent
}

// Messages reads without consuming, oldest first.
func (c *Cluster) Messages(search Search) []Message {
	c.t.Helper()
	return c.read("/api/messages", search)
}

// DeadLetters reads dead letters, oldest first.
func (c *Cluster) DeadLetters(search Search) []Message {
	c.t.Helper()
	return c.read("/api/dead-letters", search)
}

// Wait returns the messages that met the condition. A timeout reports the nearest misses.
func (c *Cluster) Wait(wait Wait) []Message {
	c.t.Helper()
	var outcome struct{ Messages []Message }
	c.Request("POST", "/api/wait", wait, &outcome)
	return outcome.Messages
}

// Advance skips time: delays, retries and transaction checks fire in order.
func (c *Cluster) Advance(by time.Duration) {
	c.t.Helper()
	c.Request("POST", "/api/clock/advance", map[string]duration{"by": duration(by)}, nil)
}

// AdvanceUntil is like Wait, but skips from deadline to deadline meanwhile.
func (c *Cluster) AdvanceUntil(wait Wait) []Message {
	c.t.Helper()
	var outcome struct{ Messages []Message }
	c.Request("POST", "/api/clock/advance", map[string]Wait{"until": wait}, &outcome)
	return outcome.Messages
}

// Inject makes clients' requests fail.
func (c *Cluster) Inject(fault Fault) {
	c.t.Helper()
	c.Request("POST", "/api/faults", fault, nil)
}

// ClearFaults ends every fault.
func (c *Cluster) ClearFaults() {
	c.t.Helper()
	c.Request("DELETE", "/api/faults", nil, nil)
}

// StopBroker drops the connections of a broker, such as "broker-a", and takes it out of routes.
func (c *Cluster) StopBroker(name string) {
	c.t.Helper()
	c.Request("POST", "/api/brokers/"+url.PathEscape(name)+"/stop", nil, nil)
}

// StartBroker brings a stopped broker back.
func (c *Cluster) StartBroker(name string) {
	c.t.Helper()
	c.Request("POST", "/api/brokers/"+url.PathEscape(name)+"/start", nil, nil)
}

// Report says what has happened since the last reset, or why it cannot.
func (c *Cluster) Report() string {
	text, err := c.call("GET", "/api/report", nil)
	if err != nil {
		return "minimq: " + err.Error()
	}
	return string(text)
}

// Request calls any route of the HTTP API. The body and the result are JSON; either may be nil.
func (c *Cluster) Request(method, path string, body, result any) {
	c.t.Helper()
	answer, err := c.call(method, path, body)
	if err == nil && result != nil {
		err = json.Unmarshal(answer, result)
	}
	if err != nil {
		c.t.Fatalf("minimq: %v", err)
	}
}

func (c *Cluster) call(method, path string, body any) ([]byte, error) {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequest(method, c.URL+path, &content)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer: %w", err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("no answer: %w", err)
	}
	if response.StatusCode < 400 {
		return answer, nil
	}
	var refusal struct{ Kind, Error string }
	if json.Unmarshal(answer, &refusal) != nil {
		return nil, fmt.Errorf("%s: %s", response.Status, answer)
	}
	return nil, fmt.Errorf("%s: %s", refusal.Kind, refusal.Error)
}

func (c *Cluster) read(path string, search Search) (messages []Message) {
	c.t.Helper()
	query := search.query()
	for {
		var page struct {
			Items []Message
			Next  *string
		}
		c.Request("GET", path+"?"+query.Encode(), nil, &page)
		messages = append(messages, page.Items...)
		if page.Next == nil {
			slices.Reverse(messages)
			return messages
		}
		query.Set("cursor", *page.Next)
	}
}
