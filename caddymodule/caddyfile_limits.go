package caddymodule

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/mcpgate/mcpgate/config"
)

func (h *Handler) readLimit(l line) (err error) {
	limit := config.Limit{Name: l.word(0)}
	if len(l.args) == 2 {
		limit.Rate, err = config.ParseRate(l.word(1))
	} else if limit.Name != config.RequestsLimit {
		return errUsage
	}
	h.Limits = append(h.Limits, limit)
	return err
}

func (h *Handler) limitSyntax() []setting {
	limit := &h.Limits[len(h.Limits)-1]
	return []setting{
		choice("per caller|address|account|all", &limit.Per),
		list("methods <glob>...", &limit.Methods, asWritten),
		list("tools <glob>...", &limit.Tools, asWritten),
		{usage: "plan <plan> <count>|off", least: 2, most: 2, named: true, read: func(l line) error {
			count, err := config.ParseCount(l.word(1))
			limit.Plans = append(limit.Plans, config.PlanCount{Plan: l.word(0), Count: count})
			return err
		}},
		from(&limit.From),
		{usage: "over refuse|tool_error|log|degrade [<argument> <value>]", least: 1, most: 3, once: true, read: func(l line) error {
			limit.Over = config.Over(strings.ToLower(l.word(0)))
			switch len(l.args) {
			case 2:
				return errUsage
			case 3:
				limit.Degrade = &config.Argument{Name: l.word(1), Value: jsonValue(l.args[2])}
			}
			return nil
		}},
		value("retry_after <duration>", &limit.RetryAfter, config.ParseDuration),
	}
}

// jsonValue reads 10, true or [] as JSON. Any other word, and any in
// quotes, is a string.
func jsonValue(token caddyfile.Token) json.RawMessage {
	if !token.Quoted() && json.Valid([]byte(token.Text)) {
		return json.RawMessage(token.Text)
	}
	quoted, _ := json.Marshal(token.Text) // a string cannot fail
	return quoted
}

func from(into *[]config.Range) setting {
	return setting{usage: "from <cidr> <count>|off", least: 2, most: 2, read: func(l line) error {
		cidr, cidrErr := config.ParseRange(l.word(0))
		count, countErr := config.ParseCount(l.word(1))
		*into = append(*into, config.Range{CIDR: cidr, Count: count})
		return cmp.Or(cidrErr, countErr)
	}}
}

func (h *Handler) readRedis(l line) error {
	h.Redis = &config.Redis{URL: l.word(0)}
	return nil
}

func (h *Handler) redisSyntax() []setting {
	return []setting{
		choice("mode standalone|sentinel|cluster", &h.Redis.Mode),
		value("timeout <duration>", &h.Redis.Timeout, config.ParseDuration),
		choice("when_down local|refuse", &h.Redis.WhenDown),
	}
}
