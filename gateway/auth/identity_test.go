package auth

import (
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"
	"pgregory.net/rapid"
)

func TestHeaderValuesAreValidBoundedAndDistinct(t *testing.T) {
	texts := rapid.OneOf(rapid.String(), rapid.StringN(200, 400, -1), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		text := texts.Draw(t, "text")
		value := headerValue(text)
		if !httpguts.ValidHeaderFieldValue(value) || len(value) > maxHeaderValue || value != strings.TrimSpace(value) {
			t.Fatalf("%q is no header value", value)
		}
		if decoded, _ := url.PathUnescape(value); decoded != text && !strings.Contains(value, "%-") {
			t.Fatalf("%q decodes to %q", value, decoded)
		}
		if value == headerValue(text+"x") {
			t.Fatalf("two texts give %q", value)
		}
	})
	for _, plain := range []string{"auth0|42", "user@example.com", "Café & Crème"} {
		if value := headerValue(plain); value != plain {
			t.Errorf("%q became %q", plain, value)
		}
	}
}

func TestOneNameInDifferentRolesIsNotOneCaller(t *testing.T) {
	key, sibling := keyIdentity("secret", "x", "x", ""), keyIdentity("other secret", "y", "x", "")
	seen := map[[16]byte]bool{}
	for _, name := range [][16]byte{key.Caller, key.AccountDigest, sibling.Caller, tokenIdentity("", "x").Caller, tokenIdentity("x", "").Caller} {
		seen[name] = true
	}
	if len(seen) != 5 {
		t.Error("two roles share a digest")
	}
	if key.AccountDigest != sibling.AccountDigest {
		t.Error("keys of one account do not share its digest")
	}
	if alone := keyIdentity("secret", "x", "", ""); alone.AccountDigest != alone.Caller {
		t.Error("keys without an account share a digest")
	}
	if key.SessionKey == keyIdentity("other secret", "x", "x", "").SessionKey {
		t.Error("the session key does not depend on the secret")
	}
}
