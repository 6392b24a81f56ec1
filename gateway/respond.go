package gateway

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/mcpgate/mcpgate/gateway/limit"
	"github.com/mcpgate/mcpgate/gateway/message"
)

const (
	typeJSON   = "application/json"
	typeEvents = "text/event-stream"
)

// Header values that many replies share. Nothing may change them in place.
var (
	jsonContent = []string{typeJSON}
	noStore     = []string{"no-store"}
)

// refuse is the one place that writes a refusal.
func (c *call) refuse(r *refusal) {
	c.refusal = r
	header := c.w.Header()
	if r.retryAfter > 0 {
		header["Retry-After"] = []string{strconv.Itoa(r.retryAfter)}
	}
	if r.allow != "" {
		header.Set("Allow", r.allow)
	}
	if r.challenge != "" {
		header.Set("WWW-Authenticate", r.challenge)
	}
	if r.code != plain {
		c.readForID()
	}
	if c.metered && c.draws == nil {
		c.lookAtLimits()
	}
	c.respond(r.status, jsonContent, c.refusalBody(r))
}

func (c *call) refusalBody(r *refusal) []byte {
	switch {
	case r.code == plain:
		body := message.AppendString(append(make([]byte, 0, 64+len(r.text)), `{"error":`...), r.name)
		return append(message.AppendString(append(body, `,"error_description":`...), r.text), '}')
	case r.status == http.StatusOK:
		var answers [][]byte
		for _, m := range c.requests() {
			answers = append(answers, r.answer(m))
		}
		return message.Join(answers, c.body.Batch)
	case c.lone() != nil:
		return r.answer(c.lone())
	}
	return message.Error(message.FindID(c.bytes.Bytes), r.code, r.text)
}

// answer is the refusal as the reply to one message.
func (r *refusal) answer(m *message.Message) []byte {
	switch {
	case r.reason == toolsDown && m.Method == message.ListTools:
		return message.Result(m.ID, []byte(message.NoTools))
	case r.reason == toolsDown && m.Method != message.CallTool:
		return message.Error(m.ID, unreachable.code, r.text)
	case r.code == toolError:
		return message.Result(m.ID, message.ToolError(r.text))
	}
	id := m.ID
	if string(id) == "null" { // a client's own error may have one
		id = nil
	}
	return message.Error(id, r.code, r.text)
}

// requests returns the messages that are owed an answer.
func (c *call) requests() (requests []*message.Message) {
	for i := range c.body.Messages {
		if m := &c.body.Messages[i]; m.Kind == message.Request {
			requests = append(requests, m)
		}
	}
	return requests
}

// respond writes a whole reply of the gateway's own, from its parts.
func (c *call) respond(status int, contentType []string, parts ...[]byte) {
	header := c.w.Header()
	header["Content-Type"] = contentType
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	c.writeHead(status, int64(length), noStore)
	for _, part := range parts {
		_, _ = c.w.Write(part) // a client that has left needs no reply
	}
}

// writeHead adds the headers that every reply has, and sends them. Length is
// the body's, or negative.
func (c *call) writeHead(status int, length int64, cacheControl []string) {
	header := c.w.Header()
	header["Cache-Control"] = cacheControl
	if length > 1<<10 { // net/http measures a short body itself, and more cheaply
		header["Content-Length"] = []string{strconv.FormatInt(length, 10)}
	}
	c.setCORS(header)
	if d := limit.Tightest(c.draws); d != nil && c.metered {
		values := []string{strconv.Itoa(d.Count), strconv.Itoa(d.Remaining()), strconv.Itoa(d.Seconds())}
		header["Ratelimit-Limit"] = slices.Clip(values[0:1])
		header["Ratelimit-Remaining"] = slices.Clip(values[1:2])
		header["Ratelimit-Reset"] = values[2:3]
	}
	c.skipBody()
	c.status = status
	c.w.WriteHeader(status)
}

func (c *call) flush() {
	_ = http.NewResponseController(c.w).Flush() // a client that has left ends the call's context
}
