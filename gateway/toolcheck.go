package gateway

import (
	"errors"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
	"github.com/mcpgate/mcpgate/gateway/tools"
)

func (c *call) checkTools() *refusal {
	for i := range c.body.Messages {
		m := &c.body.Messages[i]
		switch refusal := c.checkTool(m); {
		case refusal == nil:
		case refusal.status != http.StatusOK:
			return refusal
		case c.body.Batch:
			return notJSONRPC.becausef("The whole batch is refused for its message %d. %s", i+1, refusal.text)
		case m.Kind != message.Request: // only a request can be answered with 200
			return notJSONRPC.because(refusal.text)
		default:
			return refusal
		}
	}
	return nil
}

func (c *call) checkTool(m *message.Message) *refusal {
	var err error
	switch policy := c.g.tools; {
	case m.Method == message.ListTools:
		err = policy.Ready(c.r.Context())
	case m.Method == message.CallTool && !m.HasTarget && policy.Hides():
		return hiddenTool.because("Unknown tool: params.name must be a string.")
	case m.Method == message.CallTool:
		err = policy.CheckCall(c.r.Context(), m.Target, m.Arguments, c.caller.Plan)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, tools.ErrHidden):
		return hiddenTool.because("Unknown tool: " + message.Clip(m.Target))
	case errors.Is(err, tools.ErrNoCatalogue):
		return noCatalogue.because("The server's tools cannot be checked against their lock now; retry in a few seconds.").wait(5)
	}
	return badInput.because(err.Error())
}

// degrade gives the calls that are over a degrading limit their argument. It
// returns the names of those limits, and the body if it changed.
func (c *call) degrade() (names string, body []byte) {
	var over []string
	changed := false
	for i := range c.draws {
		rule := c.draws[i].Rule
		if !c.draws[i].Over || rule.Over != config.OverDegrade {
			continue
		}
		over = append(over, rule.Name)
		for j := range c.body.Messages {
			if m := &c.body.Messages[j]; rule.Degrade != nil && m.Method == message.CallTool && rule.Covers(m) {
				m.SetArgument(rule.Degrade.Name, rule.Degrade.Value)
				c.mirrorArgument(m.Target, rule.Degrade)
				changed = true
			}
		}
	}
	if changed {
		body = c.body.Bytes()
	}
	return strings.Join(over, ", "), body
}

// mirrorArgument keeps an Mcp-Param header in step with the argument that it
// mirrors, since a modern server refuses a call in which they differ.
func (c *call) mirrorArgument(tool string, argument *config.Argument) {
	if !c.modern {
		return
	}
	const prefix = "Mcp-Param-"
	name, _ := c.g.tools.MirrorHeader(c.r.Context(), tool, argument.Name)
	if name == "" && c.r.Header.Get(prefix+argument.Name) != "" {
		name = argument.Name
	}
	if !httpguts.ValidHeaderFieldName(name) {
		return
	}
	if value, ok := message.Mirror(argument.Value); ok {
		c.r.Header.Set(prefix+name, value)
	} else {
		c.r.Header.Del(prefix + name)
	}
}

// hear acts on what a server announces.
func (g *Gateway) hear(method string) {
	if !strings.HasSuffix(method, "/list_changed") {
		return
	}
	if method == "notifications/tools/list_changed" {
		g.tools.Changed()
	}
	g.lists.drop()
}
