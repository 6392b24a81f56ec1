package config

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// maxMaxBody is as much as it makes sense to hold in memory for one request.
const maxMaxBody Size = 1 << 30

// Validate returns the first wrong setting as an [*Error]. It judges settings
// as written, before [Gateway.WithDefaults], passes over text that still holds
// a placeholder, and opens no file.
func (g *Gateway) Validate() error {
	return cmp.Or(
		g.validateName(),
		g.validateUpstream(),
		g.validateRoutes(),
		g.validateLimits(),
		g.validateRedis(),
		g.validateKeys(),
		g.validateOAuth(),
		g.validateTools(),
		g.validatePages(),
	)
}

func (g *Gateway) validateName() error {
	if g.Name == "" || unresolved(g.Name) {
		return nil
	}
	return Wrap("name", validName(g.Name))
}

func (g *Gateway) validateUpstream() error {
	listed := map[string]bool{}
	for _, text := range g.Upstreams {
		if unresolved(text) {
			continue
		}
		u, err := ParseUpstream(text)
		if err != nil {
			return Wrap("", err)
		}
		if listed[u.Address+u.Path] {
			return Errorf("", "the upstream %s is listed twice; list each once", u.Address)
		}
		listed[u.Address+u.Path] = true
	}
	if host := g.UpstreamHost; !httpguts.ValidHostHeader(host) && !unresolved(host) {
		return Errorf("upstream_host", "%q is not a host; write one like localhost:3000", host)
	}
	for _, h := range g.UpstreamHeaders {
		setting := "upstream_header " + h.Name
		switch name := http.CanonicalHeaderKey(h.Name); {
		case !httpguts.ValidHeaderFieldName(name):
			return Errorf(setting, "that is not a header name; write one like Authorization, with no colon")
		case name == "Host":
			return Errorf(setting, "set the Host with upstream_host")
		case slices.Contains([]string{"Connection", "Content-Length", "Transfer-Encoding", "Upgrade"}, name):
			return Errorf(setting, "the gateway frames requests itself; remove this header")
		case strings.Contains(h.Value, "{http."):
			return Errorf(setting, "the value is fixed at load, from {env.NAME} or {file./whole/path}; for placeholders of the request, nest reverse_proxy and use header_up")
		case !httpguts.ValidHeaderFieldValue(h.Value):
			return Errorf(setting, "the value holds a line break or another control character; remove it")
		}
	}
	return nil
}

func (g *Gateway) validateRoutes() error {
	if g.MaxBody > maxMaxBody {
		return Errorf("max_body", "bodies are held in memory; write at most 1GiB")
	}
	if len(g.HTTPMethods) > 0 && !slices.Contains(g.HTTPMethods, http.MethodPost) {
		return Errorf("http_methods", "every MCP call is a POST; add POST")
	}
	return cmp.Or(
		each("path", g.Paths, validEndpoint),
		each("hosts", g.Hosts, validHost),
		each("origins", g.Origins, validOrigin),
		each("http_methods", g.HTTPMethods, func(method string) error {
			return oneOf(method, http.MethodPost, http.MethodGet, http.MethodDelete)
		}),
		Wrap("other_paths", oneOf(g.OtherPaths, OtherPathsRefuse, OtherPathsNext)),
		Wrap("accept", oneOf(g.Accept, AcceptRepair, AcceptStrict)),
		Wrap("upstream_down", oneOf(g.UpstreamDown, UpstreamDownError, UpstreamDownToolError)),
	)
}

func (g *Gateway) validateRedis() error {
	r := g.Redis
	if r == nil {
		return nil
	}
	if g.Name == "" {
		return Errorf("redis", "a gateway with Redis needs a name, so that unrelated stacks never share counters and keys; add a line like: name my-service")
	}
	if u, err := url.Parse(r.URL); !unresolved(r.URL) && (err != nil || !slices.Contains([]string{"redis", "rediss", "unix"}, u.Scheme) ||
		u.User == nil && strings.Contains(u.Path+u.Fragment, "@")) {
		return Errorf("redis", "that is not a Redis URL; write redis://host:6379 or rediss:// for TLS, and percent-encode any of / ? # @ %% in the password")
	}
	return cmp.Or(
		Wrap("redis mode", oneOf(r.Mode, RedisStandalone, RedisSentinel, RedisCluster)),
		Wrap("redis when_down", oneOf(r.WhenDown, WhenDownLocal, WhenDownRefuse)),
	)
}

func (g *Gateway) validateKeys() error {
	switch k := g.Keys; {
	case k == nil:
		return nil
	case k.Source == KeysFile && k.File == "":
		return Errorf("keys", "name the key file, like: keys file /data/keys.json")
	case k.Source == KeysRedis && g.Redis == nil:
		return Errorf("keys", "keys in Redis need the redis setting; add it, or use: keys file <path>")
	case k.Source == KeysService:
		return Wrap("keys", validURL(k.URL))
	default:
		return Wrap("keys", oneOf(cmp.Or(k.Source, "none"), KeysFile, KeysRedis, KeysService))
	}
}

var scopeToken = regexp.MustCompile(`^[!#-\[\]-~]+$`) // RFC 6749, section 3.3

func (g *Gateway) validateOAuth() error {
	switch o := g.OAuth; {
	case o == nil:
		return nil
	case o.Upstream && (o.Issuer != "" || o.Resource != "" || len(o.Scopes) > 0):
		return Errorf("oauth", "the upstream decides issuer, resource and scopes under oauth upstream; remove them")
	case o.Upstream && g.Keys != nil:
		return Errorf("oauth", "keys would refuse the upstream's tokens; remove keys, or name the issuer so that the gateway verifies both")
	case o.Upstream:
		return each("oauth", o.Paths, func(p string) error { return validPath(strings.TrimSuffix(p, "*")) })
	case len(o.Paths) > 0:
		return Errorf("oauth", "paths are forwarded only under oauth upstream; remove them")
	case o.Resource != "" && validURL(o.Resource) != nil:
		return Wrap("oauth resource", validURL(o.Resource))
	default:
		return cmp.Or(Wrap("oauth", validURL(o.Issuer)), each("oauth scopes", o.Scopes, func(scope string) error {
			if !scopeToken.MatchString(scope) {
				return fmt.Errorf("%q is not a scope; write each as one word, with no quotes or backslashes", scope)
			}
			return nil
		}))
	}
}

func (g *Gateway) validateTools() error {
	errs := []error{each("tools allow", g.Tools.Allow, validGlob), each("tools deny", g.Tools.Deny, validGlob)}
	for _, p := range g.Tools.Plans {
		errs = append(errs, each("tools plan "+p.Plan, p.Tools, validGlob))
	}
	if g.MaxResult.Characters < 0 {
		errs = append(errs, Errorf("max_result", "write a number of characters from 1"))
	}
	general := 0
	for _, t := range g.Timeouts {
		if len(t.Tools) == 0 {
			general++
		}
		if t.After == 0 {
			errs = append(errs, Errorf("timeout", "a timeout of zero would fail every call; write one like 30s"))
		}
		errs = append(errs, each("timeout", t.Tools, validGlob))
	}
	if general > 1 {
		errs = append(errs, Errorf("timeout", "two timeouts name no tools; keep one"))
	}
	return cmp.Or(errs...)
}

func (g *Gateway) validatePages() error {
	errs := []error{validForms("health as", g.Health.As)}
	if g.Docs != "" {
		errs = append(errs, Wrap("docs", validURL(g.Docs)))
	}
	if g.ServerCard != nil {
		errs = append(errs, validForms("server_card as", g.ServerCard.As))
	}
	return cmp.Or(errs...)
}

func validForms(setting string, forms []Form) error {
	for _, form := range forms {
		if name, _, err := mime.ParseMediaType(form.Type); err != nil || !strings.Contains(name, "/") || strings.Contains(name, "*") {
			return Errorf(setting+" "+form.Type, "that is not a media type; write one like application/vnd.example")
		}
	}
	return nil
}

var (
	plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)
	hostName  = regexp.MustCompile(`^(\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*)$`)
)

// validName admits what is safe in a Redis key, a header and a file name.
func validName(name string) error {
	if !plainName.MatchString(name) {
		return fmt.Errorf("%q is not a name; use up to 64 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

func validPath(p string) error {
	if !strings.HasPrefix(p, "/") || strings.ContainsAny(p, "*?# \t\r\n") || p != "/" && path.Clean(p) != strings.TrimSuffix(p, "/") {
		return fmt.Errorf("%q is not a path; write one like /mcp, with no wildcard or query", p)
	}
	return nil
}

func validEndpoint(p string) error {
	if slices.Contains([]string{"/health", "/robots.txt"}, path.Clean(p)) {
		return fmt.Errorf("the gateway answers %s itself; choose another path", p)
	}
	return validPath(p)
}

func validHost(host string) error {
	name, _ := SplitHost(host)
	_, bare := netip.ParseAddr(host)
	_, bracketed := netip.ParseAddr(name)
	if bare != nil && bracketed != nil && !hostName.MatchString(name) {
		return fmt.Errorf("%q is not a host name; write one like mcp.example.com or *.example.com, in ASCII and with no scheme or path", host)
	}
	return nil
}

func validOrigin(rule string) error {
	_, exact := ParseOrigin(strings.TrimSuffix(rule, "/"))
	if exact && !strings.Contains(rule, "*") || slices.Contains([]string{OriginSelf, OriginLoopback, OriginHTTPS}, rule) {
		return nil
	}
	return fmt.Errorf("%q is not an origin rule; write self, loopback, https, or an exact origin like https://app.example.com", rule)
}

// validURL does not quote the text, which may hold a secret.
func validURL(text string) error {
	if u, err := url.Parse(text); !unresolved(text) && (err != nil || u.Hostname() == "" || defaultPorts[u.Scheme] == "") {
		return errors.New("that is not a URL; write a whole one, starting with https:// or http://")
	}
	return nil
}

// oneOf admits the choices, and the empty value that stands for the default.
func oneOf[T ~string](value T, choices ...T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	last := len(words) - 1
	return fmt.Errorf("%q is not a choice here; write %s or %s", value, strings.Join(words[:last], ", "), words[last])
}

func each[List ~[]string](setting string, texts List, valid func(string) error) error {
	for _, text := range texts {
		if err := valid(text); err != nil && !unresolved(text) {
			return &Error{Setting: setting, Value: text, Err: err}
		}
	}
	return nil
}
