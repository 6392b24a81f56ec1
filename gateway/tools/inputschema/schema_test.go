package inputschema

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`

// faultsOfV checks value as the argument "v", whose schema is given.
func faultsOfV(t *testing.T, schema, value string) string {
	t.Helper()
	return strings.Join(mustCompile(t, `{"properties":{"v":`+schema+`}}`).Check([]byte(`{"v":`+value+`}`)), " | ")
}

func TestFaultsNameTheArgumentAndWhatIsAllowed(t *testing.T) {
	const shapes = `{"oneOf":[
		{"type":"object","properties":{"kind":{"const":"circle"},"r":{"type":"number"}},"required":["r"]},
		{"type":"object","properties":{"kind":{"const":"box"},"w":{"type":"number"}},"required":["w"]}]}`
	for _, c := range []struct{ schema, value, want string }{
		{`{"enum":["books","papers",1.50,null]}`, `"films"`, `"v" must be one of "books", "papers", 1.50, null`},
		{`{"const":{"a":1}}`, `2`, `"v" must be {"a":1}`},
		{`{"type":"integer","minimum":1,"maximum":100}`, `101`, `"v" must be an integer from 1 to 100`},
		{`{"type":"integer","minimum":1,"maximum":100}`, `"5"`, `"v" must be an integer from 1 to 100 (got string)`},
		{`{"type":"number","exclusiveMinimum":0,"maximum":0.5}`, `0`, `"v" must be a number greater than 0 and no greater than 0.5`},
		{`{"type":"number","multipleOf":0.01}`, `0.001`, `"v" must be a number that is a multiple of 0.01`},
		{`{"type":["string","null"],"minLength":2,"maxLength":3,"pattern":"^a"}`, `"b"`, `"v" must be a string of 2 to 3 characters matching /^a/, or null`},
		{`{"type":"array","maxItems":1}`, `[1,2]`, `"v" must be an array of at most 1 item`},
		{`{"uniqueItems":true}`, `[{"a":1,"b":2},3,{"b":2.0,"a":1}]`, `"v" must not repeat an item, as it does at 0 and 2`},
		{`{"contains":{"const":1}}`, `[2]`, `"v" must contain 1`},
		{`{"items":{"properties":{"0":{"type":"string"}}}}`, `[{},{"0":1}]`, `"v[1].0" must be a string (got number)`},
		{`{"required":["a","b"],"properties":{"a":{"type":"boolean"}}}`, `{}`, `"v.a" is required, and must be a boolean | "v.b" is required`},
		{`{"dependentRequired":{"a":["b"]}}`, `{"a":1}`, `"v.b" is required along with "v.a"`},
		{`{"properties":{"b":{},"a":{}},"additionalProperties":false}`, `{"z":1,"y":1}`, `Remove "v.y", "v.z"; the allowed names are "a", "b"`},
		{`{"propertyNames":{"maxLength":1}}`, `{"ab":1}`, `"ab" is not allowed as a name, which must be a value of at most 1 character`},
		{`false`, `1`, `"v" is not allowed`},
		{`{"not":{"const":"root"}}`, `"root"`, `"v" must not be "root"`},
		{`{"anyOf":[{"type":"integer","maximum":9},{"type":"null"}]}`, `10`, `"v" must be an integer no greater than 9, or null`},
		{`{"anyOf":[{"required":["a"],"type":"object"},{"type":"null"}]}`, `{}`, `"v.a" is required`},
		{`{"anyOf":[{"required":["a"]},{"required":["b"]}]}`, `{}`, `Either "v.a" is required; or "v.b" is required`},
		{`{"oneOf":[{"minimum":1},{"minimum":2}]}`, `3`, `"v" must fit exactly one of the schema's alternatives, not several`},
		{shapes, `{"kind":"box"}`, `"v.w" is required, and must be a number`},
		{shapes, `{"kind":"star","r":1,"w":1}`, `Either "v.kind" must be "circle"; or "v.kind" must be "box"`},
		{`{"$ref":"#/properties/v/$defs/e","$defs":{"e":{"enum":["x"]}}}`, `"y"`, `"v" must be one of "x"`},
	} {
		if got := faultsOfV(t, c.schema, c.value); got != c.want {
			t.Errorf("%s against %s:\n got %s\nwant %s", c.value, c.schema, got, c.want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	long := strings.Repeat("7", 1<<20)
	for name, c := range map[string]struct{ schema, valid, invalid string }{
		"integers past 2^53":        {`{"maximum":9007199254740992}`, `9007199254740992`, `9007199254740993`},
		"exact decimals":            {`{"multipleOf":0.01}`, `19.99`, `19.999`},
		"integers in any notation":  {`{"type":"integer"}`, `1.20e1`, `1.25e1`},
		"huge exponents":            {`{"type":"integer","minimum":1}`, `1e999999999`, `-1e999999999`},
		"exponents past int64":      {`{"maximum":1}`, `0e99999999999999999999`, `1e99999999999999999999`},
		"tiny numbers":              {`{"exclusiveMinimum":0}`, `1e-999999999`, `-1e-999999999`},
		"long numbers":              {`{"maximum":1}`, `0.` + long, long},
		"long but exact numbers":    {`{"const":1}`, `1.` + strings.Repeat("0", 999), `1.` + strings.Repeat("0", 999) + `1`},
		"rounding refuses nothing":  {`{"items":{"multipleOf":3},"uniqueItems":true}`, `[3e999,6e999]`, `[3,3]`},
		"huge bounds":               {`{"maximum":1e999999999,"minimum":0}`, `1e300`, `-1`},
		"endless lengths":           {`{"maxLength":18446744073709551616,"minLength":1}`, `"a"`, `""`},
		"lengths in characters":     {`{"maxLength":2}`, `"😀\ud83d\ude00"`, `"abc"`},
		"signs and nesting":         {`{"uniqueItems":true}`, `[1,-1,"1",[[1],2],[[1,2]]]`, `[0,-0.0]`},
		"lookahead":                 {`{"pattern":"^(?=.*\\d)","maxLength":3}`, `"a1"`, `"abc1"`},
		"lookahead under not":       {`{"not":{"pattern":"(?=x)"},"type":"string"}`, `"a"`, `1`},
		"lookahead under if":        {`{"if":{"pattern":"(?=x)"},"then":false,"type":"string"}`, `"a"`, `1`},
		"lookahead under oneOf":     {`{"oneOf":[{"type":"string","pattern":"(?=x)"},{"const":"a"}]}`, `"a"`, `1`},
		"lookahead under contains":  {`{"contains":{"pattern":"(?=x)"},"maxContains":1}`, `["x","a"]`, `[]`},
		"lookahead in member names": {`{"patternProperties":{"^(?!_)":{"type":"string"},"^_":{"type":"null"}},"additionalProperties":false}`, `{"a":"","_":null}`, `{"_":1}`},
		"a loop of references":      {`{"$ref":"#/properties/v","maxLength":1}`, `"a"`, `"ab"`},
		"unevaluated members":       {`{"allOf":[{"properties":{"a":{}}}],"unevaluatedProperties":false}`, `{"a":1}`, `{"b":1}`},
		"2020-12 tuples":            {`{"prefixItems":[{"type":"string"}],"items":false}`, `["a"]`, `["a",1]`},
		"undeclared draft-07":       {`{"items":[{"type":"string"}],"additionalItems":false}`, `["a"]`, `["a",1]`},
		"undeclared draft-04":       {`{"minimum":1,"exclusiveMinimum":true}`, `2`, `1`},
		"formats":                   {`{"$id":"f",` + draft7 + `"type":"string","oneOf":[{"format":"date"},{"format":"email"}]}`, `"neither"`, `1`},
	} {
		t.Run(name, func(t *testing.T) {
			if got := faultsOfV(t, c.schema, c.valid); got != "" {
				t.Errorf("refused %.40s: %s", c.valid, got)
			}
			if faultsOfV(t, c.schema, c.invalid) == "" {
				t.Errorf("admitted %.40s", c.invalid)
			}
		})
	}
}

func TestPatternsAreReadAsECMAScript(t *testing.T) {
	for _, c := range []struct{ source, match, mismatch string }{
		{`^a\sb$`, "a\u00a0b", "a_b"},
		{`^[\s,]+$`, "\u3000,\v", "x"},
		{`^\S+$`, "é", "a\u2003"},
		{`^[\u4e00-\u9fff]\u{1F600}$`, "中😀", "a😀"},
		{`^[\s\S]{2}$`, "\n\u200b", "abc"},
		{`^a.$`, "a😀", "a\r"},
		{`^[.(?]+\.$`, ".(?.", "a."},
		{`^(?:\p{L}|\d)+(?<tail>\/)$`, "é1/", "-/"},
	} {
		p, _ := compilePattern(c.source)
		if !p.MatchString(c.match) || p.MatchString(c.mismatch) {
			t.Errorf("/%s/ should match %q and not %q", c.source, c.match, c.mismatch)
		}
	}
	for _, source := range []string{`(a)\1`, `(?<!a)b`, `(?i)a`, `\Aa\z`, `\Qa\E`, `\a`, `\pL`, `[[:alpha:]]`, `[^]a]`, `[]a]`, `[\s-x]`, `\ud83d\ude00`, `a{,2}`, `a{1001}`, `(`} {
		if p, _ := compilePattern(source); !unreadable(p) {
			t.Errorf("/%s/ should be skipped", source)
		}
	}
}

func TestAbsentArgumentsAreAnEmptyObject(t *testing.T) {
	optional, demanding := mustCompile(t, `{"type":"object"}`), mustCompile(t, `{"type":"object","required":["q"]}`)
	for _, arguments := range [][]byte{nil, []byte("null")} {
		if got := fmt.Sprint(optional.Check(arguments), demanding.Check(arguments)); got != `[] ["q" is required]` {
			t.Errorf("%q: %s", arguments, got)
		}
	}
	if got := fmt.Sprint(optional.Check([]byte(`[]`))); got != "[The arguments must be an object (got array)]" {
		t.Error(got)
	}
}

func TestNoReferenceIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a reference was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, schema := range []string{`{"$ref":"` + server.URL + `"}`, `{"$schema":"` + server.URL + `"}`, `{"$ref":"file://` + file + `"}`} {
		if _, err := Compile([]byte(schema)); err == nil {
			t.Errorf("%s compiled", schema)
		}
	}
}

// Without the budget, neither of these would finish.
func TestCostlyInputIsStillHeldToPlainBounds(t *testing.T) {
	doubling := []string{`"d40":{"type":"string"}`}
	for i := range 40 {
		doubling = append(doubling, fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1))
	}
	const branch = `{"type":"array","items":{"$ref":"#/$defs/d0"}}`
	for _, c := range []struct{ defs, pad string }{
		{strings.Join(doubling, ","), `"a"`},
		{`"d0":{"oneOf":[` + branch + `,` + branch + `]}`, strings.Repeat("[", 990) + strings.Repeat("]", 990)},
	} {
		schema := mustCompile(t, `{"properties":{"limit":{"maximum":5},"pad":{"$ref":"#/$defs/d0"}},"$defs":{`+c.defs+`}}`)
		if got := schema.Check([]byte(`{"limit":5,"pad":` + c.pad + `}`)); got != nil {
			t.Errorf("refused: %v", got)
		}
		if got := schema.Check([]byte(`{"limit":6,"pad":` + c.pad + `}`)); len(got) != 1 {
			t.Errorf("a limit of 6 gave %v", got)
		}
	}
}

func TestFaultsAreFewShortAndInOrder(t *testing.T) {
	long := strings.Repeat("é", 50_000)
	schema := mustCompile(t, `{"properties":{"a":{"items":{"type":"string"}}},"additionalProperties":{"enum":["x"]}}`)

	got := schema.Check([]byte(`{"b":1,"a":[` + strings.Repeat("1,", 5000) + `1]}`))
	if len(got) != MaxFaults+1 {
		t.Fatalf("%d faults", len(got))
	}
	for i, fault := range got {
		if !strings.HasPrefix(fault, fmt.Sprintf(`"a[%d]"`, i)) {
			t.Errorf("fault %d is %s", i, fault)
		}
	}
	if got := schema.Check([]byte(`{"` + long + `":"` + long + `"}`)); len(got) != 1 || len(got[0]) > 100 {
		t.Errorf("the caller's text came back: %.200q", got)
	}
	many := `{"enum":[` + strings.Repeat(`"one of very many",`, 5000) + `"last"]}`
	if got := faultsOfV(t, many, `1`); len(got) > maxSentence || !strings.HasSuffix(got, " more)") {
		t.Errorf("a long enum gave %d bytes", len(got))
	}
}
