package main

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/integration/bench/fixed"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// traffic is what the clients send and the upstream answers. Its zero value is
// the usual case: the small call from 10,000 callers on 64 connections, and a
// small JSON reply, all over plain HTTP/1.1.
type traffic struct {
	// exchange is a function, so that only a scenario that runs builds its megabytes.
	exchange func() exchange
	// stream sends the reply as an event stream, whose event follows its head by pause.
	stream bool
	pause  time.Duration

	callers, connections int
	clients              protocol
	upstreamTLS          bool
}

type protocol int

const (
	plainHTTP protocol = iota
	overTLS
	overHTTP2
)

func (tr traffic) withDefaults() traffic {
	if tr.exchange == nil {
		tr.exchange = smallCall
	}
	tr.callers = cmp.Or(tr.callers, 10_000)
	tr.connections = cmp.Or(tr.connections, 64)
	return tr
}

// frame returns message as the upstream sends it.
func (tr traffic) frame(message string) fixed.Reply {
	if tr.stream {
		return fixed.Stream(message).After(tr.pause)
	}
	return fixed.JSON(message)
}

// exchange is one request and its answer.
type exchange struct {
	header          http.Header
	request, answer string
	// tools is the result of tools/list.
	tools string
}

// lastWords end every answer, so a reply that holds them is the upstream's own, and whole.
const lastWords = "That is all."

// smallCall is the usual request, of 153 bytes.
func smallCall() exchange {
	return exchange{
		header: http.Header{
			"Content-Type":         {"application/json"},
			"Accept":               {"application/json, text/event-stream"},
			"User-Agent":           {"mcpgate-bench"},
			"Mcp-Protocol-Version": {"2025-11-25"},
		},
		request: testbed.Call("search", smallArguments),
		answer:  textResult("Keep the counts in one shared store. "),
		tools:   toolList(1),
	}
}

const smallArguments = `"query":"how can two gateways share the same limiter?","limit":10`

func modernCall() exchange {
	e := smallCall()
	e.header.Set("Mcp-Protocol-Version", testbed.Modern)
	e.header.Set("Mcp-Method", "tools/call")
	e.header.Set("Mcp-Name", "search")
	e.request = testbed.Request("tools/call", `"name":"search"`, `"arguments":{`+smallArguments+`}`, testbed.Envelope)
	return e
}

func batchOf(messages int) func() exchange {
	return func() exchange {
		e := smallCall()
		e.header.Set("Mcp-Protocol-Version", "2025-03-26")
		e.request = testbed.Batch(slices.Repeat([]string{e.request}, messages)...)
		e.answer = testbed.Batch(slices.Repeat([]string{e.answer}, messages)...)
		return e
	}
}

// textCall carries one long string.
func textCall(size int) func() exchange {
	return func() exchange {
		e := smallCall()
		e.request = testbed.Call("search", `"query":"`+fill(prose, size)+`"`)
		return e
	}
}

// rowsCall carries many small objects, which cost a JSON reader the most.
func rowsCall(size int) func() exchange {
	return func() exchange {
		e := smallCall()
		e.request = testbed.Call("search", `"rows":[`+fill(`{"id":1207,"name":"a row","tags":["new","red"],"score":0.75},`, size)+`{}]`)
		return e
	}
}

func resultOf(size int) func() exchange {
	return func() exchange {
		e := smallCall()
		e.answer = textResult(fill(prose, size))
		return e
	}
}

func listOf(tools int) func() exchange {
	return func() exchange {
		e := smallCall()
		e.request, e.tools = testbed.Request("tools/list"), toolList(tools)
		e.answer = result(e.tools)
		return e
	}
}

// prose is the inside of a JSON string, with a few escapes and wide characters
// as real text has.
const prose = `A limit that holds on one instance says little about a fleet of them. The naïve answer is to divide the count, ` +
	`but callers do not spread evenly, and so \"600 a minute\" comes to mean anything at all.\n`

// fill repeats text as often as fits in size bytes.
func fill(text string, size int) string { return strings.Repeat(text, size/len(text)) }

func result(value string) string { return `{"jsonrpc":"2.0","id":7,"result":` + value + `}` }

func textResult(text string) string {
	return result(`{"content":[{"type":"text","text":"` + text + lastWords + `"}]}`)
}

// toolList ends with the tool "search". Of those before it, one in ten is named admin_*.
func toolList(tools int) string {
	const tool = `{"name":%q,"inputSchema":{"type":"object","properties":{` +
		`"query":{"type":"string","minLength":1,"maxLength":500,"description":"What to look for"},` +
		`"limit":{"type":"integer","minimum":1,"maximum":50},"mode":{"enum":["lexical","semantic"]}},` +
		`"required":["query"],"additionalProperties":false},"description":"Finds the pages that best match a query. %s"}`
	var list []string
	for i := range tools - 1 {
		name := fmt.Sprint("find_", i)
		if i%10 == 0 {
			name = fmt.Sprint("admin_", i)
		}
		list = append(list, fmt.Sprintf(tool, name, "The best come first."))
	}
	return `{"tools":[` + strings.Join(append(list, fmt.Sprintf(tool, "search", lastWords)), ",") + `]}`
}
