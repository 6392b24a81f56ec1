package inputschema

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
)

// number is a JSON number as text, which the library compares exactly.
type number = json.Number

// maxDigits bounds both the digits and the magnitude of a number. It is well
// past what a float64 holds.
const maxDigits = 400

// tame returns a number on which exact arithmetic is cheap: the library would
// write 1e999999999 out in full. One that is not exact still has the sign of
// the original, and falls on the same side of any reasonable bound.
func tame(text string) (n number, exact bool) {
	if len(text) <= maxDigits && !strings.ContainsAny(text, "eE") {
		return number(text), true
	}
	d := parseDecimal(text)
	switch magnitude := d.exponent + int64(len(d.digits)); {
	case magnitude > maxDigits:
		d.digits, d.exponent = "1", maxDigits
	case magnitude < -maxDigits:
		d.digits, d.exponent = "1", -maxDigits-1
	case len(d.digits) > maxDigits:
		// The last 1 stands for the rest, which is not all zeros.
		d.digits, d.exponent = d.digits[:maxDigits]+"1", magnitude-maxDigits-1
	default:
		exact = true
	}
	return number(d.String()), exact
}

// decimal is digits times ten to the exponent, with no zero at either end of
// digits, so that equal numbers are equal decimals.
type decimal struct {
	sign, digits string
	exponent     int64
}

func parseDecimal(text string) decimal {
	var d decimal
	if text[0] == '-' {
		d.sign, text = "-", text[1:]
	}
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		d.exponent, _ = strconv.ParseInt(text[e+1:], 10, 64) // saturates
		d.exponent, text = max(math.MinInt32, min(d.exponent, math.MaxInt32)), text[:e]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	significant := strings.TrimLeft(whole+fraction, "0")
	if significant == "" {
		return decimal{digits: "0"}
	}
	d.digits = strings.TrimRight(significant, "0")
	d.exponent += int64(len(significant) - len(d.digits) - len(fraction))
	return d
}

func (d decimal) String() string {
	return d.sign + d.digits + "e" + strconv.FormatInt(d.exponent, 10)
}
