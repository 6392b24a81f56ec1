package inputschema

import (
	"strings"
	"testing"
)

func BenchmarkCheck(b *testing.B) {
	schema := mustCompile(b, `{"type":"object","required":["query"],"additionalProperties":false,"properties":{
		"query":{"type":"string","minLength":1}, "scope":{"enum":["books","papers"]},
		"limit":{"type":"integer","minimum":1,"maximum":100},
		"rows":{"type":"array","items":{"type":"object","properties":{"id":{"type":"integer","minimum":0},"note":{"type":"string"}}}}}}`)
	text := func(size int) string { return `{"query":"` + strings.Repeat("x", size) + `"}` }
	rows := func(size int) string {
		const row = `{"id":123456,"note":"a few words of text"},`
		return `{"query":"q","rows":[` + strings.Repeat(row, size/len(row)) + `{}]}`
	}
	for _, c := range []struct{ name, arguments string }{
		{"small", `{"query":"sliding windows","scope":"papers","limit":10}`},
		{"small_refused", `{"query":"sliding windows","scope":"papers","limit":101}`},
		{"text_30KB", text(30e3)},
		{"text_4MB", text(4e6)},
		{"rows_30KB", rows(30e3)},
		{"rows_4MB", rows(4e6)},
		{"rows_4MB_refused", strings.Replace(rows(4e6), "{}", "1", 1)},
		{"faults_700KB", `{"rows":[` + strings.Repeat("1,", 350e3) + `1]}`},
	} {
		b.Run(c.name, func(b *testing.B) {
			arguments := []byte(c.arguments)
			b.SetBytes(int64(len(arguments)))
			b.ReportAllocs()
			for b.Loop() {
				schema.Check(arguments)
			}
		})
	}
}

func mustCompile(t testing.TB, text string) *Schema {
	t.Helper()
	schema, err := Compile([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return schema
}
