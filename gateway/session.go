package gateway

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"net/http"

	"github.com/maypok86/otter/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/mcpgate/mcpgate/gateway/limit"
	"github.com/mcpgate/mcpgate/gateway/message"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

// A client's session id carries all that any instance needs to know, so none
// has to ask another. With replicas it names the one that issued it. With
// sign-in it is encrypted under a key of the caller's, so that no other caller
// can use it or learn the upstream's id from it.

// knownSessions remembers what this instance saw when a session was opened.
type knownSessions = otter.Cache[upstream.Session, opening]

type opening struct {
	client string
	// owner is a second lock, for callers whose key others could work out.
	owner limit.Subject
}

func newKnownSessions() *knownSessions {
	return otter.Must(&otter.Options[upstream.Session, opening]{MaximumSize: 100_000})
}

func (c *call) checkSession() *refusal {
	values := c.r.Header[message.HeaderSession]
	if len(values) == 0 || len(values) == 1 && values[0] == "" {
		return nil
	}
	session, ok := c.unwrapSession(values[0])
	opened, known := c.g.state.sessions.GetIfPresent(session)
	if known && c.g.auth != nil && opened.owner != c.caller.Self && opened.owner != limit.Everyone {
		ok = false
	}
	switch {
	case ok:
		c.session, c.client = session, opened.client
	case !c.modern: // which has no sessions, and so ignores the header
		return refuseSession()
	}
	return nil
}

func refuseSession() *refusal {
	return noSession.because("Session not found; send initialize again, without Mcp-Session-Id.")
}

// publishSession turns the session id in a reply's headers into the client's.
func (c *call) publishSession(reply *upstream.Response) {
	values := reply.Header[message.HeaderSession]
	if len(values) == 0 || values[0] == "" {
		return
	}
	session := upstream.Session{ID: values[0]}
	if c.g.upstream.Replicated() {
		session.Replica = reply.Replica()
	}
	if session == c.session {
		reply.Header[message.HeaderSession] = c.r.Header[message.HeaderSession][:1]
		return
	}
	reply.Header[message.HeaderSession] = []string{c.wrapSession(session)}
	if reply.Status != http.StatusOK || len(c.body.Messages) == 0 {
		return
	}
	opened := opening{client: c.body.Messages[0].Client, owner: c.caller.Self}
	if earlier, known := c.g.state.sessions.GetIfPresent(session); known && earlier.owner != opened.owner {
		opened.owner = limit.Everyone // the upstream itself gives this id to several
	}
	c.g.state.sessions.Set(session, opened)
}

func (c *call) wrapSession(session upstream.Session) string {
	id := session.ID
	if c.g.upstream.Replicated() {
		id = session.String()
	}
	if c.g.auth != nil {
		id = base64.RawURLEncoding.EncodeToString(c.sessionCipher().Seal(nil, nil, []byte(id), nil))
	}
	return id
}

func (c *call) unwrapSession(id string) (upstream.Session, bool) {
	if c.g.auth != nil {
		sealed, _ := base64.RawURLEncoding.DecodeString(id) // what is not base64 does not open
		opened, err := c.sessionCipher().Open(nil, nil, sealed, nil)
		// A caller can seal text of its own, so what opens is not yet fit for a header.
		if id = string(opened); err != nil || id == "" || !httpguts.ValidHeaderFieldValue(id) {
			return upstream.Session{}, false
		}
	}
	if c.g.upstream.Replicated() {
		session := upstream.ParseSession(id)
		return session, c.g.upstream.Has(session.Replica)
	}
	return upstream.Session{ID: id}, true
}

func (c *call) sessionCipher() cipher.AEAD {
	var key [32]byte
	if c.identity != nil {
		key = c.identity.SessionKey
	} else {
		key = sha256.Sum256(c.caller.Network[:])
	}
	block, _ := aes.NewCipher(key[:]) // the key has a valid length, and the block is AES
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
