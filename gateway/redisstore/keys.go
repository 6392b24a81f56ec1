package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"

	"github.com/mcpgate/mcpgate/gateway/auth"
)

const (
	// keyCommandPatience is for an operator, who would rather wait than wonder
	// whether a change was stored.
	keyCommandPatience = 5 * time.Second
	// keysPerScan keeps a listing from holding up other clients.
	keysPerScan = 1000
)

// Keys is an [auth.Store] in Redis. Its four Redis keys share a hash tag, so
// that one script can change them together in a Cluster.
type Keys struct {
	client  redis.UniversalClient
	timeout time.Duration
	// records is a hash of each key's id to its keyRecord.
	records string
	// accounts is a hash of each account to its number of keys.
	accounts string
	// suspended is a set of accounts.
	suspended string
	// revision is random rather than a count, so that it cannot repeat after
	// Redis has lost data.
	revision string
}

// NewKeys returns the keys under prefix. Redis gets timeout for each command of a lookup.
func NewKeys(client redis.UniversalClient, prefix string, timeout time.Duration) *Keys {
	prefix += "{keys}:"
	return &Keys{
		client: client, timeout: timeout,
		records: prefix + "records", accounts: prefix + "accounts",
		suspended: prefix + "suspended", revision: prefix + "revision",
	}
}

type keyRecord struct {
	Version int `json:"version"`
	auth.Key
}

func decodeKeyRecord(id, text string) (auth.Key, error) {
	var record keyRecord
	err := json.Unmarshal([]byte(text), &record)
	switch {
	case record.Version > auth.FormatVersion:
		return auth.Key{}, fmt.Errorf("the key %q in Redis has format version %d, and this mcpgate reads only %d; upgrade mcpgate", id, record.Version, auth.FormatVersion)
	case err != nil || record.Version != auth.FormatVersion || record.Validate() != nil || record.Hash.ID() != id:
		return auth.Key{}, fmt.Errorf("the key %q in Redis is damaged; restore it, or remove it with HDEL", id)
	}
	return record.Key, nil
}

// Revision implements [auth.Store].
func (k *Keys) Revision(ctx context.Context) (string, error) {
	revision, err := within(ctx, k.timeout, func(ctx context.Context) (string, error) { return k.client.Get(ctx, k.revision).Result() })
	if err != nil && !errors.Is(err, redis.Nil) {
		return "", keysUnread(err)
	}
	return revision, nil
}

// Find implements [auth.Store].
func (k *Keys) Find(ctx context.Context, id string) (auth.Entry, error) {
	key, err := k.key(ctx, id, k.timeout)
	if err != nil {
		return auth.Entry{}, err
	}
	suspended, err := within(ctx, k.timeout, func(ctx context.Context) (bool, error) {
		return k.client.SIsMember(ctx, k.suspended, key.Account).Result()
	})
	if err != nil {
		return auth.Entry{}, keysUnread(err)
	}
	return auth.Entry{Key: key, Suspended: suspended}, nil
}

func (k *Keys) key(ctx context.Context, id string, patience time.Duration) (auth.Key, error) {
	text, err := within(ctx, patience, func(ctx context.Context) (string, error) { return k.client.HGet(ctx, k.records, id).Result() })
	switch {
	case errors.Is(err, redis.Nil):
		return auth.Key{}, auth.ErrNoSuchKey
	case err != nil:
		return auth.Key{}, keysUnread(err)
	}
	return decodeKeyRecord(id, text)
}

// List implements [auth.Store].
func (k *Keys) List(ctx context.Context) ([]auth.Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	suspended, err := k.client.SMembers(ctx, k.suspended).Result()
	if err != nil {
		return nil, keysUnread(err)
	}
	slices.Sort(suspended)

	// A scan may return a key twice.
	byHash := map[auth.Hash]auth.Entry{}
	for cursor := uint64(0); ; {
		page, next, err := k.client.HScan(ctx, k.records, cursor, "", keysPerScan).Result()
		if err != nil {
			return nil, keysUnread(err)
		}
		for idAndRecord := range slices.Chunk(page, 2) {
			key, err := decodeKeyRecord(idAndRecord[0], idAndRecord[1])
			if err != nil {
				return nil, err
			}
			_, isSuspended := slices.BinarySearch(suspended, key.Account)
			byHash[key.Hash] = auth.Entry{Key: key, Suspended: isSuspended}
		}
		if cursor = next; cursor == 0 {
			return slices.Collect(maps.Values(byHash)), nil
		}
	}
}

// keyScript returns a script for [Keys.change].
func keyScript(body string) *redis.Script {
	return redis.NewScript(`
local records, accounts, suspended, revision = unpack(KEYS)
local next_revision, account, id, record = unpack(ARGV)
` + body + `
return 1`)
}

// A new key voids no verdict, so it only makes sure that there is a revision,
// whose loss then shows.
var addKeyScript = keyScript(`
if redis.call('HSETNX', records, id, record) == 0 then return 0 end
redis.call('HINCRBY', accounts, account, 1)
redis.call('SET', revision, next_revision, 'NX')`)

var deleteKeyScript = keyScript(`
if redis.call('HDEL', records, id) == 0 then return 0 end
redis.call('SET', revision, next_revision)
if redis.call('HINCRBY', accounts, account, -1) <= 0 then redis.call('HDEL', accounts, account) end`)

var suspendAccountScript = keyScript(`
if redis.call('HEXISTS', accounts, account) + redis.call('SISMEMBER', suspended, account) == 0 then return 0 end
redis.call('SADD', suspended, account)
redis.call('SET', revision, next_revision)`)

var resumeAccountScript = keyScript(`
if redis.call('SREM', suspended, account) + redis.call('HEXISTS', accounts, account) == 0 then return 0 end
redis.call('SET', revision, next_revision)`)

// Add implements [auth.Store].
func (k *Keys) Add(ctx context.Context, key auth.Key) error {
	record, err := json.Marshal(keyRecord{Version: auth.FormatVersion, Key: key})
	if err != nil {
		return err
	}
	return k.change(ctx, addKeyScript, auth.ErrKeyExists, key.Account, key.Hash.ID(), string(record))
}

// Delete implements [auth.Store].
func (k *Keys) Delete(ctx context.Context, id string) error {
	key, err := k.key(ctx, id, max(k.timeout, keyCommandPatience))
	if err != nil {
		return err
	}
	return k.change(ctx, deleteKeyScript, auth.ErrNoSuchKey, key.Account, id, "")
}

// SetSuspended implements [auth.Store].
func (k *Keys) SetSuspended(ctx context.Context, account string, suspended bool) error {
	script := resumeAccountScript
	if suspended {
		script = suspendAccountScript
	}
	return k.change(ctx, script, auth.ErrNoSuchAccount, account, "", "")
}

// change runs a keyScript, and returns declined if that returns 0.
func (k *Keys) change(ctx context.Context, script *redis.Script, declined error, account, id, record string) error {
	ctx, cancel := context.WithTimeout(ctx, max(k.timeout, keyCommandPatience))
	defer cancel()
	names := []string{k.records, k.accounts, k.suspended, k.revision}
	done, err := script.Run(ctx, k.client, names, rand.Text(), account, id, record).Bool()
	switch {
	case err != nil:
		return fmt.Errorf("the change was not confirmed by Redis: %w", err)
	case !done:
		return declined
	}
	return nil
}

func keysUnread(err error) error { return fmt.Errorf("cannot read keys from Redis: %w", err) }

var _ auth.Store = (*Keys)(nil)
