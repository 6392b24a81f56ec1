package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/mcpgate/mcpgate/config"
)

func newServerCard(cfg *config.ServerCard) ([]step, error) {
	if cfg == nil {
		return missing(func(*call) *refusal { return notFound.because("This server publishes no server card.") }), nil
	}
	card, err := config.ReadJSON(cfg.File)
	if err != nil {
		return nil, config.Wrap("server_card", err)
	}
	if err := validateCard(card); err != nil {
		return nil, config.Errorf("server_card", "%s: %w", cfg.File, err)
	}
	all, err := loadForms("server_card as", newForm("application/mcp-server-card+json", card), cfg.As)
	return page(func(c *call) *refusal { return c.answerCard(all.pick(c)) }), err
}

// answerCard is the one reply that may be cached, and read by any page.
func (c *call) answerCard(f form) *refusal {
	header := c.w.Header()
	header.Set("Content-Type", f.contentType)
	header.Set("ETag", f.etag)
	header.Set("Access-Control-Allow-Origin", "*")
	header.Set("Access-Control-Expose-Headers", "ETag")
	header.Set("Cache-Control", "public, max-age=3600")
	if known := strings.Join(c.r.Header["If-None-Match"], ","); known == "*" || strings.Contains(known, f.etag) {
		c.w.WriteHeader(http.StatusNotModified)
	} else {
		_, _ = c.w.Write(f.body)
	}
	return nil
}

const cardSchema = "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json"

var cardName = regexp.MustCompile(`^[A-Za-z0-9.-]+/[A-Za-z0-9._-]+$`)

func validateCard(data []byte) error {
	var card struct {
		Schema      string `json:"$schema"`
		Name        string `json:"name"`
		Version     string `json:"version"`
		Description string `json:"description"`
	}
	err := json.Unmarshal(data, &card)
	switch length := utf8.RuneCountInString(card.Description); {
	case err != nil:
		return errors.New(`a card is an object whose "$schema", "name", "version" and "description" are strings, with no key repeated`)
	case card.Schema != cardSchema:
		return fmt.Errorf(`"$schema" must be %q`, cardSchema)
	case !cardName.MatchString(card.Name) || len(card.Name) > 200:
		return errors.New(`"name" must be a reversed domain, a slash and a name, like "com.example/search"`)
	case card.Version == "" || len(card.Version) > 255:
		return errors.New(`"version" must be a string like "1.0.0"`)
	case length < 1 || length > 100:
		return fmt.Errorf(`"description" has %d characters; write from 1 to 100`, length)
	}
	return nil
}
