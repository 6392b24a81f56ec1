package gateway

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
)

// form is one rendering of a fixed page.
type form struct {
	contentType string
	body        []byte
	etag        string
}

func newForm(contentType string, body []byte) form {
	return form{contentType: contentType, body: body, etag: fmt.Sprintf(`"%.12x"`, sha256.Sum256(append([]byte(contentType), body...)))}
}

// forms are the renderings of a page. The first is the default.
type forms []form

func loadForms(setting string, first form, others []config.Form) (forms, error) {
	all := forms{first}
	for _, other := range others {
		body, err := os.ReadFile(other.File)
		if err != nil {
			return nil, config.Wrap(setting+" "+other.Type, err)
		}
		all = append(all, newForm(other.Type, body))
	}
	return all, nil
}

// pick returns the form that the request's Accept names with most weight.
func (fs forms) pick(c *call) form {
	if len(fs) > 1 {
		c.w.Header().Add("Vary", "Accept")
	}
	best, most := fs[0], 0.0
	for name, weight := range mediaRanges(c.r.Header) {
		for _, f := range fs {
			if weight > most && name == mediaType(f.contentType) {
				best, most = f, weight
			}
		}
	}
	return best
}

func (fs forms) answer(c *call) *refusal {
	f := fs.pick(c)
	c.respond(http.StatusOK, []string{f.contentType}, f.body)
	return nil
}

func newHealth(cfg config.Health) (step, error) {
	body, err := json.Marshal(struct {
		Status   string `json:"status"`
		Version  string `json:"version"`
		Protocol string `json:"protocol"`
	}{"healthy", cmp.Or(cfg.Version, Version()), cmp.Or(cfg.Protocol, message.Modern)})
	if err != nil {
		return nil, err
	}
	all, err := loadForms("health as", newForm(typeJSON, body), cfg.As)
	return all.answer, err
}

func newRobots(endpoints []string) step {
	var rules strings.Builder
	for _, p := range endpoints {
		if p != "" { // the root would hide the whole host
			rules.WriteString("Disallow: " + p + "\n")
		}
	}
	body := "User-agent: *\n" + cmp.Or(rules.String(), "Disallow: /mcp\n")
	return forms{newForm("text/plain; charset=utf-8", []byte(body))}.answer
}

func (c *call) redirectToDocs() *refusal {
	c.w.Header().Set("Location", c.g.cfg.Docs)
	c.writeHead(http.StatusPermanentRedirect, 0, noStore)
	return nil
}
