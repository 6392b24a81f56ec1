package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpgate/mcpgate/gateway/auth"
	"github.com/mcpgate/mcpgate/gateway/redisstore"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// signIn prepares a credential for each caller, and returns them with the
// gateway's setting that verifies them.
type signIn func(t *trial, redis redisServers, callers int) (setting string, credentials []string)

const storedKeys = 100_000

// keysInFile writes the file whole, since adding one key rewrites all the others.
func keysInFile(t *trial, _ redisServers, callers int) (string, []string) {
	keys, secrets := newKeys()
	content := must(json.Marshal(struct {
		Version int        `json:"version"`
		Keys    []auth.Key `json:"keys"`
	}{auth.FormatVersion, keys}))
	path := testbed.WriteFile(t, filepath.Join(t.TempDir(), "keys.json"), string(content))
	return fmt.Sprintf("keys file %q", path), secrets[:callers]
}

func keysInRedis(t *trial, redis redisServers, callers int) (string, []string) {
	keys, secrets := newKeys()
	store := redisstore.NewKeys(redis[0].Client, "mcpgate:test:", time.Second) // as [testbed.Directive] names the gateway
	var adding errgroup.Group
	for share := range slices.Chunk(keys, storedKeys/10) {
		adding.Go(func() error {
			for _, key := range share {
				if err := store.Add(t.ctx, key); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(adding.Wait())
	return "keys redis", secrets[:callers]
}

// newKeys returns ten keys for each account.
func newKeys() (keys []auth.Key, secrets []string) {
	for i := range storedKeys {
		secret := auth.NewSecret()
		secrets = append(secrets, secret)
		keys = append(keys, auth.Key{Hash: auth.HashOf(secret), Account: fmt.Sprint("account-", i/10), Plan: "free", Created: time.Now().UTC()})
	}
	return keys, secrets
}

func tokens(t *trial, _ redisServers, callers int) (string, []string) {
	const resource = "https://mcp.example.com/mcp"
	issuer := testbed.StartIssuer(t)
	signed := make([]string, callers)
	for i := range signed {
		claims := issuer.Claims(resource, "tools")
		claims.Subject = fmt.Sprint("user-", i)
		signed[i] = issuer.Sign(claims)
	}
	return fmt.Sprintf("oauth %s { resource %s; scopes tools }", issuer.URL, resource), signed
}
