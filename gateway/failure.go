package gateway

import (
	"errors"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/hold"
	"github.com/mcpgate/mcpgate/gateway/message"
)

// upstreamWait is announced when the upstream cannot be reached.
const upstreamWait = 5

// refuseFailure explains why an exchange with the upstream failed. It returns
// nil if the client has left.
func (c *call) refuseFailure(err error, otherwise *reason) *refusal {
	switch {
	case c.r.Context().Err() != nil:
		c.outcome = cancelled
		return nil
	case c.stream.endedBy() != nil:
		return c.stream.endedBy()
	case !c.deadline.IsZero() && !time.Now().Before(c.deadline):
		return timedOut.becausef("The server did not answer within %v; retry, or ask for less.", config.Duration(c.timeout()))
	case errors.Is(err, hold.ErrTooLarge):
		return badReply.becausef("The server's reply is larger than the %v that the gateway reads; ask for less.", config.Size(maxReply))
	case errors.Is(err, hold.ErrNoRoom):
		return noRoom.because("The gateway had no room for the server's reply, though the call may have run; ask for less.").wait(2)
	case errors.Is(err, errUnusable):
		return badReply.because("The server's reply could not be read; tell its operator.").after(err)
	case downAsToolError(&c.g.cfg) && slices.ContainsFunc(c.requests(), concernsTools):
		return toolsDown.because("The service is temporarily unreachable. Try again in a moment.").after(err)
	case otherwise == unreachable:
		return unreachable.because("The server behind this gateway is temporarily unreachable; retry in a few seconds.").wait(upstreamWait).after(err)
	}
	return badReply.because("The server broke off its reply; the call may or may not have run.").wait(upstreamWait).after(err)
}

func concernsTools(m *message.Message) bool {
	return m.Method == message.CallTool || m.Method == message.ListTools
}
