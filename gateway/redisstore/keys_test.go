package redisstore_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/auth"
	"github.com/mcpgate/mcpgate/gateway/auth/storetest"
	"github.com/mcpgate/mcpgate/gateway/redisstore"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// keyFixture is a record of format version 1, for keyFixtureSecret.
const (
	keyFixtureSecret = "mcpg_0000000000000000000000000000000000000001"
	keyFixtureID     = "1841a460e37a1051"
	keyFixture       = `{"version":1,"sha256":"1841a460e37a1051c0758409b99e8dd551fc25738d6eccbc14b65bb644f7f9d4","account":"acme","plan":"pro","created":"2026-01-02T03:04:05Z","expires":"2126-01-02T03:04:05Z"}`
	keyRecords       = "mcpgate:test:{keys}:records"
)

const keysPatience = 10 * time.Second

func keysClient(t testing.TB, options redis.UniversalOptions) redis.UniversalClient {
	options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = -1, 1, true
	client := redis.NewUniversalClient(&options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func keysIn(t testing.TB, server *testbed.Redis, timeout time.Duration) *redisstore.Keys {
	return redisstore.NewKeys(keysClient(t, redis.UniversalOptions{Addrs: []string{server.Address}}), "mcpgate:test:", timeout)
}

func TestKeys(t *testing.T) {
	for mode, start := range map[string]func(*testing.T) redis.UniversalOptions{
		"standalone": func(t *testing.T) redis.UniversalOptions {
			return redis.UniversalOptions{Addrs: []string{testbed.StartRedis(t).Address}}
		},
		"sentinel": func(t *testing.T) redis.UniversalOptions {
			options, err := redis.ParseFailoverURL(testbed.StartSentinel(t).URL)
			if err != nil {
				t.Fatal(err)
			}
			return redis.UniversalOptions{Addrs: options.SentinelAddrs, MasterName: options.MasterName}
		},
		"cluster": func(t *testing.T) redis.UniversalOptions {
			return redis.UniversalOptions{Addrs: []string{testbed.StartCluster(t).Shards[0].Address}, IsClusterMode: true}
		},
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			client := keysClient(t, start(t))
			storetest.Run(t, func(t *testing.T) (auth.Store, auth.Store) {
				prefix := "mcpgate:" + t.Name() + ":"
				return redisstore.NewKeys(client, prefix, keysPatience), redisstore.NewKeys(client, prefix, keysPatience)
			})
		})
	}
}

func TestKeysAreListedPastOneScan(t *testing.T) {
	keys := keysIn(t, testbed.StartRedis(t), keysPatience)
	want := make([]auth.Entry, 1500)
	for i := range want {
		want[i].Key = storetest.NewKey("acme")
		if err := keys.Add(t.Context(), want[i].Key); err != nil {
			t.Fatal(err)
		}
	}
	storetest.Holds(t, keys, want...)
}

func TestKeyRecordVersions(t *testing.T) {
	ctx, server := t.Context(), testbed.StartRedis(t)
	keys := keysIn(t, server, keysPatience)
	created := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	key := auth.Key{Hash: auth.HashOf(keyFixtureSecret), Account: "acme", Plan: "pro", Created: created, Expires: created.AddDate(100, 0, 0)}
	err := keys.Add(ctx, key)
	if written := server.Client.HGet(ctx, keyRecords, keyFixtureID).Val(); written != keyFixture {
		t.Fatalf("wrote %s, %v", written, err)
	}
	storetest.Holds(t, keys, auth.Entry{Key: key})

	for record, want := range map[string]string{
		strings.Replace(keyFixture, `"version":1`, `"version":2`, 1): "upgrade mcpgate",
		keyFixture[:len(keyFixture)-1]:                               "is damaged",
		`{"version":1}`:                                              "is damaged",
	} {
		server.Client.HSet(ctx, keyRecords, keyFixtureID, record)
		_, finding := keys.Find(ctx, keyFixtureID)
		_, listing := keys.List(ctx)
		for _, err := range []error{finding, listing, keys.Delete(ctx, keyFixtureID)} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", record, err, want)
			}
		}
	}
}

func TestKeysWhileRedisFails(t *testing.T) {
	server := testbed.StartRedis(t)
	keys := keysIn(t, server, 300*time.Millisecond)
	cfg := config.Gateway{Keys: &config.Keys{Source: config.KeysRedis}}.WithDefaults()
	authenticator, err := auth.New(&cfg, keys, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	gives := func(secret string, want error) bool {
		_, err := authenticator.Verify(t.Context(), secret, "")
		return errors.Is(err, want)
	}
	used, unused := auth.NewSecret(), auth.NewSecret()
	for _, secret := range []string{used, unused} {
		if err := keys.Add(t.Context(), auth.Key{Hash: auth.HashOf(secret), Account: "acme"}); err != nil {
			t.Fatal(err)
		}
	}
	testbed.Eventually(t, keysPatience, "the key is admitted", func() bool { return gives(used, nil) })

	server.Freeze()
	if !gives(unused, auth.ErrUnverifiable) || !gives(used, nil) {
		t.Error("without Redis, exactly the cached key should be admitted")
	}

	server.Restart(t)
	testbed.Eventually(t, keysPatience, "a key that Redis lost is refused", func() bool { return gives(used, auth.ErrInvalid) })
}
