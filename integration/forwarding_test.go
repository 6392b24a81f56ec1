package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestRepliesComeBackUnchanged(t *testing.T) {
	eachForwarder(t, func(t *testing.T, start starter) {
		replies := map[string]struct {
			status            int
			contentType, body string
		}{
			"structured": {200, "application/json", `{"jsonrpc":"2.0","id":7,"result":{"content":[],"structuredContent":{"n":1}}}`},
			"long":       {200, "text/event-stream", "id: 1\r\nretry: 5\r\n" + testbed.Event(`{"result":{"x":"`+strings.Repeat("x", 3<<20)+`"},"id":7}`)},
			"huge":       {200, "application/json", `{"result":"` + strings.Repeat("x", 40<<20) + `"}`},
			"failure":    {500, "text/html", "<h1>oops</h1>"},
			"legacy":     {400, "text/plain", "Bad Request: no session"},
		}
		g, _ := start(t, func(x *testbed.Exchange) {
			reply := replies[x.Request.URL.RawQuery]
			x.Header().Set("Content-Type", reply.contentType)
			x.WriteHeader(http.StatusEarlyHints)
			x.WriteHeader(reply.status)
			_, _ = io.WriteString(x, reply.body)
		})
		for name, want := range replies {
			r := g.Do(t, http.MethodPost, "/mcp?"+name, echo)
			equal(t, name, fmt.Sprint(r.Status, r.Header.Get("Content-Type"), r.Body), fmt.Sprint(want.status, want.contentType, want.body))
		}
	})
}

func TestTLSAndUnixUpstreams(t *testing.T) {
	t.Parallel()
	secure := testbed.NewUpstream(t, testbed.AsEvents)
	secure.StartTLS()
	certificate, _ := writeCertificate(t)
	g := testbed.StartSite(t, testbed.Directive(secure.URL+"/api?tenant=1"), "SSL_CERT_FILE="+certificate)
	for range 3 {
		served(t, g.Do(t, http.MethodPost, "/mcp?x=2", echo))
	}
	calls := secure.Calls()
	equal(t, "the URL", calls[0].Request.RequestURI, "/api?tenant=1&x=2")
	equal(t, "the connection", calls[2].Request.RemoteAddr, calls[0].Request.RemoteAddr)
	refused(t, testbed.StartGateway(t, secure.URL).Post(t, echo), 502, -31502) // its certificate is not trusted

	dir, _ := os.MkdirTemp("", "mcp") // short, as a socket's path must be
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	local, socket := testbed.NewUpstream(t, testbed.AsJSON), filepath.Join(dir, "s")
	var err error
	if local.Listener, err = net.Listen("unix", socket); err != nil {
		t.Fatal(err)
	}
	local.Start()
	served(t, testbed.StartGateway(t, "unix/"+socket).Post(t, echo))
	served(t, testbed.StartGateway(t, "", "reverse_proxy unix/"+socket).Post(t, echo))
	equal(t, "Host", local.Calls()[0].Request.Host+local.Calls()[1].Request.Host, "localhostlocalhost")
}

func TestIdleConnectionsAreNeverUsedOnceClosed(t *testing.T) {
	t.Parallel()
	up, opened := testbed.NewUpstream(t, testbed.AsJSON), make(chan *net.TCPConn, 30)
	up.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened <- conn.(*net.TCPConn)
		}
	}
	up.Start()
	g := testbed.StartGateway(t, up.Address)
	for range 20 {
		served(t, g.Post(t, echo))
		// Close alone sends nothing while a process that another test is starting holds a copy of the socket.
		_ = (<-opened).CloseWrite()
		time.Sleep(20 * time.Millisecond)
	}
	served(t, g.Post(t, echo))
	time.Sleep(3500 * time.Millisecond) // Node would close it at five seconds
	served(t, g.Post(t, echo))
	if calls := up.Calls(); len(calls) != 22 || calls[20].Request.RemoteAddr == calls[21].Request.RemoteAddr {
		t.Errorf("%d calls arrived, or an old connection was used", len(calls))
	}
}

func TestADeliveredPostIsNeverSentTwice(t *testing.T) {
	eachForwarder(t, func(t *testing.T, start starter) {
		g, up := start(t, func(x *testbed.Exchange) {
			if strings.Contains(x.Body, "search") {
				x.Break()
			}
			testbed.AsJSON(x)
		})
		served(t, g.Post(t, echo))
		r := g.Post(t, search, "Idempotency-Key: 1")
		refused(t, r, 502, -31502)
		retryAfter(t, r)
		lacks(t, r.Body, up.Address)
		equal(t, "deliveries", len(up.Seen("search")), 1)
	})
}

func TestUnusualReplies(t *testing.T) {
	t.Parallel()
	const result = `{"jsonrpc":"2.0","id":7,"result":{}}`
	replies := map[string]string{
		"nonsense":  "SSH-2.0-OpenSSH\r\n\r\n",
		"upgrade":   "HTTP/1.1 101 Switching Protocols\r\n\r\n",
		"headers":   "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 1<<20) + "\r\n\r\n",
		"short":     "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 100\r\n\r\n" + result[:20],
		"unchunked": "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n5\r\n{\"id\"\r\n",
		"old":       "HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n" + result,
	}
	g, _ := start(t, func(x *testbed.Exchange) { x.Raw(replies[x.Request.URL.RawQuery]) })
	for name := range replies {
		if r := g.Do(t, http.MethodPost, "/mcp?"+name, echo); name == "old" {
			served(t, r)
		} else {
			refused(t, r, 502, -31502)
		}
	}
}

func TestAReplyThatComesBeforeTheBodyIsRead(t *testing.T) {
	t.Parallel()
	up := testbed.NewUpstream(t, nil)
	up.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "too much", http.StatusRequestEntityTooLarge)
	})
	up.Start()
	g := testbed.StartGateway(t, up.Address, "max_body 32MiB")
	for range 3 {
		r := g.Post(t, echo+strings.Repeat(" ", 20<<20))
		equal(t, "the reply", fmt.Sprint(r.Status, r.Body), "413too much\n")
	}
}

func TestRedirects(t *testing.T) {
	eachForwarder(t, func(t *testing.T, start starter) {
		g, up := start(t, func(x *testbed.Exchange) {
			if to := x.Request.URL.Query().Get("to"); to != "" {
				http.Redirect(x, x.Request, strings.Replace(to, "own", x.Request.Host, 1), http.StatusTemporaryRedirect)
			} else if x.Request.URL.Path == "/mcp" {
				http.Redirect(x, x.Request, "http://"+x.Request.Host+"/mcp/", http.StatusTemporaryRedirect)
			} else {
				testbed.AsJSON(x)
			}
		})
		served(t, g.Post(t, echo))
		served(t, g.Post(t, echo))
		equal(t, "requests, the redirect being remembered", len(up.Calls()), 3)
		for _, to := range []string{"http://own/elsewhere", "http://backend:8000/x", "http://10.0.0.5/x"} {
			r := g.Do(t, http.MethodPost, "/mcp?to="+to, echo)
			refused(t, r, 502, -31502)
			lacks(t, fmt.Sprint(r), up.Address, "backend", "10.0.0.5")
		}
		equal(t, "a public redirect", g.Do(t, http.MethodPost, "/mcp?to=https://login.example.com/", echo).Header.Get("Location"), "https://login.example.com/")
	})
}

func TestAClientThatLeavesCancelsTheCall(t *testing.T) {
	eachForwarder(t, func(t *testing.T, start starter) {
		var cancelled atomic.Int32
		g, up := start(t, func(x *testbed.Exchange) {
			if x.Request.URL.RawQuery == "stream" {
				x.Stream("")
			}
			x.Stall()
			cancelled.Add(1)
		})
		_ = g.Open(t, http.MethodPost, "/mcp?stream", strings.NewReader(echo), "Mcp-Session-Id: private-session").Body.Close()
		conn, err := net.Dial("tcp", g.Address)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(conn, "%sContent-Length: %d\r\n\r\n%s", rawPost, len(echo), echo)
		testbed.Eventually(t, 5*time.Second, "the call arrives", func() bool { return len(up.Calls()) == 2 })
		_ = conn.Close()
		testbed.Eventually(t, 5*time.Second, "both are cancelled", func() bool { return cancelled.Load() == 2 })
		logged(t, g, `"outcome":"cancelled"`, 2)
		lacks(t, g.Log(), "private-session")
	})
}

func TestNothingIsHeldBack(t *testing.T) {
	t.Parallel()
	next := make(chan string)
	up := testbed.StartUpstream(t, func(x *testbed.Exchange) {
		x.Header().Set("Content-Type", x.Request.URL.Query().Get("type"))
		for piece := x.Request.URL.Query().Get("first"); piece != "end"; piece = <-next {
			_, _ = io.WriteString(x, piece)
			_ = http.NewResponseController(x.ResponseWriter).Flush()
		}
	})
	for contentType, encode := range map[string]string{"text/event-stream": "encode gzip\n", "application/x-ndjson": ""} {
		g := testbed.StartSite(t, encode+testbed.Directive(up.Address))
		first := "" // a stream's head does not wait for its first event
		if encode == "" {
			first = "1"
		}
		response := g.Open(t, http.MethodPost, "/mcp?type="+contentType+"&first="+first, strings.NewReader(echo), "Accept-Encoding: gzip")
		lines := bufio.NewReader(response.Body)
		_, _ = lines.Discard(len(first))
		for _, piece := range []string{"data: 1\n\n", ": alive\n"} {
			next <- piece
			got := make([]byte, len(piece))
			_, _ = io.ReadFull(lines, got)
			equal(t, "the piece", string(got), piece)
		}
		if next <- "end"; encode != "" {
			equal(t, "headers", response.Header.Get("Cache-Control")+" "+response.Header.Get("X-Accel-Buffering"), "no-store, no-transform no")
		}
	}
}

func TestHeartbeatsFallBetweenEvents(t *testing.T) {
	t.Parallel()
	g, _ := start(t, func(x *testbed.Exchange) {
		event := testbed.Event(progress)
		x.Stream(event[:30])
		time.Sleep(17 * time.Second)
		x.Stream(event[30:], testbed.Event(`{"jsonrpc":"2.0","id":7,"result":{}}`))
	})
	idle, call := listen(t, g), g.Open(t, http.MethodPost, "/mcp", strings.NewReader(echo))
	for _, stream := range []*http.Response{idle, call} {
		contains(t, testbed.ReadReply(t, stream).Body, ": keepalive\n\n"+testbed.Event(progress))
	}
}

func TestABrokenStreamGivesAnErrorUnlessItCanBeResumed(t *testing.T) {
	eachForwarder(t, func(t *testing.T, start starter) {
		result := testbed.Event(`{"jsonrpc":"2.0","id":1,"result":{}}`)
		streams := map[string]string{
			"silent":    "",
			"progress":  testbed.Event(progress),
			"midway":    testbed.Event(progress) + result[:40],
			"long":      `data: {"result":"` + strings.Repeat("x", 200_000),
			"pings":     "event: ping\ndata: alive\n\ndata: {}\n\n",
			"half":      result,
			"longhalf":  testbed.Event(`{"jsonrpc":"2.0","id":1,"result":{"x":"` + strings.Repeat("x", 200_000) + `"}}`),
			"resumable": "id: 1\ndata:\n\n",
		}
		g, _ := start(t, func(x *testbed.Exchange) {
			query := x.Request.URL.Query()
			if x.Stream(streams[query.Get("stream")]); query.Has("break") {
				x.Break()
			}
		})
		for _, ending := range []string{"", "&break"} {
			post := func(stream, body string) testbed.Reply {
				return g.Do(t, http.MethodPost, "/mcp?stream="+stream+ending, body)
			}
			for _, stream := range []string{"silent", "progress", "midway", "long", "pings"} {
				refused(t, post(stream, echo), 200, -31502)
			}
			for _, stream := range []string{"half", "longhalf"} {
				answers := post(stream, testbed.Batch(echo, echo)).Messages()
				equal(t, "a batch's answers", fmt.Sprintf("%d %s %d", len(answers), answers[1].ID, answers[1].Error.Code), "2 2 -31502")
			}
			equal(t, "a resumable stream", post("resumable", echo).Body, streams["resumable"])
		}
	})
}

func TestReloadCutsNothingAndShutdownEndsOnlyIdleStreams(t *testing.T) {
	eachForwarder(t, func(t *testing.T, start starter) {
		finish := make(chan struct{})
		g, up := start(t, func(x *testbed.Exchange) {
			if x.Request.URL.RawQuery == "" {
				x.Stream("")
			}
			if strings.Contains(x.Body, "echo") {
				<-finish
				x.Stream(testbed.Event(x.Answer()))
			} else {
				x.Stall()
			}
		})
		call, before := g.Open(t, http.MethodPost, "/mcp", strings.NewReader(echo)), listen(t, g)
		g.Reload(t)
		subscription := g.Open(t, http.MethodPost, "/mcp", strings.NewReader(testbed.Request("subscriptions/listen")))
		go func() { _, _ = http.Get(g.URL + "?headless") }()
		testbed.Eventually(t, 5*time.Second, "all four are open", func() bool { return len(up.Seen("")) == 4 })

		g.Terminate()
		ends(t, before)
		ends(t, subscription)
		equal(t, "exited under a call", g.Exited(200*time.Millisecond), false)
		close(finish)
		served(t, testbed.ReadReply(t, call))
		equal(t, "exited", g.Exited(3*time.Second), true)
	})
}

func TestAnAnswerThatLacksItsBlankLineIsFinished(t *testing.T) {
	t.Parallel()
	g, _ := start(t, func(x *testbed.Exchange) { x.Stream("data: " + x.Answer() + "\n") })
	for _, size := range []int{1, 200_000} {
		r := g.Post(t, say("x", size))
		served(t, r)
		equal(t, "messages, and the ending", fmt.Sprint(len(r.Messages()), strings.HasSuffix(r.Body, "\n\n")), "1 true")
	}
}

func TestAnEventDoesNotWaitForTheChunkAfterIt(t *testing.T) {
	t.Parallel()
	event := testbed.Event(progress)
	g, _ := start(t, func(x *testbed.Exchange) {
		conn, _, _ := http.NewResponseController(x.ResponseWriter).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n%x;a=%0300d\r\n%s\r\n50\r\ndata:", len(event), 0, event)
		_, _ = io.Copy(io.Discard, conn)
	})
	for _, stream := range []*http.Response{listen(t, g), g.Open(t, http.MethodPost, "/mcp", strings.NewReader(echo))} {
		got := make([]byte, len(event))
		_, _ = io.ReadFull(stream.Body, got)
		equal(t, "the event", string(got), event)
	}
}

func TestTheUpstreamsOwnAddressBecomesOurs(t *testing.T) {
	eachForwarder(t, func(t *testing.T, start starter) {
		g, _ := start(t, func(x *testbed.Exchange) {
			x.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+x.Request.Host+`/.well-known/m", realm="https://other.example"`)
			x.Header().Set("Location", "http://localhost:"+testbed.Port(x.Request.Host)+"/100%")
			x.WriteHeader(http.StatusUnauthorized)
		})
		r := g.Post(t, echo)
		equal(t, "the challenge", r.Header.Get("WWW-Authenticate"), `Bearer resource_metadata="http://`+g.Address+`/.well-known/m", realm="https://other.example"`)
		equal(t, "Location", r.Header.Get("Location"), "http://"+g.Address+"/100%")
	})
}

func TestASlowGETWithABodyDoesNotSpoilItsConnection(t *testing.T) {
	t.Parallel()
	g, _ := start(t, func(x *testbed.Exchange) {
		if x.Request.Method != http.MethodGet {
			testbed.AsJSON(x)
			return
		}
		x.Stream("")
		time.Sleep(400 * time.Millisecond)
	})
	for range 8 {
		g.Do(t, http.MethodGet, "/mcp", "unwanted")
		served(t, g.Post(t, echo))
	}
}
