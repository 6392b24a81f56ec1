package fixed

import (
	"fmt"
	"slices"
	"time"
)

// Reply is a whole HTTP/1.1 reply, written ahead of time.
type Reply struct {
	head, body []byte
	// pause is the time between head and body. Without it they leave in one write.
	pause time.Duration
}

const (
	streamHead = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-cache, no-transform\r\n" +
		"X-Accel-Buffering: no\r\nTransfer-Encoding: chunked\r\n\r\n"
	chunkSize = 64 << 10
	lastChunk = "0\r\n\r\n"
)

// JSON returns message as a JSON body of declared length.
func JSON(message string) Reply {
	head := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n", len(message))
	return Reply{head: head, body: []byte(message)}
}

// Stream returns message as the one event of a chunked event stream.
func Stream(message string) Reply {
	return Reply{head: []byte(streamHead), body: append(event(message), lastChunk...)}
}

// After returns the reply of a server that sends its head at once, and then
// works for pause.
func (r Reply) After(pause time.Duration) Reply {
	r.pause = pause
	return r
}

func event(message string) (chunks []byte) {
	for chunk := range slices.Chunk([]byte("event: message\ndata: "+message+"\n\n"), chunkSize) {
		chunks = fmt.Appendf(chunks, "%x\r\n%s\r\n", len(chunk), chunk)
	}
	return chunks
}
