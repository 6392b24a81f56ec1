package redisstore

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mcpgate/mcpgate/gateway/killswitch"
)

// switchPatience is longer than a call's, since no call waits for the switch.
const switchPatience = 500 * time.Millisecond

var offerSwitch = redis.NewScript(`
local readable, held = pcall(cjson.decode, redis.call('GET', KEYS[1]) or '')
if not (readable and type(held) == 'table' and (tonumber(held.changed) or 0) >= tonumber(ARGV[2])) then
  redis.call('SET', KEYS[1], ARGV[1])
end
return 0`)

// ReadSwitch implements [killswitch.Shared].
func (s *Store) ReadSwitch(ctx context.Context) (killswitch.State, error) {
	text, err := s.patiently(ctx, func(ctx context.Context) (string, error) { return s.client.Get(ctx, s.prefix+"switch").Result() })
	if err != nil || text == "" {
		return killswitch.State{}, err
	}
	return killswitch.Decode([]byte(text))
}

// OfferSwitch implements [killswitch.Shared].
func (s *Store) OfferSwitch(ctx context.Context, state killswitch.State) error {
	_, err := s.patiently(ctx, func(ctx context.Context) (string, error) {
		return "", offerSwitch.Run(ctx, s.client, []string{s.prefix + "switch"}, state.Encode(), state.Changed).Err()
	})
	return err
}

// patiently runs a command, and takes its failure for an outage, so that an
// idle gateway learns of one before a call has to. A missing key is empty.
func (s *Store) patiently(ctx context.Context, command func(context.Context) (string, error)) (string, error) {
	if !s.Up() {
		return "", ErrDown
	}
	switch text, err := within(ctx, max(s.timeout, switchPatience), command); {
	case err == nil || errors.Is(err, redis.Nil):
		return text, nil
	case ctx.Err() != nil:
		return "", err
	default:
		s.fail(err)
		return "", ErrDown
	}
}
