package auth

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Identity is a verified caller. It is shared between requests, and must not
// be changed.
type Identity struct {
	// ID is the key's id or the token's subject. All three are valid, bounded
	// header values; Account and Plan may be empty.
	ID, Account, Plan string
	// Caller and AccountDigest name the caller and its account to counters.
	// They are equal when there is no account.
	Caller, AccountDigest [16]byte
	// SessionKey seals this caller's session ids, and is the same on every
	// instance. That of an API key cannot be computed from its stored hash.
	SessionKey [32]byte
}

func keyIdentity(secret, id, account, plan string) *Identity {
	identity := &Identity{
		ID:         headerValue(id),
		Account:    headerValue(account),
		Plan:       headerValue(plan),
		Caller:     shortDigest("key", id),
		SessionKey: digest("key session", secret),
	}
	identity.AccountDigest = identity.Caller
	if account != "" {
		identity.AccountDigest = shortDigest("account", account)
	}
	return identity
}

// tokenIdentity depends on no one token, so a session outlives a refresh.
func tokenIdentity(issuer, subject string) *Identity {
	caller := shortDigest("token", issuer, subject)
	return &Identity{
		ID:            headerValue(subject),
		Caller:        caller,
		AccountDigest: caller,
		SessionKey:    digest("token session", issuer, subject),
	}
}

// digest hashes parts so that no other purpose or split gives the same result.
func digest(purpose string, parts ...string) [sha256.Size]byte {
	text := []byte("mcpgate " + purpose)
	for _, part := range parts {
		text = fmt.Appendf(text, "\x00%d:%s", len(part), part)
	}
	return sha256.Sum256(text)
}

func shortDigest(purpose string, parts ...string) [16]byte {
	whole := digest(purpose, parts...)
	return [16]byte(whole[:])
}

const maxHeaderValue = 256

// headerValue percent-encodes what a header cannot carry, and ends overlong
// text with its digest. Different texts stay different, since the upstream
// tells callers apart by them.
func headerValue(text string) string {
	var value strings.Builder
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		character := text[i : i+size]
		atEdge := i == 0 || i+size == len(text)
		if r == '%' || r == utf8.RuneError || !unicode.IsPrint(r) || r == ' ' && atEdge {
			character = url.PathEscape(character)
		}
		value.WriteString(character)
		i += size
	}
	if value.Len() <= maxHeaderValue {
		return value.String()
	}
	end := fmt.Sprintf("%%-%x", shortDigest("header", text))
	return strings.ToValidUTF8(value.String()[:maxHeaderValue-len(end)], "") + end
}
