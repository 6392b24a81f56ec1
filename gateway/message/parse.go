package message

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxDepth is the deepest nesting that a body may have.
	MaxDepth = 1000
	// maxOthers bounds the unknown keys of one message, its params and their _meta.
	maxOthers = 1000
)

// halfSurrogates lets through what JavaScript writes for a cut emoji. Parsers
// read it differently, so it is refused in any text that decides policy.
var halfSurrogates = jsontext.AllowInvalidUTF8(true)

const (
	metaRevision     = "io.modelcontextprotocol/protocolVersion"
	metaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	metaClient       = "io.modelcontextprotocol/clientInfo"
)

// The names that decide policy. A parser that ignores case would take a
// variant for the name itself, so variants are refused.
var (
	envelopeNames = []string{"jsonrpc", "id", "method", "params", "result", "error"}
	paramsNames   = []string{"name", "arguments", "uri", "taskId", "cursor", "_meta", "clientInfo"}
	metaNames     = []string{metaRevision, metaCapabilities, metaClient}
)

// Parse reads a POST body, and refuses one that is not JSON-RPC or that two
// parsers could read differently. It appends the messages to room. A maxBatch
// below 1 refuses every batch.
func Parse(data []byte, maxBatch int, room []Message) (Body, *Fault) {
	if tooDeep(data) {
		return Body{}, faultf(CodeInvalidRequest, "The body nests deeper than %d levels; send flatter JSON.", MaxDepth)
	}
	if !utf8.Valid(data) {
		return Body{}, faultf(CodeNotJSON, "The body is not valid UTF-8; encode it as UTF-8.")
	}
	p := parser{scanner: newScanner(data, halfSurrogates)}
	defer p.free()

	body := Body{Messages: room, Batch: p.enter('[')}
	if !body.Batch {
		body.Messages = append(body.Messages, p.message())
	}
	for body.Batch && p.more() {
		if len(body.Messages) >= maxBatch {
			return Body{}, batchTooLong(maxBatch)
		}
		body.Messages = append(body.Messages, p.message())
	}

	switch {
	case errors.Is(p.err, errTooManyKeys):
		return Body{}, faultf(CodeInvalidRequest, "A message has more than %d unknown keys outside its arguments; send fewer.", maxOthers)
	case p.err != nil:
		return Body{}, explain(p.err, data)
	case len(bytes.TrimLeft(data[p.offset():], " \t\r\n")) > 0:
		return Body{}, faultf(CodeNotJSON, "The body goes on after its JSON value, at byte %d; send one message or one array.", p.offset())
	case p.fault != nil:
		return Body{}, p.fault
	case len(body.Messages) == 0:
		return Body{}, faultf(CodeInvalidRequest, "The batch is empty; send at least one message.")
	}
	return body, nil
}

// parser reads on past its first fault, so that a body that is not JSON at all
// is reported as that.
type parser struct {
	*scanner
	fault  *Fault
	others int
}

var errTooManyKeys = errors.New("too many keys")

// text returns a string that decides policy.
func (p *parser) text(value []byte) string {
	text := string(unquote(value))
	if strings.ContainsRune(text, utf8.RuneError) && !jsontext.Value(value).IsValid() {
		p.refuse("The name %q holds half of a surrogate pair, so parsers disagree on it; send whole characters.", Clip(text))
	}
	return text
}

func (p *parser) refuse(format string, args ...any) {
	if p.fault == nil {
		p.fault = faultf(CodeInvalidRequest, format, args...)
	}
}

// targets are the members of params that Mcp-Name may mirror.
type targets struct{ name, uri, taskID []byte }

func (p *parser) message() (m Message) {
	if !p.enter('{') {
		p.value()
		p.refuse("A JSON-RPC message is an object; send one with jsonrpc, method and id.")
		return m
	}
	start := p.offset() - 1
	p.others = 0
	var version, id, method []byte
	var outcomes int
	var named targets
	var others foldedNames
	for p.more() {
		switch name := p.name(); string(name) {
		case "jsonrpc":
			version = p.value()
		case "id":
			id = p.value()
		case "method":
			method = p.value()
		case "params":
			named = p.params(&m)
		case "result", "error":
			outcomes++
			p.value()
		default:
			p.other(name, envelopeNames, &others)
		}
	}
	m.Raw, m.ID, m.Method = p.data[start:p.offset()], bytes.Clone(id), p.text(method)
	if target, _ := named.of(m.Method); kindOf(target) == '"' {
		m.Target, m.HasTarget = p.text(target), true
	}

	switch {
	case string(unquote(version)) != "2.0":
		p.refuse(`The message is not JSON-RPC 2.0; add "jsonrpc":"2.0".`)
	case method == nil && outcomes == 1 && (validID(id) || id == nil || kindOf(id) == 'n'):
		m.Kind = Response
	case m.Method == "" || outcomes > 0:
		p.refuse("A JSON-RPC message has exactly one of method (a string), result and error; send one.")
	case id == nil:
		m.Kind = Notification
	case validID(id):
		m.Kind = Request
	default:
		p.refuse("A request's id is a string or an integer; send one, or leave it out of a notification.")
	}
	return m
}

func (p *parser) params(m *Message) (named targets) {
	if !p.enter('{') {
		if kind := kindOf(p.value()); kind != '[' && kind != 'n' {
			p.refuse("The params of a message are an object; send one, or leave them out.")
		} else {
			m.HasParams = kind == '['
		}
		return named
	}
	var others foldedNames
	for p.more() {
		name := p.name()
		m.HasParams = m.HasParams || string(name) != "cursor" && string(name) != "_meta"
		switch string(name) {
		case "name":
			named.name = p.value()
		case "uri":
			named.uri = p.value()
		case "taskId":
			named.taskID = p.value()
		case "arguments":
			m.Arguments = p.value()
		case "cursor":
			m.Cursor = string(p.value())
		case "clientInfo":
			m.Client = p.clientName()
		case "_meta":
			p.meta(m)
		default:
			p.other(name, paramsNames, &others)
		}
	}
	return named
}

func (p *parser) meta(m *Message) {
	if !p.enter('{') {
		p.value()
		return
	}
	for p.more() {
		switch name := p.name(); string(name) {
		case metaRevision:
			m.revision = string(unquote(p.value()))
		case metaCapabilities:
			m.hasCapabilities = kindOf(p.value()) == '{'
		case metaClient:
			m.Client = p.clientName()
		default:
			p.other(name, metaNames, nil)
		}
	}
}

func (p *parser) clientName() (client string) {
	if !p.enter('{') {
		p.value()
		return ""
	}
	for p.more() {
		if name, value := p.name(), p.value(); string(name) == "name" {
			client = Clip(string(unquote(value)))
		}
	}
	return client
}

// foldedNames are the names that one object has had so far, without case.
type foldedNames map[string]struct{}

// other passes over a member that decides nothing, unless only its case tells
// it from one of the known names or, if seen is given, from an earlier one.
func (p *parser) other(name []byte, known []string, seen *foldedNames) {
	p.value()
	if p.others++; p.others > maxOthers {
		p.err = errTooManyKeys
	}
	text := string(name)
	for _, k := range known {
		if strings.EqualFold(text, k) {
			p.refuse("The key %q differs from %q only in case, so parsers disagree on it; write %[2]q, once.", text, k)
		}
	}
	if seen == nil {
		return
	}
	if *seen == nil {
		*seen = foldedNames{}
	}
	folded := strings.ToLower(strings.ToUpper(text))
	if _, again := (*seen)[folded]; again {
		p.refuse("The key %q differs from another only in case, so parsers disagree on it; send one of them.", Clip(text))
	}
	(*seen)[folded] = struct{}{}
}

// of returns the member that a method acts on, and whether it has such a member at all.
func (t targets) of(method string) (target []byte, acts bool) {
	switch method {
	case CallTool, "prompts/get":
		return t.name, true
	case "resources/read":
		return t.uri, true
	case "tasks/get", "tasks/update", "tasks/cancel":
		return t.taskID, true
	}
	return nil, false
}

// IsOtherJSON reports whether data is one strict JSON object that no server
// could take for a call, since it has neither jsonrpc nor params.
func IsOtherJSON(data []byte) bool {
	s := newScanner(data)
	defer s.free()
	entered := s.enter('{')
	for entered && s.more() {
		if name, _ := s.name(), s.value(); bytes.EqualFold(name, []byte("jsonrpc")) || bytes.EqualFold(name, []byte("params")) {
			return false
		}
	}
	return entered && s.err == nil && s.offset() == len(data)
}

func validID(id []byte) bool {
	if kind := kindOf(id); kind != '0' || !bytes.ContainsAny(id, ".eE") {
		return kind == '"' || kind == '0'
	}
	n, err := strconv.ParseFloat(string(id), 64)
	return err == nil && n == math.Trunc(n)
}
