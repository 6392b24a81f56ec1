package caddymodule

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/mcpgate/mcpgate/config"
)

// parseCaddyfile translates
//
//	mcp_gateway [<matcher>] [<upstream>...] {
//		<setting>...
//	}
func parseCaddyfile(helper httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
	helper.Next()
	directive := readLine(helper.NextSegment())
	h := &Handler{SiteNames: writtenSiteNames(helper), WrittenAt: map[string]string{settingPath(): directive.place()}}
	h.Upstreams = directive.words(0)
	if err := readBlock(directive.block, h.syntax(helper), nil, h.WrittenAt); err != nil {
		return nil, err
	}
	return h, h.locate(h.validate(&h.Gateway))
}

func (h *Handler) syntax(helper httpcaddyfile.Helper) []setting {
	return []setting{
		text("name <name>", &h.Name),
		list("path <path>...", &h.Paths, asWritten),
		choice("other_paths refuse|next", &h.OtherPaths),
		list("hosts <name>...", &h.Hosts, asWritten),
		list("origins <rule>...", &h.Origins, lowerIfKeyword),
		list("http_methods <method>...", &h.HTTPMethods, strings.ToUpper),
		choice("accept repair|strict", &h.Accept),
		{usage: "max_body <size>", least: 1, most: 2, read: h.readMaxBody},
		value("max_batch <n>|off", &h.MaxBatch, config.ParseCount),
		value("max_open <n>|off", &h.MaxOpen.Count, config.ParseCount).with(from(&h.MaxOpen.From)),
		value("burst <count>/<window>|off", &h.Burst.Rate, config.ParseRate).with(from(&h.Burst.From)),
		{usage: "limit <name> <count>/<window>|<count>/concurrent|off", least: 1, most: 2, named: true, once: true, read: h.readLimit, block: h.limitSyntax},
		{usage: "redis <url>", least: 1, most: 1, once: true, read: h.readRedis, block: h.redisSyntax},
		{usage: "keys file <path> | keys redis | keys service <url>", least: 1, most: 2, once: true, read: h.readKeys, block: h.keysSyntax},
		{usage: "oauth <issuer> | oauth upstream [<path>...]", least: 1, most: many, once: true, read: h.readOAuth, block: h.oauthSyntax},
		{usage: "tools { ... }", read: func(line) error { return nil }, block: h.toolsSyntax},
		{usage: `max_result <characters> ["<advice>"]`, least: 1, most: 2, read: h.readMaxResult},
		value("cache_lists <duration>", &h.CacheLists, config.ParseDuration),
		choice("upstream_down error|tool_error", &h.UpstreamDown),
		{usage: "timeout <duration> [<tool glob>...]", least: 1, most: many, read: h.readTimeout},
		text("upstream_host <host>", &h.UpstreamHost),
		{usage: `upstream_header <name> "<value>"`, least: 2, most: 2, named: true, read: h.readUpstreamHeader},
		{usage: "reverse_proxy ...", most: many, once: true, foreign: true, read: func(l line) error { return h.readReverseProxy(helper, l) }},
		text("docs <url>", &h.Docs),
		setting{usage: "health { ... }", read: func(line) error { return nil }}.with(
			text("version <version>", &h.Health.Version),
			text("protocol <revision>", &h.Health.Protocol),
			as(&h.Health.As),
		),
		{usage: "server_card <file>", least: 1, most: 1, once: true, read: h.readServerCard, block: func() []setting { return []setting{as(&h.ServerCard.As)} }},
		flag("limits_page", &h.LimitsPage),
		{usage: "switched_off [<retry after>]", most: 1, read: h.readSwitchedOff},
	}
}

// lowerIfKeyword leaves origins alone, since they may hold a placeholder.
func lowerIfKeyword(word string) string {
	if strings.ContainsAny(word, ":{") {
		return word
	}
	return strings.ToLower(word)
}

func (h *Handler) readMaxBody(l line) (err error) {
	h.MaxBody, err = config.ParseSize(strings.Join(l.words(0), " "))
	return err
}

func (h *Handler) readUpstreamHeader(l line) error {
	h.UpstreamHeaders = append(h.UpstreamHeaders, config.Header{Name: l.word(0), Value: l.word(1)})
	return nil
}

func (h *Handler) readReverseProxy(helper httpcaddyfile.Helper, l line) (err error) {
	if first := l.word(0); first == "*" || strings.HasPrefix(first, "/") || strings.HasPrefix(first, "@") {
		return fmt.Errorf("the gateway chooses what is forwarded; remove the matcher %s", first)
	}
	proxy, d := new(reverseproxy.Handler), caddyfile.NewDispenser(l.segment)
	if err := proxy.UnmarshalCaddyfile(d); err != nil {
		return err
	}
	if err := proxy.FinalizeUnmarshalCaddyfile(helper.WithDispenser(d)); err != nil {
		return err
	}
	h.ReverseProxy, err = json.Marshal(proxy)
	return err
}

func (h *Handler) readServerCard(l line) error {
	h.ServerCard = &config.ServerCard{File: l.word(0)}
	return nil
}

func as(into *[]config.Form) setting {
	return setting{usage: "as <type> <file>", least: 2, most: 2, named: true, once: true, read: func(l line) error {
		*into = append(*into, config.Form{Type: l.word(0), File: l.word(1)})
		return nil
	}}
}

func (h *Handler) readSwitchedOff(l line) (err error) {
	if h.SwitchedOff = new(config.SwitchedOff); len(l.args) > 0 {
		h.SwitchedOff.RetryAfter, err = config.ParseDuration(l.word(0))
	}
	return err
}

func (h *Handler) readKeys(l line) error {
	h.Keys = &config.Keys{Source: config.KeySource(strings.ToLower(l.word(0)))}
	switch located := len(l.args) == 2; {
	case h.Keys.Source == config.KeysFile && located:
		h.Keys.File = l.word(1)
	case h.Keys.Source == config.KeysService && located:
		h.Keys.URL = l.word(1)
	case h.Keys.Source != config.KeysRedis || located:
		return errUsage
	}
	return nil
}

func (h *Handler) keysSyntax() []setting {
	return []setting{
		value("cache <duration>", &h.Keys.Cache, func(word string) (*config.Duration, error) {
			d, err := config.ParseDuration(word)
			return &d, err
		}),
		flag("optional", &h.Keys.Optional),
	}
}

func (h *Handler) readOAuth(l line) error {
	switch {
	case strings.EqualFold(l.word(0), "upstream"):
		h.OAuth = &config.OAuth{Upstream: true, Paths: l.words(1)}
	case len(l.args) == 1:
		h.OAuth = &config.OAuth{Issuer: l.word(0)}
	default:
		return errUsage
	}
	return nil
}

func (h *Handler) oauthSyntax() []setting {
	return []setting{
		text("resource <url>", &h.OAuth.Resource),
		list("scopes <scope>...", &h.OAuth.Scopes, asWritten),
	}
}

func (h *Handler) toolsSyntax() []setting {
	t := &h.Tools
	return []setting{
		list("allow <glob>...", &t.Allow, asWritten),
		list("deny <glob>...", &t.Deny, asWritten),
		{usage: "plan <plan> <glob>...", least: 2, most: many, named: true, read: func(l line) error {
			t.Plans = append(t.Plans, config.PlanTools{Plan: l.word(0), Tools: l.words(1)})
			return nil
		}},
		flag("validate", &t.Validate),
		{usage: "schema <tool> <file>", least: 2, most: 2, named: true, once: true, read: func(l line) error {
			t.Schemas = append(t.Schemas, config.ToolSchema{Tool: l.word(0), File: l.word(1)})
			return nil
		}},
		text("lock <file>", &t.Lock),
	}
}

func (h *Handler) readMaxResult(l line) error {
	if _, err := strconv.Atoi(l.word(1)); err == nil {
		return errors.New("write the number without a space, like 64000")
	}
	count, err := config.ParseCount(l.word(0))
	h.MaxResult = config.MaxResult{Characters: max(int(count), 0), Advice: l.word(1)}
	return err
}

func (h *Handler) readTimeout(l line) error {
	if _, err := config.ParseDuration(l.word(1)); err == nil {
		return fmt.Errorf("%s would be taken for a tool; write the duration without a space, like 1m30s", l.word(1))
	}
	after, err := config.ParseDuration(l.word(0))
	h.Timeouts = append(h.Timeouts, config.Timeout{After: after, Tools: l.words(1)})
	return err
}
