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
	resolveAll := func(setting string, texts []string) []string {
		texts = slices.Clone(texts)
		for i := range texts {
			resolve(setting, &texts[i])
		}
		return texts
	}

	resolve("name", &g.Name)
	resolve("upstream_host", &g.UpstreamHost)
	resolve("docs", &g.Docs)
	resolve("health version", &g.Health.Version)
	resolve("tools lock", &g.Tools.Lock)
	g.Upstreams = resolveAll("", g.Upstreams)
	g.Hosts = resolveAll("hosts", g.Hosts)
	g.Origins = resolveAll("origins", g.Origins)
	g.UpstreamHeaders = slices.Clone(g.UpstreamHeaders)
	for i, h := range g.UpstreamHeaders {
		resolve("upstream_header "+h.Name, &g.UpstreamHeaders[i].Value)
	}
	if g.Redis = clone(g.Redis); g.Redis != nil {
		resolve("redis", &g.Redis.URL)
	}
	if g.Keys = clone(g.Keys); g.Keys != nil {
		resolve("keys", &g.Keys.File)
		resolve("keys", &g.Keys.URL)
	}
	if g.OAuth = clone(g.OAuth); g.OAuth != nil {
		resolve("oauth", &g.OAuth.Issuer)
		resolve("oauth resource", &g.OAuth.Resource)
	}
	if g.ServerCard = clone(g.ServerCard); g.ServerCard != nil {
		resolve("server_card", &g.ServerCard.File)
	}
	return g, failure
}

// unresolved reports whether text can only be judged after [Gateway.Resolve].
func unresolved(text string) bool { return placeholder.MatchString(text) }
