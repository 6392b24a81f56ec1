// Package page renders the gateway's two web pages: the limits page for the
// people who call it, and the status page for its operator. Each is a single
// document, with its style and script inside it, that loads nothing else.
package page

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"
)

//go:embed assets
var assets embed.FS

// Document is a whole HTML page.
type Document struct {
	Body   []byte
	policy string
}

// Protect sets the headers that let the document run its own style and script
// and nothing else, and keep it out of frames.
func (d Document) Protect(header http.Header) {
	header.Set("Content-Security-Policy", d.policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
}

// strictPolicy admits data: images for the icon alone. Without an icon a
// browser asks for /favicon.ico, which the gateway would count as a refusal.
const strictPolicy = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// contents is what an HTML template is given.
type contents struct {
	Style  template.CSS
	Script template.JS
	Limits *Limits
}

func render(name string, c contents) (Document, error) {
	policy := strictPolicy + "; style-src " + hashSource(string(c.Style))
	if c.Script != "" {
		policy += "; script-src " + hashSource(string(c.Script)) + "; connect-src 'self'"
	}
	var body bytes.Buffer
	err := template.Must(template.ParseFS(assets, "assets/"+name)).Execute(&body, c)
	return Document{Body: body.Bytes(), policy: policy}, err
}

func hashSource(inline string) string {
	sum := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// inline joins assets into the text that a browser will hash, which has no
// carriage returns whatever the checkout's line endings.
func inline(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		data, _ := assets.ReadFile("assets/" + name) // they are compiled in
		text.Write(data)
	}
	return strings.ReplaceAll(text.String(), "\r\n", "\n")
}

// Status returns the status page. It holds no figures: its script asks the
// page's own URL for a JSON array with the status of each gateway.
func Status() (Document, error) {
	return render("status.html", contents{
		Style:  template.CSS(inline("base.css", "status.css")),
		Script: template.JS(inline("elements.js", "charts.js", "status.js")),
	})
}
