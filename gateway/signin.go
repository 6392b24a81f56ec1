package gateway

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/config"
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
	stranger := errors.Is(err, auth.ErrStranger)
	if stranger {
		turn, refusal := c.takeTurnToAsk()
		if refusal != nil {
			return refusal
		}
		defer c.g.state.counts.Release(turn)
		identity, err = c.g.auth.Ask(c.r.Context(), credential)
	}
	// Some services answer 403 to any key that they do not know.
	if errors.Is(err, auth.ErrInvalid) || stranger && errors.Is(err, auth.ErrSuspended) {
		if _, over := c.chargeWrongKeys(1); over != nil {
			return over
		}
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
// service at once than it may yet get wrong. The turn must be released, after
// the charge for a wrong one.
func (c *call) takeTurnToAsk() (turn []limit.Draw, refused *refusal) {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		remaining, over := c.chargeWrongKeys(0)
		if remaining == 0 {
			_, over = c.chargeWrongKeys(1)
		}
		if over != nil {
			return nil, over
		}
		turn = c.g.limits.lookups.AppendDraw(nil, &c.caller, 1)
		turn[0].Count = max(remaining, 1)
		if c.g.state.counts.Charge(time.Now(), turn); limit.Refused(turn) == nil {
			return turn, nil
		}
		select {
		case <-time.After(pause):
		case <-c.r.Context().Done():
			return nil, c.refuseCredential(auth.ErrUnverifiable)
		}
	}
}

// chargeWrongKeys returns how many more keys the address may get wrong, or its
// refusal. Without Redis the count is this instance's, whatever when_down says.
func (c *call) chargeWrongKeys(cost int) (remaining int, over *refusal) {
	draws, limiter := c.g.limits.wrongKeys.AppendDraw(nil, &c.caller, cost), c.g.limiter
	limiter.RequireShared = false
	_, _ = limiter.Charge(c.now, draws)
	switch {
	case len(draws) == 0:
		return config.MaxCount, nil
	case limit.Refused(draws) != nil:
		c.draws, c.metered = draws, true
		return 0, refuseOver(draws)
	}
	return draws[0].Remaining(), nil
}

func (c *call) refuseCredential(err error) *refusal {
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
