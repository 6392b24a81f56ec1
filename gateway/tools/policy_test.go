package tools

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestRulesByNameAgreeOnListsAndCalls(t *testing.T) {
	up := newMock()
	p := newPolicy(t, config.Tools{
		Allow: config.Globs{"read_*", "export"},
		Deny:  config.Globs{"read_secret"},
		Plans: []config.PlanTools{{Plan: "pro", Tools: config.Globs{"export", "write"}}, {Plan: "team", Tools: config.Globs{"ex*"}}},
	}, up)
	for _, c := range []struct {
		tool, plan string
		shown      bool
	}{
		{"read_page", "", true}, {"read_secret", "pro", false}, {"write", "pro", false},
		{"export", "", false}, {"export", "free", false}, {"export", "pro", true}, {"export", "team", true},
	} {
		err := p.CheckCall(t.Context(), c.tool, nil, c.plan)
		list, _ := p.FilterList([]byte(listOf(`{"name":"`+c.tool+`"}`)), c.plan)
		if errors.Is(err, ErrHidden) == c.shown || strings.Contains(string(list), c.tool) != c.shown {
			t.Errorf("%+v: the call gave %v and the list %s", c, err, list)
		}
	}
	p.Changed()
	p.Close()
	if _, visits := up.counts(); visits > 0 {
		t.Error("rules by name contacted the upstream")
	}
}

func TestFilterListChangesNoOtherByte(t *testing.T) {
	p := newPolicy(t, config.Tools{Deny: config.Globs{"x*"}}, nil)
	const keep = `{"n":1.50,"name":"a","d":"\ud83d","s":{"name":"x","k":1,"k":2}}`
	for result, want := range map[string]string{
		`{"tools":[{"name":"x"},` + keep + `],"nextCursor":"\u0041"}`:               `{"tools":[` + keep + `],"nextCursor":"\u0041"}`,
		`{ "z":9007199254740993, "tools" : [ {"name":"a"} ,  {"name":"\u0078"} ] }`: `{ "z":9007199254740993, "tools" : [ {"name":"a"} ] }`,
		`{"tools":[{"name":"a"}, {"name":"x"},  {"name":"b"}]}`:                     `{"tools":[{"name":"a"},  {"name":"b"}]}`,
		`{"t\u006fols":[{"n\u0061me":"x"},{"name":"xx"}]}`:                          `{"t\u006fols":[]}`,
		`{"tools":null}`: `{"tools":null}`,
	} {
		if got, err := p.FilterList([]byte(result), ""); string(got) != want {
			t.Errorf("%s gave %s, %v", result, got, err)
		}
	}
	result := []byte(listOf(keep))
	if got, _ := p.FilterList(result, ""); &got[0] != &result[0] {
		t.Error("a list with nothing to hide was copied")
	}
}

func TestFilterListFailsClosed(t *testing.T) {
	p := newPolicy(t, config.Tools{Deny: config.Globs{"x"}}, nil)
	for _, result := range []string{
		`{"tools":[],"tools":[{"name":"x"}]}`, `{"tools":[],"toolſ":[{"name":"x"}]}`, `{"Tools":[{"name":"x"}]}`,
		`{"tools":{"name":"x"}}`, `[{"name":"x"}]`, `{"tools":[{"name":"x"}`,
		listOf(`{"name":"x","name":"a"}`), listOf(`{"name":"a","NAME":"x"}`), listOf(`{"name":["x"]}`), listOf(`"x"`), listOf(`{}`),
	} {
		if got, err := p.FilterList([]byte(result), ""); err == nil {
			t.Errorf("%s gave %s", result, got)
		}
	}
}

func TestBothSchemasApply(t *testing.T) {
	file := testbed.WriteFile(t, filepath.Join(t.TempDir(), "search.json"), "\ufeff"+`{"required":["query"]}`)
	up := newMock(search(10), `{"name":"broken","inputSchema":{"type":"object","$ref":"#/nowhere"}}`, `{"name":"bare"}`, `{}`)
	p := newPolicy(t, config.Tools{Validate: true, Schemas: []config.ToolSchema{{Tool: "search", File: file}}}, up)

	const want = `Input validation error: "query" is required. "limit" must be a value no greater than 10.`
	if err := callSearch(t, p); fmt.Sprint(err) != want {
		t.Errorf("got %v", err)
	}
	for _, tool := range []string{"broken", "bare", "unknown"} {
		if err := p.CheckCall(t.Context(), tool, []byte(`[1]`), ""); err != nil {
			t.Errorf("%s: %v", tool, err)
		}
	}
}

func TestInputErrorIsBounded(t *testing.T) {
	for _, size := range []int{10, 3000} {
		e := &InputError{}
		for i := range 20 {
			e.Faults = append(e.Faults, fmt.Sprint(i, strings.Repeat("x", size)))
		}
		if text := e.Error(); len(text) > maxInputError+50 || strings.Contains(text, "9x") || !strings.HasSuffix(text, "more faults.") {
			t.Errorf("got %d bytes: %.200s", len(text), text)
		}
	}
}

func TestWrongFilesFailTheLoad(t *testing.T) {
	file := func(text string) string { return testbed.WriteFile(t, filepath.Join(t.TempDir(), "file"), text) }
	schema := func(path string) config.Tools {
		return config.Tools{Schemas: []config.ToolSchema{{Tool: "a", File: path}}}
	}
	missing := filepath.Join(t.TempDir(), "missing")
	for _, c := range []struct {
		cfg           config.Tools
		setting, says string
	}{
		{schema(missing), "tools schema a", "name a JSON Schema file"},
		{schema(file(`{"type":"text"}`)), "tools schema a", "/type"},
		{schema(file(`{} {}`)), "tools schema a", "line 1 is not JSON"},
		{config.Tools{Lock: missing}, "tools lock", "mcp lock --to"},
		{config.Tools{Lock: file(`<<<<<<<`)}, "tools lock", "line 1 is not JSON"},
		{config.Tools{Lock: file(`{"tools":{}}`)}, "tools lock", "not a lock file"},
		{config.Tools{Lock: file(`{"version":2,"tools":[]}`)}, "tools lock", "version 2"},
	} {
		_, err := New(c.cfg, nil, nil, zap.NewNop())
		if wrong, ok := errors.AsType[*config.Error](err); !ok || wrong.Setting != c.setting || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v gave %v", c.cfg, err)
		}
	}
}

func TestMirrorHeaderLoadsTheCatalogue(t *testing.T) {
	up := newMock(search(10))
	p := newPolicy(t, config.Tools{}, up)
	for argument, want := range map[string]string{"limit": "Limit", "query": ""} {
		if name, known := p.MirrorHeader(t.Context(), "search", argument); name != want || !known {
			t.Errorf("%s: %q, %v", argument, name, known)
		}
	}
	up.misbehave(down)
	if _, known := newPolicy(t, config.Tools{}, up).MirrorHeader(t.Context(), "search", "limit"); known {
		t.Error("known without a catalogue")
	}
}

func BenchmarkCheckCall(b *testing.B) {
	up := newMock(`{"name":"search","inputSchema":{"type":"object","required":["query"],"properties":{
		"query":{"type":"string","minLength":1},"scope":{"enum":["books","papers"]},"limit":{"type":"integer","minimum":1,"maximum":100}}}}`)
	arguments := []byte(`{"query":"sliding windows","scope":"papers","limit":10}`)
	for name, cfg := range map[string]config.Tools{"off": {}, "validate": {Validate: true}} {
		b.Run(name, func(b *testing.B) {
			p := newPolicy(b, cfg, up)
			for b.Loop() {
				if err := p.CheckCall(b.Context(), "search", arguments, ""); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkFilterList(b *testing.B) {
	var tools []string
	for i := range 500 {
		tools = append(tools, strings.Replace(search(i), `"search"`, fmt.Sprintf(`"tool_%d","description":"%s"`, i, strings.Repeat("word ", 60)), 1))
	}
	up, result := newMock(tools...), []byte(listOf(tools...))
	for name, cfg := range map[string]config.Tools{"deny": {Deny: config.Globs{"tool_4*"}}, "lock": locked(b, up)} {
		b.Run(name, func(b *testing.B) {
			p := newPolicy(b, cfg, up)
			b.SetBytes(int64(len(result)))
			_ = p.Ready(b.Context())
			for b.Loop() {
				if _, err := p.FilterList(result, ""); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
