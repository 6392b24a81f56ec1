package gateway

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/gateway/auth"
	"github.com/mcpgate/mcpgate/gateway/limit"
)

// unverifiableWait is announced when the keys' store or the issuer is away.
const unverifiableWait = 30

func (c *call) checkCredential() *refusal {
	if c.g.auth == nil {
		return nil
	}
	credential, offered := bearer(c.r.Header)
	if !offered && c.g.admitsAnonymous() {
		return nil
	}
	if credential == "" {
		refusal := noCredential.because("This server needs sign-in. " + c.howToSignIn())
		refusal.challenge = c.challenge("")
		return refusal
	}

	identity, err := c.g.auth.Verify(c.r.Context(), credential, c.audience())
	if errors.Is(err, auth.ErrStranger) {
		done, refusal := c.takeTurnToAsk()
		if refusal != nil {
			return refusal
		}
		defer done()
		identity, err = c.g.auth.Ask(c.r.Context(), credential)
	}
	if err != nil {
		return c.refuseCredential(err)
	}
	c.identity, c.credential, c.metered = identity, credential, true
	c.caller.Self, c.caller.Account, c.caller.Plan = identity.Caller, identity.AccountDigest, identity.Plan
	return nil
}

func (g *Gateway) admitsAnonymous() bool {
	return g.auth == nil || g.cfg.Keys != nil && g.cfg.Keys.Optional
}

// bearer returns the request's credential, and whether it offers anything at all.
func bearer(header http.Header) (credential string, offered bool) {
	values := header["Authorization"]
	if len(values) != 1 {
		return "", len(values) > 1
	}
	scheme, rest, _ := strings.Cut(values[0], " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", values[0] != ""
	}
	return strings.TrimSpace(rest), true
}

// takeTurnToAsk lets an address have no more unknown keys before the accounts
// service at once than it may yet get wrong. Done must follow the charge for a wrong one.
func (c *call) takeTurnToAsk() (done func(), refused *refusal) {
	counts := c.g.state.counts
	for {
		standing := c.g.limits.wrongKeys.AppendDraw(nil, &c.caller, 0)
		if refused = c.charge(standing); refused != nil || len(standing) == 0 {
			return func() {}, refused
		}
		c.draws = nil
		if standing[0].Remaining() == 0 {
			if refused = c.chargeWrongKey(); refused != nil {
				return nil, refused
			}
		}
		turn := c.g.limits.lookups.AppendDraw(nil, &c.caller, 1)
		turn[0].Count = max(standing[0].Remaining(), 1)
		if counts.Charge(time.Now(), turn); limit.Refused(turn) == nil {
			return func() { counts.Release(turn) }, nil
		}
		select {
		case <-time.After(25 * time.Millisecond):
		case <-c.r.Context().Done():
			return nil, c.refuseCredential(auth.ErrUnverifiable)
		}
	}
}

func (c *call) chargeWrongKey() *refusal {
	refusal := c.charge(c.g.limits.wrongKeys.AppendDraw(nil, &c.caller, 1))
	if c.metered = refusal != nil && refusal.reason == overLimit; !c.metered {
		c.draws = nil
	}
	return refusal
}

func (c *call) refuseCredential(err error) *refusal {
	if errors.Is(err, auth.ErrInvalid) {
		if over := c.chargeWrongKey(); over != nil && over.reason == overLimit {
			return over
		}
	}
	refusal := refuseVerdict(err)
	switch refusal.reason {
	case noCredential:
		refusal.text += " " + c.howToSignIn()
		refusal.challenge = c.challenge("invalid_token")
	case lacksScope:
		refusal.challenge = c.challenge("insufficient_scope")
	}
	return refusal
}

func refuseVerdict(err error) *refusal {
	text := "Sign-in failed: " + auth.Explain(err) + "."
	switch {
	case errors.Is(err, auth.ErrSuspended):
		return suspended.because(text + " Ask the operator to resume it.")
	case errors.Is(err, auth.ErrScope):
		return lacksScope.because(text + " Sign in again, with the scopes in WWW-Authenticate.")
	case errors.Is(err, auth.ErrInvalid), errors.Is(err, auth.ErrExpired):
		return noCredential.because(text)
	}
	return unverifiable.because(text + " Retry in half a minute.").wait(unverifiableWait)
}

func (c *call) howToSignIn() string {
	cfg := &c.g.cfg
	var ways []string
	if cfg.Keys != nil {
		ways = append(ways, "Send a valid API key in the header Authorization: Bearer <key>.")
	}
	if c.g.verifiesTokens() {
		ways = append(ways, "OAuth clients sign in at "+cfg.OAuth.Issuer+".")
	}
	if cfg.Docs != "" {
		ways = append(ways, "Setup is explained at "+cfg.Docs)
	}
	return strings.Join(ways, " ")
}
