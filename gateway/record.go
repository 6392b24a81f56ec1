package gateway

import (
	"cmp"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/gateway/activity"
	"github.com/mcpgate/mcpgate/gateway/limit"
	"github.com/mcpgate/mcpgate/gateway/message"
)

// statusClientLeft is recorded, as by Caddy and nginx, for a call that got no reply.
const statusClientLeft = 499

// record is the one place that counts, logs and traces a call. It never sees
// arguments, results, resource URIs, credentials or session ids. Pages that
// are simply served are not calls.
func (c *call) record() {
	if c.refusal == nil && c.outcome == "" {
		return
	}
	now := time.Now()
	event := activity.Call{
		Outcome: c.outcome, Refused: c.refusal != nil, Duration: now.Sub(c.start), Listens: c.isIdleStream(),
		Caller: activity.Caller{Network: limit.Network(c.peer.Address)}, Over: c.room.over[:0],
	}
	if c.refusal != nil {
		event.Outcome = c.refusal.name
		c.g.hints.refused(c)
	}
	if c.identity != nil {
		event.Caller = activity.Caller{KeyID: c.identity.ID}
	}
	for i := range c.draws {
		if d := &c.draws[i]; d.Over {
			event.Over = append(event.Over, activity.Limit{Name: d.Rule.Name, Action: string(d.Rule.Over)})
		}
	}

	messages := c.messages()
	for i := range messages {
		m := &messages[i]
		event.Method, event.Tool = c.methodName(m), message.Clip(m.Tool())
		if unlogged, sampled := c.g.state.activity.Record(now, &event); sampled {
			c.log(&event, cmp.Or(m.Client, c.client), unlogged)
		}
		event.Over = nil // a batch is over a limit once
	}
	if c.span.IsRecording() {
		c.annotate()
	}
}

// methodName is the MCP method or, where there is none, what came instead.
func (c *call) methodName(m *message.Message) string {
	if m.Kind == message.Response {
		return "response"
	}
	return message.Clip(cmp.Or(m.Method, c.r.Method))
}

var logFields = sync.Pool{New: func() any { return new([8]zap.Field) }}

func (c *call) log(event *activity.Call, client string, unlogged int) {
	line := c.g.log.Check(zap.InfoLevel, "call")
	if line == nil {
		return
	}
	room := logFields.Get().(*[8]zap.Field)
	defer logFields.Put(room)
	fields := room[:0]
	fields = append(fields, zap.String("method", event.Method))
	optional := func(key, value string) {
		if value != "" {
			fields = append(fields, zap.String(key, value))
		}
	}
	optional("tool", event.Tool)
	fields = append(fields,
		zap.Int("status", cmp.Or(c.status, statusClientLeft)),
		zap.String("outcome", event.Outcome),
		zap.Duration("duration", event.Duration))
	optional("client", client)
	optional("key_id", event.Caller.KeyID)
	var over []string
	for _, l := range event.Over {
		over = append(over, l.Name)
	}
	optional("over", strings.Join(over, ","))
	if c.refusal != nil {
		fields = append(fields, zap.Stringer("address", c.peer.Address), zap.Error(c.refusal.cause))
	}
	if unlogged > 0 {
		fields = append(fields, zap.Int("unlogged", unlogged))
	}
	line.Write(fields...)
}

// annotate follows OpenTelemetry's conventions for MCP, but for the session id
// and resource URI, which are as private in a trace as in a log.
func (c *call) annotate() {
	text := func(key, value string) {
		if value != "" {
			c.span.SetAttributes(attribute.String(key, message.Clip(value)))
		}
	}
	text("mcp.protocol.version", c.r.Header.Get(message.HeaderRevision))
	if m := c.lone(); m != nil {
		text("mcp.method.name", m.Method)
		text("jsonrpc.request.id", strings.Trim(string(m.ID), `"`))
		switch m.Method {
		case message.CallTool:
			text("gen_ai.operation.name", "execute_tool")
			text("gen_ai.tool.name", m.Target)
		case "prompts/get":
			text("gen_ai.prompt.name", m.Target)
		}
	}
	if r := c.refusal; r != nil {
		text("error.type", r.name)
		if r.code < 0 {
			text("rpc.response.status_code", strconv.Itoa(r.code))
		}
	}
}
