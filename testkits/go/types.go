package minimqtest

import (
	"encoding/json"
	"fmt"
	"net/url"
	"time"
)

// A Seed is the state that a reset returns to.
type Seed struct {
	Topics   []Topic      `json:"topics,omitempty"`
	Groups   []Group      `json:"groups,omitempty"`
	Messages []NewMessage `json:"messages,omitempty"`
}

// A Topic is one to create. Zero values get RocketMQ's defaults.
type Topic struct {
	Name    string   `json:"name"`
	Queues  int      `json:"queues,omitempty"`
	Type    string   `json:"type,omitempty"` // Such as "fifo", "delay" or "transaction".
	Brokers []string `json:"brokers,omitempty"`
}

// A Group is a consumer group to create.
type Group struct {
	Name       string `json:"name"`
	FIFO       bool   `json:"fifo,omitempty"`
	MaxRetries *int   `json:"max_retries,omitempty"`
}

// A NewMessage is one to send.
type NewMessage struct {
	Topic        string            `json:"topic"`
	Body         Body              `json:"body"`
	Tag          string            `json:"tag,omitempty"`
	Keys         []string          `json:"keys,omitempty"`
	Properties   map[string]string `json:"properties,omitempty"`
	Delay        time.Duration     `json:"-"`
	MessageGroup string            `json:"message_group,omitempty"`
	Broker       string            `json:"broker,omitempty"`
	Queue        *int              `json:"queue,omitempty"`
}

// A Message is one in a broker.
type Message struct {
	ID            string
	Topic         string
	OriginalTopic string `json:"original_topic"` // Differs for retries and dead letters.
	Body          Body
	Tag           string
	Keys          []string
	Properties    map[string]string
	State         string // "queued", "delayed", "uncommitted" or "settled".
	Retries       int
	Broker        string
	Queue         int
	Offset        int64 // Zero unless it is queued.
	StoredAt      int64 `json:"stored_at"` // In milliseconds since the Unix epoch.
	DueAt         int64 `json:"due_at"`
}

// A Search selects the messages that match all that is given.
type Search struct {
	Topic string
	Group string // Only this group's retries and dead letters.
	ID    string
	Key   string
	Tag   string
	Text  string // Looked for in the body.
	SQL   string // An SQL92 condition on the properties.
}

// A Condition is what a Wait waits for.
type Condition string

// The conditions. Consumed, Ready and Drained need a group.
const (
	Sent         Condition = "sent"
	Consumed     Condition = "consumed"
	DeadLettered Condition = "dead_lettered"
	Ready        Condition = "ready"
	Drained      Condition = "drained"
)

// A Wait is a condition on messages or a group. What happened since the last reset counts.
type Wait struct {
	For     Condition     `json:"for"`
	Topic   string        `json:"topic,omitempty"`
	Group   string        `json:"group,omitempty"`
	ID      string        `json:"id,omitempty"`
	Key     string        `json:"key,omitempty"`
	Tag     string        `json:"tag,omitempty"`
	Text    string        `json:"text,omitempty"`
	SQL     string        `json:"sql,omitempty"`
	Count   int           `json:"count,omitempty"`
	Timeout time.Duration `json:"-"` // 10 seconds unless given, and a minute when advancing.
}

// An Operation is the kind of request that a Fault hits.
type Operation string

// The operations.
const (
	OnSend           Operation = "send"
	OnReceive        Operation = "receive"
	OnAck            Operation = "ack"
	OnSendBack       Operation = "send_back"
	OnEndTransaction Operation = "end_transaction"
	OnHeartbeat      Operation = "heartbeat"
)

// A FaultKind is how a request fails.
type FaultKind string

// The kinds of fault. Slow needs a delay.
const (
	Busy              FaultKind = "busy"
	Refused           FaultKind = "refused"
	DiskFull          FaultKind = "disk_full"
	Slow              FaultKind = "slow"
	NoReply           FaultKind = "no_reply"
	FlushDiskTimeout  FaultKind = "flush_disk_timeout"
	SlaveNotAvailable FaultKind = "slave_not_available"
	Duplicate         FaultKind = "duplicate"
	Disconnect        FaultKind = "disconnect"
)

// A Fault makes matching requests fail.
type Fault struct {
	On     Operation     `json:"on"`
	Kind   FaultKind     `json:"fault"`
	Topic  string        `json:"topic,omitempty"`
	Group  string        `json:"group,omitempty"`
	Broker string        `json:"broker,omitempty"`
	Times  int           `json:"times,omitempty"` // Zero means until cleared.
	Delay  time.Duration `json:"-"`
}

// A Body is a message's bytes. In JSON it is text, or an object that holds base64.
type Body []byte

func (b Body) String() string { return string(b) }

type binaryBody struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements [json.Marshaler].
func (b Body) MarshalJSON() ([]byte, error) {
	return json.Marshal(binaryBody{append([]byte{}, b...)})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (b *Body) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*b = Body(text)
		return nil
	}
	var binary binaryBody
	err := json.Unmarshal(data, &binary)
	*b = binary.Base64
	return err
}

// The API takes durations as text, where encoding/json would write nanoseconds.
type duration time.Duration

func (d duration) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%dms", time.Duration(d).Milliseconds()), nil
}

// MarshalJSON implements [json.Marshaler].
func (m NewMessage) MarshalJSON() ([]byte, error) {
	type fields NewMessage
	return json.Marshal(struct {
		fields
		Delay duration `json:"delay,omitempty"`
	}{fields(m), duration(m.Delay)})
}

// MarshalJSON implements [json.Marshaler].
func (w Wait) MarshalJSON() ([]byte, error) {
	type fields Wait
	return json.Marshal(struct {
		fields
		Timeout duration `json:"timeout,omitempty"`
	}{fields(w), duration(w.Timeout)})
}

// MarshalJSON implements [json.Marshaler].
func (f Fault) MarshalJSON() ([]byte, error) {
	type fields Fault
	return json.Marshal(struct {
		fields
		Delay duration `json:"delay,omitempty"`
	}{fields(f), duration(f.Delay)})
}

func (s Search) query() url.Values {
	query := url.Values{}
	for name, value := range map[string]string{
		"topic": s.Topic, "group": s.Group, "id": s.ID, "key": s.Key, "tag": s.Tag, "text": s.Text, "sql": s.SQL,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}
