package config

import (
	"cmp"
	"encoding/json"
	"net/netip"
)

func (g *Gateway) validateLimits() error {
	if g.Burst.Rate.IsConcurrent() {
		return Errorf("burst", "a burst needs a window, like 200/1s; max_open bounds requests in flight")
	}
	errs := []error{validRanges("burst from", g.Burst.From), validRanges("max_open from", g.MaxOpen.From)}
	if g.Burst.Rate.IsOff() && len(g.Burst.From) > 0 {
		errs = append(errs, Errorf("burst from", "a burst that is off has no window to count in; give it a rate, or remove from"))
	}
	named := map[string]bool{}
	for _, l := range g.Limits {
		if named[l.Name] {
			return Errorf("limit "+l.Name, "another limit has this name; give each its own")
		}
		named[l.Name] = true
		errs = append(errs, l.validate())
	}
	return cmp.Or(errs...)
}

func (l *Limit) validate() error {
	setting := "limit " + l.Name
	switch {
	case l.Rate.Count == 0 && l.Name != RequestsLimit:
		return Errorf(setting, "the limit has no rate; write one like 600/1m or 4/concurrent")
	case l.Rate.IsOff() && len(l.Plans)+len(l.From) > 0:
		return Errorf(setting, "a limit that is off has no window to count in; give it a rate, or remove plan and from")
	case len(l.Tools) > 0 && len(l.Methods) > 0 && !l.Methods.Match("tools/call"):
		return Errorf(setting+" methods", "tools narrows the limit to tools/call, which these methods leave out; remove one of the two")
	case l.Degrade != nil && l.Over != OverDegrade:
		return Errorf(setting+" over", "only degrade takes an argument and a value; remove them")
	case l.Degrade != nil && (l.Degrade.Name == "" || !json.Valid(l.Degrade.Value)):
		return Errorf(setting+" over", "degrade needs an argument and its value, like: over degrade mode lexical")
	}
	plans := map[string]bool{}
	for _, p := range l.Plans {
		if p.Plan == "" || p.Count == 0 || plans[p.Plan] {
			return Errorf(setting+" plan "+p.Plan, "name each plan once, with a count, like: plan pro 6000")
		}
		plans[p.Plan] = true
	}
	return cmp.Or(
		Wrap(setting, validName(l.Name)),
		Wrap(setting+" per", oneOf(l.Per, PerCaller, PerAddress, PerAccount, PerAll)),
		Wrap(setting+" over", oneOf(l.Over, OverRefuse, OverToolError, OverLog, OverDegrade)),
		each(setting+" methods", l.Methods, validGlob),
		each(setting+" tools", l.Tools, validGlob),
		validRanges(setting+" from", l.From),
	)
}

func validRanges(setting string, ranges []Range) error {
	seen := map[netip.Prefix]bool{}
	for _, r := range ranges {
		switch {
		case !r.CIDR.IsValid() || r.Count == 0 || seen[r.CIDR.Masked()]:
			return Errorf(setting, "name each range once, with a count, like: from 203.0.113.0/24 6000")
		case r.CIDR.Addr().Is4In6():
			return Errorf(setting, "%s would match nobody, since IPv4 callers are known by their IPv4 address; write it as an IPv4 range", r.CIDR)
		}
		seen[r.CIDR.Masked()] = true
	}
	return nil
}
