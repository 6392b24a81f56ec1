package message

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

func request(params string) string {
	return `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{` + params + `}}`
}

func nested(levels int) string { // in all, with the message and its params
	return request(`"arguments":` + strings.Repeat("[", levels-2) + strings.Repeat("]", levels-2))
}

func manyKeys(n int) string {
	var members strings.Builder
	for i := range n {
		fmt.Fprintf(&members, `,"k%d":0`, i)
	}
	return members.String()
}

var admitted = []struct {
	body   string
	kind   Kind
	id     string
	target string
}{
	{request(`"name":"a"`), Request, "7", "a"},
	{" \r\n" + request(`"n\u0061me":"caf\u00e9","arguments":{"k":1,"K":2,"Name":3}`) + "\n", Request, "7", "café"},
	{`{"params":{"name":"a"},"method":"tools\/call","jsonrpc":"2.0","id":9007199254740993}`, Request, "9007199254740993", "a"},
	{`{"jsonrpc":"2.0","id":"\u0041","method":"resources/read","params":{"name":"n","uri":"u"},"x-new":1}`, Request, `"\u0041"`, "u"},
	{`{"jsonrpc":"2.0","id":1.0,"method":"ping","params":null}`, Request, "1.0", ""},
	{`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"a"}}`, Notification, "", "a"},
	{`{"jsonrpc":"2.0","id":"s1","result":{}}`, Response, `"s1"`, ""},
	{`{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":""}}`, Response, "null", ""},
	{request(`"name":"a","arguments":{"s":"` + strings.Repeat(`[{\"`, 2000) + `"}`), Request, "7", "a"},
	{request(`"name":"a","arguments":{"text":"cut \ud83d"}` + manyKeys(maxOthers)), Request, "7", "a"},
	{nested(MaxDepth), Request, "7", ""},
}

var refused = []struct {
	body string
	code int
	says string
}{
	{``, CodeNotJSON, "empty"},
	{`{"jsonrpc":`, CodeNotJSON, "ends in the middle"},
	{`{"hello":1,`, CodeNotJSON, "ends in the middle"},
	{"\uFEFF" + request(``), CodeNotJSON, "byte order mark"},
	{request("\"name\":\"\xff\""), CodeNotJSON, "UTF-8"},
	{request(`"name":"\ud800"`), CodeInvalidRequest, "surrogate"},
	{request(`"name":"a"` + manyKeys(maxOthers+1)), CodeInvalidRequest, "unknown keys"},
	{request(`"x":NaN`), CodeNotJSON, "not JSON at byte"},
	{request(``) + request(``), CodeNotJSON, "goes on after"},
	{request(`"name":"a","n\u0061me":"b"`), CodeInvalidRequest, `"name" is repeated`},
	{request(`"arguments":{"k":1,"k":2}`), CodeInvalidRequest, `"k" is repeated`},
	{request(`"name":"a","NAME":"b"`), CodeInvalidRequest, "only in case"},
	{request(`"Arguments":{}`), CodeInvalidRequest, "only in case"},
	{request(`"level":1,"Level":2`), CodeInvalidRequest, "only in case"},
	{request(`"_meta":{"io.modelcontextprotocol/PROTOCOLVERSION":"x"}`), CodeInvalidRequest, "only in case"},
	{`{"jsonrpc":"2.0","id":7,"method":"ping","params":{},"paramſ":{}}`, CodeInvalidRequest, "only in case"},
	{nested(MaxDepth + 1), CodeInvalidRequest, "nests deeper"},
	{`[]`, CodeInvalidRequest, "empty"},
	{`[[` + request(``) + `]]`, CodeInvalidRequest, "is an object"},
	{`[` + strings.Repeat(request(``)+",", 2) + request(``) + `]`, CodeInvalidRequest, "more than 2"},
	{`7`, CodeInvalidRequest, "is an object"},
	{`{"id":7,"method":"ping"}`, CodeInvalidRequest, "2.0"},
	{`{"jsonrpc":"2.0","id":7}`, CodeInvalidRequest, "exactly one"},
	{`{"jsonrpc":"2.0","id":7,"method":["ping"]}`, CodeInvalidRequest, "exactly one"},
	{`{"jsonrpc":"2.0","id":7,"method":"ping","result":{}}`, CodeInvalidRequest, "exactly one"},
	{`{"jsonrpc":"2.0","id":null,"method":"ping"}`, CodeInvalidRequest, "string or an integer"},
	{`{"jsonrpc":"2.0","id":1.5,"method":"ping"}`, CodeInvalidRequest, "string or an integer"},
	{`{"jsonrpc":"2.0","id":7,"method":"ping","params":"x"}`, CodeInvalidRequest, "params"},
}

func TestParse(t *testing.T) {
	for _, c := range admitted {
		body, fault := Parse([]byte(c.body), 2, nil)
		if fault != nil {
			t.Errorf("%.80s is refused: %v", c.body, fault)
		} else if m := body.Messages[0]; m.Kind != c.kind || string(m.ID) != c.id || m.Target != c.target || string(m.Raw) != strings.TrimSpace(c.body) {
			t.Errorf("%.80s reads as %+.80v", c.body, m)
		}
	}
	for _, c := range refused {
		if _, fault := Parse([]byte(c.body), 2, nil); fault == nil || fault.Code != c.code || !strings.Contains(fault.Text, c.says) {
			t.Errorf("%.80q gives %+v; want %d, %q", c.body, fault, c.code, c.says)
		}
	}
}

// FuzzEnvelope holds that whatever we admit, a parser that ignores case and
// the official SDK's both read as the same method and tool.
func FuzzEnvelope(f *testing.F) {
	for _, c := range admitted {
		f.Add([]byte(c.body))
	}
	for _, c := range refused {
		f.Add([]byte(c.body))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if id := FindID(data); id != nil && !json.Valid(Error(id, 1, "")) {
			t.Fatalf("the id %q spoils an error", id)
		}
		body, fault := Parse(data, 4, nil)
		if fault != nil {
			return
		}
		raws := []json.RawMessage{data}
		if body.Batch {
			if err := json.Unmarshal(data, &raws); err != nil || len(raws) != len(body.Messages) {
				t.Fatalf("encoding/json reads %d messages, %v", len(raws), err)
			}
		}
		for i, m := range body.Messages {
			var theirs struct {
				Method string
				Params json.RawMessage
			}
			if err := json.Unmarshal(raws[i], &theirs); err != nil || theirs.Method != m.Method {
				t.Fatalf("encoding/json reads the method %q, %v; we read %q", theirs.Method, err, m.Method)
			}
			checkTool(t, &m, theirs.Params)
			// What the SDK refuses it does not run, so only a different reading matters.
			if decoded, err := jsonrpc.DecodeMessage(raws[i]); err == nil {
				call, isCall := decoded.(*jsonrpc.Request)
				if isCall != (m.Kind != Response) || isCall && call.Method != m.Method {
					t.Fatalf("the SDK reads %+v; we read %+v", decoded, m)
				}
				if isCall {
					checkTool(t, &m, call.Params)
				}
			}
		}
	})
}

func checkTool(t *testing.T, m *Message, params []byte) {
	var theirs struct {
		Name      string
		Arguments json.RawMessage
	}
	if json.Unmarshal(params, &theirs) == nil && m.Method == CallTool && (theirs.Name != m.Tool() || string(theirs.Arguments) != string(m.Arguments)) {
		t.Fatalf("others read %q with %s; we read %q with %s", theirs.Name, theirs.Arguments, m.Tool(), m.Arguments)
	}
}

func TestFindID(t *testing.T) {
	for data, want := range map[string]string{
		`{"id":7,"method":"x","params":{"a":"cut`: "7",
		`{"params":{"id":1},"id":"a\"b"}`:         `"a\"b"`,
		`{"a":1,"a":2,"id":-0}`:                   "-0",
		`{"id":12`:                                "",
		`{"id":1,"id":2}`:                         "",
		`{"id":null}`:                             "",
		`{"id":{}}`:                               "",
		`[{"id":1}]`:                              "",
		"{\"id\":\"\xff\"}":                       "",
	} {
		if got := FindID([]byte(data)); string(got) != want {
			t.Errorf("FindID(%s) = %s; want %s", data, got, want)
		}
	}
}

func TestCheckModern(t *testing.T) {
	const envelope = `"_meta":{"` + metaRevision + `":"2026-07-28","` + metaCapabilities + `":{}}`
	call := request(`"name":"café",` + envelope)
	notification := `{"jsonrpc":"2.0","method":"notifications/x"}`
	for _, c := range []struct {
		why, body string
		change    http.Header
		code      int
	}{
		{"all agree", call, nil, 0},
		{"a raw name", call, http.Header{headerName: {"café"}}, CodeHeaderMismatch},
		{"no padding", call, http.Header{headerName: {"=?base64?Y2Fmw6k?="}}, CodeHeaderMismatch},
		{"an upper-case wrapper is literal", call, http.Header{headerName: {"=?BASE64?Y2Fmw6k=?="}}, CodeHeaderMismatch},
		{"no name", call, http.Header{headerName: nil}, CodeHeaderMismatch},
		{"a repeat", call, http.Header{headerMethod: {CallTool, CallTool}}, CodeHeaderMismatch},
		{"another case", call, http.Header{headerMethod: {"Tools/Call"}}, CodeHeaderMismatch},
		{"no revision", call, http.Header{HeaderRevision: nil}, CodeHeaderMismatch},
		{"a later revision in the header", call, http.Header{HeaderRevision: {"2027-01-01"}}, CodeHeaderMismatch},
		{"a later revision in both", strings.Replace(call, Modern, "2027-01-01", 1), http.Header{HeaderRevision: {"2027-01-01"}}, 0},
		{"no capabilities", strings.Replace(call, ":{}}", ":null}", 1), nil, CodeInvalidParams},
		{"a name for a prompt that has none", strings.Replace(request(envelope), CallTool, "prompts/get", 1), http.Header{headerMethod: {"prompts/get"}}, CodeHeaderMismatch},
		{"a name for an unknown method", strings.Replace(call, CallTool, "x/y", 1), http.Header{headerMethod: {"x/y"}}, 0},
		{"a raw name for an unknown method", strings.Replace(call, CallTool, "x/y", 1), http.Header{headerMethod: {"x/y"}, headerName: {"é"}}, CodeHeaderMismatch},
		{"a batch", "[" + call + "]", nil, CodeInvalidRequest},
		{"a bare notification", notification, http.Header{headerMethod: nil, headerName: nil}, 0},
		{"a mislabelled notification", notification, nil, CodeHeaderMismatch},
	} {
		header := http.Header{HeaderRevision: {Modern}, headerMethod: {CallTool}, headerName: {"=?base64?Y2Fmw6k=?="}}
		maps.Copy(header, c.change)
		body, _ := Parse([]byte(c.body), 2, nil)
		code := 0
		if fault := body.CheckModern(header); fault != nil {
			code = fault.Code
		}
		if code != c.code || !body.IsModern(header) {
			t.Errorf("%s: code %d, modern %v; want %d", c.why, code, body.IsModern(header), c.code)
		}
	}
}

func TestWithMemberChangesNothingElse(t *testing.T) {
	for object, want := range map[string]string{
		`{ "a" : 1.50, "m" : [1] ,"z":1e400}`: `{ "a" : 1.50, "m" : 9 ,"z":1e400}`,
		`{"a":1 }`:                            `{"a":1 ,"m":9}`,
		`{"M":1}`:                             `{"M":9,"m":9}`,
		`{}`:                                  `{"m":9}`,
		`null`:                                `{"m":9}`,
		``:                                    `{"m":9}`,
	} {
		if got := WithMember([]byte(object), "m", []byte("9")); string(got) != want {
			t.Errorf("%s becomes %s; want %s", object, got, want)
		}
	}
}

func TestCharacters(t *testing.T) {
	for result, want := range map[string]int{
		`{"content":[{"type":"text","text":"\u00e9é\n"},{"text":"\ud83d\ude00"}]}`:        4,
		`{"content":[{"type":"image","data":"AAAA"},{"resource":{"text":"abc"}}]}`:        3,
		`{"content":[{"text":"ab"}],"structuredContent": { "k" : "\u00e9" },"x":"yyy"}`:   9,
		`{"structuredContent":[1, 2],"content":[{"text":"abc"},{"text":"def"}]}`:          6,
		`{"content":[{"text":7},"abc",{"resource":"abc"}]}`:                               0,
		`{"content":[{"text":"ab"},{"text":"` + strings.Repeat(`é\n`, shortText) + `"}]}`: 2 + 2*shortText,
		`{"content":"odd"}`: 0,
	} {
		replies, _, err := ReadReplies([]byte("\uFEFF" + `{"result":` + result + `,"id":1}`))
		if err != nil || string(replies[0].Result) != result {
			t.Fatalf("%s is read as %+v, %v", result, replies, err)
		}
		if got, over := replies[0].Outline.Exceeds(want - 1); got != want || !over {
			t.Errorf("%s has %d characters; want %d", result, got, want)
		}
		if _, over := replies[0].Outline.Exceeds(want); over {
			t.Errorf("%s exceeds %d characters", result, want)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	data := []byte(request(`"name":"search","arguments":{"query":"the quick brown fox","scope":"books","limit":10}`))
	room := make([]Message, 0, 1)
	for b.Loop() {
		if _, fault := Parse(data, 16, room); fault != nil {
			b.Fatal(fault)
		}
	}
}
