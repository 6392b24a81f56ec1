package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/mcpgate/mcpgate/gateway/hold"
	"github.com/mcpgate/mcpgate/gateway/message"
	"github.com/mcpgate/mcpgate/gateway/sse"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

// endGrace is how long the end of a stream is awaited once it has given all
// its answers, so that its connection can be used again.
const endGrace = 20 * time.Millisecond

// unwrapEvents answers a client that takes only JSON with the answers in an event stream.
func (c *call) unwrapEvents(reply *upstream.Response, source io.Reader) *refusal {
	if c.isIdleStream() {
		return notAcceptable.because("A subscription is a stream; send Accept: " + acceptBoth + ".")
	}
	reader := sse.Reader{Source: source, Buffer: c.newBuffer(), Limit: maxReply}
	defer reader.Buffer.Release()
	c.watch(reply)

	var answers [][]byte
	size := 0
	for unanswered := c.requests(); len(unanswered) > 0; {
		replies, err := c.nextReplies(&reader)
		for _, r := range replies {
			switch r.Kind {
			case message.Request:
				return notAcceptable.because("The server has a question for the client, which needs a stream; send Accept: " + acceptBoth + ".")
			case message.Notification:
				c.g.hear(r.Method)
			case message.Response:
				answers, size = append(answers, bytes.Clone(r.Raw)), size+len(r.Raw)
			}
		}
		if size > maxReply {
			err = hold.ErrTooLarge
		}
		if err != nil {
			return c.refuseFailure(err, badReply)
		}
		unanswered = withoutAnswered(unanswered, replies)
		if !c.body.Batch && len(answers) > 0 {
			answers, unanswered = answers[:1], nil
		}
	}

	defer time.AfterFunc(endGrace, reply.Abort).Stop()
	_, _ = io.Copy(io.Discard, reply)
	reply.Header["Content-Type"] = jsonContent
	if len(answers) == 0 {
		reply.Status = http.StatusAccepted
		c.relayWhole(reply, nil)
		return nil
	}
	c.relayWhole(reply, message.Join(answers, c.body.Batch))
	return nil
}

// nextReplies returns the messages of the next event, held to the rules.
func (c *call) nextReplies(reader *sse.Reader) ([]message.Reply, error) {
	piece, err := reader.Next()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	data := piece.Read().Data
	if err != nil || !message.LooksLikeJSON(data) {
		return nil, err
	}
	if data, err = c.applyRules(data); err != nil {
		return nil, err
	}
	replies, _, err := message.ReadReplies(data)
	return replies, unusable(err)
}
