package page

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mcpgate/mcpgate/config"
)

// These put the data into the words that the HTML and the Markdown share.
// None returns any of the configuration's own text.

// Figure is the rate's count, such as "6,000".
func (r Rate) Figure() string { return humanize.Comma(int64(r.Count)) }

// Measure follows the figure, such as "tool calls per minute".
func (r Rate) Measure() string {
	unit := strings.NewReplacer("_", " ", "http", "HTTP").Replace(string(r.Unit))
	if r.Count == 1 {
		unit = strings.TrimSuffix(unit, "s")
	}
	return unit + " " + r.window()
}

func (r Rate) window() string {
	if r.WindowSeconds == 0 {
		return "at once"
	}
	return "per " + strings.TrimPrefix(span(float64(r.WindowSeconds)), "1 ")
}

// OnPlan is the allowance of a plan that has count.
func (r Rate) OnPlan(count config.Count) string {
	if count == config.Off {
		return "no limit"
	}
	return humanize.Comma(int64(count)) + " " + r.window()
}

// Sharing says whose calls are counted together.
func (r Rate) Sharing() string {
	switch r.Per {
	case config.PerAddress:
		return "For each IP address."
	case config.PerAccount:
		return "For each account."
	case config.PerAll:
		return "Shared by all callers."
	}
	return "For each caller."
}

// Beyond says what becomes of a call past the count.
func (r Rate) Beyond() string {
	switch r.Over {
	case config.OverToolError:
		return "Past it, a tool call gets a tool error that says how long to wait."
	case config.OverDegrade:
		return "Past it, calls are still answered, but may get a simpler result."
	}
	return "Past it, you get 429 and the time to wait."
}

// Narrows reports whether only some tools are covered.
func (t Tools) Narrows() bool { return t.Unnamed || len(t.Named) > 0 }

// Rest follows the named tools.
func (t Tools) Rest() string {
	switch {
	case !t.Unnamed:
		return ""
	case len(t.Named) == 0:
		return "certain tools"
	}
	return " and certain others"
}

// BatchSize is the most that a batch holds.
func (s Sizes) BatchSize() string {
	if s.Batch == config.Off {
		return "not accepted"
	}
	return counted(float64(s.Batch), "message")
}

// ResultSize is the most that a tool result holds.
func (s Sizes) ResultSize() string { return counted(float64(s.ResultCharacters), "character") }

// Span is the timeout, such as "2 minutes".
func (t Timeout) Span() string { return span(t.Seconds) }

// span writes seconds in the largest unit that divides them.
func span(seconds float64) string {
	length := time.Duration(seconds * float64(time.Second))
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}} {
		if length%unit.length == 0 {
			return counted(float64(length/unit.length), unit.name)
		}
	}
	return counted(seconds, "second")
}

func counted(n float64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Commaf(n) + " " + noun
}

// Label is what tells the error from others of its status.
func (e Error) Label() string {
	if e.ToolError {
		return "isError"
	}
	return cmp.Or(e.Word, strconv.Itoa(e.Code))
}

// ErrorGroup is the errors that have one remedy.
type ErrorGroup struct {
	Advice string
	Errors []Error
}

var remedies = []struct {
	remedy Remedy
	advice string
}{
	{Wait, "Wait, then retry"},
	{SignInAgain, "Sign in again"},
	{ChangeRequest, "Change the request"},
	{Reconnect, "Connect again"},
	{RetryIfSafe, "Retry only if the call is safe to repeat"},
	{AskOperator, "Ask the operator"},
}

// ErrorGroups sorts the errors by what to do about them, and then by status.
func (l *Limits) ErrorGroups() (groups []ErrorGroup) {
	for _, r := range remedies {
		group := slices.DeleteFunc(slices.Clone(l.Errors), func(e Error) bool { return e.Remedy != r.remedy })
		slices.SortStableFunc(group, func(a, b Error) int { return cmp.Compare(a.Status, b.Status) })
		if len(group) > 0 {
			groups = append(groups, ErrorGroup{Advice: r.advice, Errors: group})
		}
	}
	return groups
}

// MethodList is the route's methods, such as "POST, GET".
func (r Route) MethodList() string { return strings.Join(r.Methods, ", ") }
