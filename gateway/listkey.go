package gateway

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/limit"
	"github.com/mcpgate/mcpgate/gateway/message"
)

// listKey holds all that a list may vary by. With the plan in it, an entry can
// be kept with its hidden tools already taken out.
type listKey struct {
	method, cursor, query, plan string
	// headers are the Host and those that may choose a list, the revision among them.
	headers string
	caller  limit.Subject
}

// listKeys has a key for each message, or is nil if the cache has no part in the request.
func (c *call) listKeys() []listKey {
	if c.g.lists == nil || !slices.ContainsFunc(c.requests(), isPlainList) {
		return nil
	}
	shared := listKey{headers: strings.ToLower(c.r.Host), query: c.r.URL.RawQuery, plan: c.caller.Plan}
	if c.identity != nil {
		shared.caller = c.identity.Caller
	}
	for _, name := range slices.Sorted(maps.Keys(c.r.Header)) {
		switch lower := strings.ToLower(name); {
		case name == "Authorization" && c.identity != nil || name == "User-Agent" || name == "Mcp-Method" || isWithheldFromProxy(name):
		case holdsAny(lower, credentialWords):
			return nil
		case holdsAny(lower, choosingWords):
			shared.headers += name + ":" + strings.Join(c.r.Header[name], ",") + "\n"
		}
	}
	keys := make([]listKey, len(c.body.Messages))
	for i := range keys {
		if m := &c.body.Messages[i]; isPlainList(m) {
			keys[i] = shared
			keys[i].method, keys[i].cursor = m.Method, m.Cursor
		}
	}
	return keys
}

func isPlainList(m *message.Message) bool {
	return m.Kind == message.Request && message.IsList(m.Method) && !m.HasParams
}

// credentialWords mark a header as a session, or as a credential for the upstream.
var credentialWords = []string{"auth", "key", "token", "secret", "credential", "session", "signature", "jwt", "oidc", "passw"}

// choosingWords mark those by which a server may choose among lists. The rest
// stay out of the key, since proxies stamp each request with ids of their own.
var choosingWords = []string{"mcp-", "language", "user", "identity", "tenant", "account", "org", "workspace", "project", "team", "role", "group"}

func holdsAny(name string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// listKeyOf finds the list that an answer is to. If messages share its id,
// nobody can tell, and a caller could have one answer kept in another's place.
func (c *call) listKeyOf(id []byte) (key listKey, ok bool) {
	matches := 0
	for i := range c.cached.keys {
		if message.SameID(id, c.body.Messages[i].ID) {
			key, matches = c.cached.keys[i], matches+1
		}
	}
	return key, matches == 1 && key.method != ""
}
