package page

import (
	"strings"
	"text/template"
)

// markdown escapes nothing by itself, so the template passes all of the
// configuration's text through code or link, and keeps it out of tables.
var markdown = template.Must(template.New("limits.md").
	Funcs(template.FuncMap{"code": codeSpan, "link": autolink}).
	Parse(inline("limits.md")))

// codeSpan fences text with more backticks than it holds, on one line.
func codeSpan(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	fence := strings.Repeat("`", 1+strings.Count(text, "`"))
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

var autolinkEscapes = strings.NewReplacer("<", "%3C", ">", "%3E", " ", "%20", "`", "%60")

func autolink(url string) string { return "<" + autolinkEscapes.Replace(url) + ">" }
