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
	var data []byte
	err := s.patiently(ctx, func(ctx context.Context) (err error) {
		if data, err = s.client.Get(ctx, s.prefix+"switch").Bytes(); errors.Is(err, redis.Nil) {
			return nil
		}
		return err
	})
	if err != nil || len(data) == 0 {
		return killswitch.State{}, err
	}
	return killswitch.Decode(data)
}

// OfferSwitch implements [killswitch.Shared].
func (s *Store) OfferSwitch(ctx context.Context, state killswitch.State) error {
	return s.patiently(ctx, func(ctx context.Context) error {
		return offerSwitch.Run(ctx, s.client, []string{s.prefix + "switch"}, state.Encode(), state.Changed).Err()
	})
}

// patiently runs a command, and takes its failure for an outage, so that an
// idle gateway learns of one before a call has to.
func (s *Store) patiently(ctx context.Context, command func(context.Context) error) error {
	if !s.Up() {
		return ErrDown
	}
	bounded, cancel := context.WithTimeout(ctx, max(s.timeout, switchPatience))
	defer cancel()
	err := command(bounded)
	if err == nil || ctx.Err() != nil {
		return err
	}
	s.fail(err)
	return ErrDown
}
