package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// fetchKeys returns the public signing keys that the issuer's metadata leads to.
func (i *issuer) fetchKeys() ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	address, err := i.discover(ctx)
	if err != nil {
		return nil, fmt.Errorf("fetching the issuer's metadata: %w", err)
	}
	set, err := fetchJSON[struct {
		Keys []jsontext.Value `json:"keys"`
	}](ctx, i.client, address)
	if err != nil {
		return nil, fmt.Errorf("fetching the issuer's jwks_uri: %w", err)
	}
	var keys []jose.JSONWebKey
	for _, raw := range set.Keys {
		// A key that cannot be used does not spoil the set: RFC 7517, section 5.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && agree(key.Use, "sig") {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("the issuer's jwks_uri holds no public signing key")
	}
	return keys, nil
}

// discover returns the address of the issuer's keys.
func (i *issuer) discover(ctx context.Context) (string, error) {
	base, err := url.Parse(i.url)
	if err != nil {
		return "", errors.New("the issuer is not a URL")
	}
	var failures []error
	for _, path := range metadataPaths(base.EscapedPath()) {
		metadata, err := fetchJSON[struct {
			Issuer  string `json:"issuer"`
			JWKSURI string `json:"jwks_uri"`
		}](ctx, i.client, base.Scheme+"://"+base.Host+path)
		switch {
		case err != nil:
		case !i.is(metadata.Issuer):
			err = fmt.Errorf("it names the issuer %.200q, which is not the one configured", metadata.Issuer)
		case !strings.HasPrefix(metadata.JWKSURI, "https://") && !strings.HasPrefix(metadata.JWKSURI, base.Scheme+"://"):
			err = errors.New("its jwks_uri is missing, or is not https")
		default:
			return metadata.JWKSURI, nil
		}
		failures = append(failures, fmt.Errorf("%s: %w", path, err))
	}
	return "", errors.Join(failures...)
}

// metadataPaths lists where RFC 8414 and OpenID Connect put the metadata of an
// issuer with a path, in the order that MCP clients try them.
func metadataPaths(path string) []string {
	return slices.Compact([]string{
		"/.well-known/oauth-authorization-server" + path,
		"/.well-known/openid-configuration" + path,
		path + "/.well-known/openid-configuration",
	})
}

func fetchJSON[T any](ctx context.Context, client *http.Client, address string) (document T, err error) {
	status, body, err := fetch(ctx, client, address, "")
	switch {
	case err != nil:
		return document, err
	case status != http.StatusOK:
		return document, fmt.Errorf("the answer was %d", status)
	}
	err = json.Unmarshal(body, &document)
	return document, err
}
