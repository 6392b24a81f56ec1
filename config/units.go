package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// The bounds of a rate.
const (
	MinWindow = time.Second
	MaxWindow = 30 * day
	MaxCount  = math.MaxInt32
)

const day = 24 * time.Hour

// Size is a number of bytes, written as a number or like "64KiB".
type Size int64

// ParseSize reads a size of at least one byte, such as 16KB or 64KiB.
func ParseSize(text string) (Size, error) {
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a size; write one like 64KiB or 4MB", text)
	}
	return Size(n), nil
}

// String writes the size exactly, in the largest unit that divides it.
func (s Size) String() string {
	for _, unit := range []struct {
		bytes Size
		name  string
	}{{1 << 20, "MiB"}, {1e6, "MB"}, {1 << 10, "KiB"}, {1e3, "KB"}} {
		if s%unit.bytes == 0 {
			return fmt.Sprintf("%d %s", s/unit.bytes, unit.name)
		}
	}
	return fmt.Sprintf("%d bytes", int64(s))
}

// UnmarshalJSON takes a number of bytes or a string with a unit.
func (s *Size) UnmarshalJSON(data []byte) (err error) {
	*s, err = ParseSize(unquoted(data))
	return err
}

// Count is a positive number, or [Off]. Zero means that it was not set.
type Count int

// Off is the count that is written "off".
const Off Count = -1

// ParseCount reads a positive number or "off".
func ParseCount(text string) (Count, error) {
	if strings.EqualFold(text, "off") {
		return Off, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > MaxCount {
		return 0, fmt.Errorf("%q is not a count; write a whole number from 1 to %d, or off", text, MaxCount)
	}
	return Count(n), nil
}

func (c Count) String() string {
	if c == Off {
		return "off"
	}
	return strconv.Itoa(int(c))
}

// MarshalJSON writes a number or "off".
func (c Count) MarshalJSON() ([]byte, error) {
	if c == Off {
		return []byte(`"off"`), nil
	}
	return []byte(c.String()), nil
}

// UnmarshalJSON takes a number or "off".
func (c *Count) UnmarshalJSON(data []byte) (err error) {
	*c, err = ParseCount(unquoted(data))
	return err
}

// Duration is a length of time, written like "100ms", "1h30m" or "90d".
type Duration time.Duration

var leadingDays = regexp.MustCompile(`^(\d{1,5}(?:\.\d+)?)d(.*)$`)

// ParseDuration reads Go's durations, and days, but nothing negative.
func ParseDuration(text string) (Duration, error) {
	var days float64
	rest := strings.ToLower(text)
	if m := leadingDays.FindStringSubmatch(rest); m != nil {
		days, _ = strconv.ParseFloat(m[1], 64) // the pattern admits only numbers
		rest = "0s" + m[2]
	}
	d, err := time.ParseDuration(rest)
	if total := d + time.Duration(days*float64(day)); err == nil && d >= 0 && total >= 0 {
		return Duration(total), nil
	}
	return 0, fmt.Errorf("%q is not a duration; write one like 100ms, 30s, 1h or 90d", text)
}

// String writes the duration in the largest unit that divides it.
func (d Duration) String() string {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}} {
		if d != 0 && time.Duration(d)%unit.length == 0 {
			return fmt.Sprintf("%d%s", time.Duration(d)/unit.length, unit.name)
		}
	}
	return time.Duration(d).String()
}

// MarshalText writes what [ParseDuration] reads.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalJSON takes a string with a unit or, as elsewhere in Caddy, nanoseconds.
func (d *Duration) UnmarshalJSON(data []byte) (err error) {
	text := unquoted(data)
	if len(text) == len(data) {
		text += "ns"
	}
	*d, err = ParseDuration(text)
	return err
}

// Rate is a count over a window, a count of requests in flight, or off.
// It is written like "600/1m", "4/concurrent" or "off".
type Rate struct {
	Count Count
	// Window is zero for a concurrent rate, and for off.
	Window time.Duration
}

var bareUnits = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": day, "day": day, "week": 7 * day,
}

// ParseRate reads 600/1m, 600/min, 4/concurrent or off.
func ParseRate(text string) (Rate, error) {
	countText, windowText, hasWindow := strings.Cut(strings.ToLower(text), "/")
	count, err := ParseCount(countText)
	if err != nil || hasWindow == (count == Off) {
		return Rate{}, fmt.Errorf("%q is not a rate; write a count from 1 and a window, like 600/1m or 5000/day, or 4/concurrent, or off", text)
	}
	if count == Off || windowText == "concurrent" {
		return Rate{Count: count}, nil
	}
	window, bare := bareUnits[windowText]
	if !bare {
		d, err := ParseDuration(windowText)
		if err != nil {
			return Rate{}, fmt.Errorf("%q is not a window; write one like 30s, 1m, 24h or 30d, or a bare s, min, hour or day", windowText)
		}
		window = time.Duration(d)
	}
	if window < MinWindow || window > MaxWindow {
		return Rate{}, fmt.Errorf("the window of %q is out of range; write one from 1s to 30d", text)
	}
	return Rate{Count: count, Window: window}, nil
}

// IsOff reports whether the rate counts nothing.
func (r Rate) IsOff() bool { return r.Count == Off }

// IsConcurrent reports whether the rate counts requests in flight.
func (r Rate) IsConcurrent() bool { return r.Count > 0 && r.Window == 0 }

func (r Rate) String() string {
	switch {
	case r.IsOff():
		return "off"
	case r.IsConcurrent():
		return r.Count.String() + "/concurrent"
	}
	return r.Count.String() + "/" + Duration(r.Window).String()
}

// MarshalText writes what [ParseRate] reads.
func (r Rate) MarshalText() ([]byte, error) {
	if r.Count == 0 {
		return nil, errors.New("a rate needs a count")
	}
	return []byte(r.String()), nil
}

// UnmarshalText calls [ParseRate].
func (r *Rate) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRate(string(text))
	return err
}

// unquoted is the text of a JSON number, or of a string that needs no escapes.
func unquoted(data []byte) string { return strings.Trim(string(data), `"`) }
