package gateway

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/mcpgate/mcpgate/gateway/message"
)

// hasRules reports whether a setting needs to read the reply. A GET may
// replay any earlier answer, so it meets every rule.
func (c *call) hasRules() bool { return c.capsResults() || c.filtersLists() || c.cached.keys != nil }

func (c *call) capsResults() bool {
	return hasMaxResult(&c.g.cfg) && c.mayAnswer(nil, returnsToolResult)
}

func (c *call) filtersLists() bool { return c.g.tools.Hides() && c.mayAnswer(nil, listsTools) }

func returnsToolResult(method string) bool {
	return method == message.CallTool || method == "tasks/result"
}

func listsTools(method string) bool { return method == message.ListTools }

// mayAnswer reports whether an answer with an id, or with any if that is nil,
// may be to a method of some kind. An id that was never sent may be to anything.
func (c *call) mayAnswer(id []byte, kind func(method string) bool) bool {
	matched := false
	for i := range c.body.Messages {
		if m := &c.body.Messages[i]; id == nil || message.SameID(id, m.ID) {
			if matched = true; kind(m.Method) {
				return true
			}
		}
	}
	return !matched && c.r.Method != http.MethodDelete
}

// applyRules is the one reader of replies, whether data is a JSON body or an
// event's. It returns data itself unless a rule changes something.
func (c *call) applyRules(data []byte) ([]byte, error) {
	mayBeLong := c.capsResults() && len(data) > c.g.cfg.MaxResult.Characters
	if !mayBeLong && !c.filtersLists() && c.cached.keys == nil || !message.LooksLikeJSON(data) {
		return data, nil
	}
	replies, batch, err := message.ReadReplies(data)
	if err != nil {
		return nil, unusable(err)
	}
	changed := false
	raws := make([][]byte, len(replies))
	for i, r := range replies {
		result, err := c.ruleResult(r)
		if r.Kind == message.Response {
			c.cached.land() // before a write to a client that may be slow
		}
		if err != nil {
			return nil, unusable(err)
		}
		if raws[i] = r.Raw; !isSame(result, r.Result) {
			raws[i], changed = r.WithResult(result), true
		}
	}
	if !changed {
		return data, nil
	}
	return message.Join(raws, batch), nil
}

func (c *call) ruleResult(r message.Reply) (result []byte, err error) {
	if result = r.Result; result == nil {
		return nil, nil
	}
	if most := c.g.cfg.MaxResult; most.Characters > 0 && c.mayAnswer(r.ID, returnsToolResult) {
		if n, over := r.Outline.Exceeds(most.Characters); over {
			c.refusal = largeResult.becausef("The result has %d characters, more than the limit of %d. %s", n, most.Characters, most.Advice)
			return message.ToolError(c.refusal.text), nil
		}
	}
	// Only an answer that is known to be a list must look like one.
	if c.g.tools.Hides() && c.mayAnswer(r.ID, listsTools) && (c.isLoneList() || r.Outline.HasTools) {
		if result, err = c.g.tools.FilterList(result, c.caller.Plan); err != nil {
			return nil, err
		}
	}
	if isCacheable(r) {
		result = c.cacheList(r.ID, result)
	}
	if c.modern && c.g.tools.VariesByPlan() && c.mayAnswer(r.ID, listsTools) && string(r.Outline.CacheScope) == scopePublic {
		result = message.WithMember(result, "cacheScope", []byte(scopePrivate))
	}
	return result, nil
}

func (c *call) isLoneList() bool {
	return !c.body.Batch && slices.ContainsFunc(c.body.Messages, func(m message.Message) bool { return listsTools(m.Method) })
}

// isSame reports whether two slices are the very same bytes in memory.
func isSame(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func unusable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errUnusable, err)
}
