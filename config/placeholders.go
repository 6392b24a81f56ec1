package config

import (
	"regexp"
	"slices"
	"strings"
)

var placeholder = regexp.MustCompile(`\{(env|file)\.[^{}]+\}`)

// Resolve returns a copy of g in which expand has replaced each {env.X} and
// {file.X}. The copy holds secrets, so it must not be logged or served.
func (g Gateway) Resolve(expand func(placeholder string) (string, error)) (Gateway, error) {
	var failure error
	resolve := func(setting string, text *string) {
		*text = placeholder.ReplaceAllStringFunc(*text, func(name string) string {
			value, err := expand(name)
			// Files and variables pick up line endings, and no setting can hold one.
			if value = strings.TrimSpace(value); (err != nil || value == "") && failure == nil {
				failure = Errorf(setting, "%s is empty or cannot be read; set it before the gateway starts", name)
			}
			return value
		})
	}
	// A placeholder in a list may stand for several of its values.
	resolveAll := func(setting string, texts []string) (all []string) {
		for _, text := range texts {
			values := []string{text}
			if unresolved(text) {
				resolve(setting, &text)
				values = strings.Fields(strings.ReplaceAll(text, ",", " "))
			}
			all = append(all, values...)
		}
		return all
	}
	resolveForms := func(setting string, forms []Form) []Form {
		return resolveEach(forms, func(f *Form) { resolve(setting+" "+f.Type, &f.File) })
	}

	resolve("name", &g.Name)
	resolve("upstream_host", &g.UpstreamHost)
	resolve("docs", &g.Docs)
	resolve("max_result", &g.MaxResult.Advice)
	resolve("health version", &g.Health.Version)
	resolve("health protocol", &g.Health.Protocol)
	resolve("tools lock", &g.Tools.Lock)
	g.Upstreams = resolveAll("", g.Upstreams)
	g.Paths = resolveAll("path", g.Paths)
	g.Hosts = resolveAll("hosts", g.Hosts)
	g.Origins = resolveAll("origins", g.Origins)
	g.HTTPMethods = resolveAll("http_methods", g.HTTPMethods)
	g.Tools.Allow = resolveAll("tools allow", g.Tools.Allow)
	g.Tools.Deny = resolveAll("tools deny", g.Tools.Deny)
	g.Health.As = resolveForms("health as", g.Health.As)
	g.UpstreamHeaders = resolveEach(g.UpstreamHeaders, func(h *Header) { resolve("upstream_header "+h.Name, &h.Value) })
	g.Timeouts = resolveEach(g.Timeouts, func(t *Timeout) { t.Tools = resolveAll("timeout", t.Tools) })
	g.Tools.Plans = resolveEach(g.Tools.Plans, func(p *PlanTools) {
		p.Tools = resolveAll("tools plan "+p.Plan, p.Tools)
		resolve("tools plan "+p.Plan, &p.Plan)
	})
	g.Tools.Schemas = resolveEach(g.Tools.Schemas, func(s *ToolSchema) {
		resolve("tools schema "+s.Tool, &s.File)
		resolve("tools schema "+s.Tool, &s.Tool)
	})
	g.Limits = resolveEach(g.Limits, func(l *Limit) {
		setting := "limit " + l.Name
		l.Methods, l.Tools = resolveAll(setting+" methods", l.Methods), resolveAll(setting+" tools", l.Tools)
		l.Plans = resolveEach(l.Plans, func(p *PlanCount) { resolve(setting+" plan "+p.Plan, &p.Plan) })
	})
	if g.Redis = clone(g.Redis); g.Redis != nil {
		resolve("redis", &g.Redis.URL)
	}
	if g.Keys = clone(g.Keys); g.Keys != nil {
		resolve("keys", &g.Keys.File)
		resolve("keys", &g.Keys.URL)
	}
	if o := clone(g.OAuth); o != nil {
		resolve("oauth", &o.Issuer)
		resolve("oauth resource", &o.Resource)
		o.Paths, o.Scopes, g.OAuth = resolveAll("oauth", o.Paths), resolveAll("oauth scopes", o.Scopes), o
	}
	if card := clone(g.ServerCard); card != nil {
		resolve("server_card", &card.File)
		card.As, g.ServerCard = resolveForms("server_card as", card.As), card
	}
	return g, failure
}

func resolveEach[T any](items []T, resolve func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		resolve(&items[i])
	}
	return items
}

// unresolved reports whether text can only be judged after [Gateway.Resolve].
func unresolved(text string) bool { return placeholder.MatchString(text) }
