package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// Level says how much a finding matters.
type Level string

// The values of [Level].
const (
	OK Level = "ok"
	// Note is worth knowing, but may be just what the operator wants.
	Note Level = "note"
	// Fault breaks some client, or leaves the server open to web pages.
	Fault Level = "fault"
)

// Finding is one verdict. What and Fix may quote the server, so print them
// through [Finding.String].
type Finding struct {
	Level Level
	Check string
	What  string
	Fix   string
}

// String is one line, with nothing in it that a terminal would act on.
func (f Finding) String() string {
	line := strings.TrimSpace(fmt.Sprintf("%-5s  %-8s  %s %s", f.Level, f.Check, f.What, f.Fix))
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, line)
}

func (e *exam) ok(what string) {
	e.findings = append(e.findings, Finding{Level: OK, What: what})
}

func (e *exam) note(what, advice string) {
	e.findings = append(e.findings, Finding{Level: Note, What: what, Fix: advice})
}

func (e *exam) fault(what, fix string) {
	e.findings = append(e.findings, Finding{Level: Fault, What: what, Fix: "Fix: " + fix})
}

// excerpt shortens the server's own text to a part of a line.
func excerpt(text string) string {
	const longest = 160
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > longest {
		return string(runes[:longest]) + "…"
	}
	return string(runes)
}

// describe leaves out the URL that net/http adds, whose query may hold a secret.
func describe(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer in time"
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return excerpt(err.Error())
}
