package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/killswitch"
	"github.com/mcpgate/mcpgate/gateway/redisstore"
)

// ErrOffInConfig is an attempt to switch on what the configuration switches off.
var ErrOffInConfig = errors.New("the configuration says switched_off; remove that line and reload")

func (c *call) checkSwitch() *refusal { return c.g.refuseIfOff() }

func (g *Gateway) refuseIfOff() *refusal {
	wait, off := g.switchedOff()
	if !off {
		return nil
	}
	seconds := int((time.Duration(wait) + time.Second - 1) / time.Second)
	return switchedOff.becausef("This service is switched off for now; retry after %d seconds.", seconds).wait(seconds)
}

func (g *Gateway) switchedOff() (wait config.Duration, off bool) {
	if g.cfg.SwitchedOff != nil {
		return g.cfg.SwitchedOff.RetryAfter, true
	}
	state := g.state.killSwitch.State()
	return cmp.Or(state.RetryAfter, config.DefaultOffWait), state.Off
}

// Switch throws the kill switch. After [killswitch.ErrNotShared] it holds on this instance.
func (g *Gateway) Switch(ctx context.Context, off bool, retryAfter config.Duration) error {
	if !off && g.cfg.SwitchedOff != nil {
		return ErrOffInConfig
	}
	var shared killswitch.Shared
	if g.redis != nil {
		shared = g.redis
	}
	err := g.state.killSwitch.Set(ctx, shared, off, retryAfter)
	g.logSwitch(off)
	g.endStreamsIfOff()
	return err
}

// learnSwitch comes before the first request, so that a new instance is never briefly on.
// It only reads, since the configuration may be loaded just to be validated.
func (g *Gateway) learnSwitch() {
	if g.syncSwitch(context.Background(), (*killswitch.Switch).Learn); g.state.killSwitch.State().Off {
		g.logSwitch(true)
	}
}

func (g *Gateway) followSwitch(ctx context.Context) {
	was := g.state.killSwitch.State().Off
	if g.syncSwitch(ctx, (*killswitch.Switch).Sync); g.state.killSwitch.State().Off != was {
		g.logSwitch(!was)
	}
	g.endStreamsIfOff()
}

func (g *Gateway) syncSwitch(ctx context.Context, sync func(*killswitch.Switch, context.Context, killswitch.Shared) error) {
	if g.redis == nil {
		return
	}
	if err := sync(g.state.killSwitch, ctx, g.redis); err != nil && !errors.Is(err, redisstore.ErrDown) && ctx.Err() == nil {
		g.hints.switchFault.Do(func() { g.log.Error("the kill switch cannot be followed", zap.Error(err)) })
	}
}

func (g *Gateway) logSwitch(off bool) {
	if off {
		g.log.Warn(`the gateway is switched off; "mcp on" switches it on`)
	} else {
		g.log.Info("the gateway is switched on")
	}
}

func (g *Gateway) endStreamsIfOff() {
	if why := g.refuseIfOff(); why != nil {
		for _, s := range g.state.streams.list() {
			s.end(why)
		}
	}
}
