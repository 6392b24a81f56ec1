// Package fixed is an upstream that costs next to nothing: it knows one call
// by its bytes, and answers with bytes written ahead of time.
package fixed

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// Server answers Call with Reply. Besides, it speaks just enough MCP for a
// gateway to fetch its catalogue, and holds each GET open as an idle stream.
type Server struct {
	Call  []byte
	Reply Reply
	// Tools is the result of tools/list.
	Tools string

	calls, streams atomic.Int64
}

// Calls returns how often Call has arrived, byte for byte.
func (s *Server) Calls() int { return int(s.calls.Load()) }

// Streams returns how many idle streams are open.
func (s *Server) Streams() int { return int(s.streams.Load()) }

// Serve answers the requests on conn until it breaks, and closes it.
func (s *Server) Serve(conn net.Conn) {
	defer conn.Close()
	in, out := bufio.NewReader(conn), bufio.NewWriter(conn)
	var body bytes.Buffer
	for {
		request, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		body.Reset()
		if _, err := body.ReadFrom(request.Body); err != nil {
			return
		}
		switch {
		case request.Method == http.MethodGet:
			s.idle(conn)
			return
		case bytes.Equal(body.Bytes(), s.Call):
			s.calls.Add(1)
			send(out, s.Reply)
		default:
			send(out, s.answer(body.Bytes()))
		}
	}
}

// send leaves a broken connection for the next read to find.
func send(out *bufio.Writer, reply Reply) {
	_, _ = out.Write(reply.head)
	if reply.pause > 0 {
		_ = out.Flush()
		time.Sleep(reply.pause)
	}
	_, _ = out.Write(reply.body)
	_ = out.Flush()
}

// idle sends one event, so that a proxy sets up all that it needs to relay
// one, and then waits for the proxy to leave.
func (s *Server) idle(conn net.Conn) {
	s.streams.Add(1)
	defer s.streams.Add(-1)
	_, _ = conn.Write(append([]byte(streamHead), event(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"open"}}`)...))
	_, _ = io.Copy(io.Discard, conn)
}

func (s *Server) answer(body []byte) Reply {
	var request struct {
		ID     json.RawMessage
		Method string
	}
	if json.Unmarshal(body, &request) != nil || request.ID == nil {
		return Reply{head: []byte("HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")}
	}
	outcome := `"error":{"code":-32601,"message":"Method not found"}`
	switch request.Method {
	case "initialize":
		outcome = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"fixed","version":"1"}}`
	case "tools/list":
		outcome = `"result":` + s.Tools
	}
	return JSON(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, request.ID, outcome))
}
