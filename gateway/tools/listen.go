package tools

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// slowestRelisten is the longest pause between two attempts to listen. Many
// stateless servers declare listChanged and have no stream to send it on.
const slowestRelisten = 5 * time.Minute

// listen keeps a stream open, so that a change is heard with no client
// connected. It has a session of its own, since the SDK gives up a whole
// session over its stream, and fetching must not depend on one.
func (c *catalogue) listen() {
	for pause := firstRetry; ; pause = min(2*pause, slowestRelisten) {
		began := time.Now()
		c.listenOnce()
		if time.Since(began) > pause {
			pause = firstRetry
		}
		if !sleep(c.ctx, pause) {
			return
		}
	}
}

// listenOnce returns when the stream ends. Its faults go unreported: they only
// leave a change to be found by the next refresh.
func (c *catalogue) listenOnce() {
	// A change from before the stream opened was announced to nobody.
	link := newLink(c.ctx, c.transport, c.changed)
	defer link.cut()
	session, err := link.connect(newClient(mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {
			c.changed()
			c.onChange()
		},
		PromptListChangedHandler:   func(context.Context, *mcp.PromptListChangedRequest) { c.onChange() },
		ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) { c.onChange() },
	}), "")
	if err != nil {
		return
	}
	defer session.Close()
	if announcesChanges(session) {
		<-link.ctx.Done()
	}
}

func announcesChanges(session *mcp.ClientSession) bool {
	offered := session.InitializeResult().Capabilities
	return offered != nil && offered.Tools != nil && offered.Tools.ListChanged
}
