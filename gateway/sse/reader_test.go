package sse

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/mcpgate/mcpgate/gateway/hold"
)

// cut delivers text in runs of the given lengths, over and over.
type cut struct {
	text    string
	lengths []int
	reads   int
}

func (c *cut) Read(p []byte) (int, error) {
	if c.text == "" {
		return 0, io.EOF
	}
	n := copy(p, c.text[:min(len(c.text), c.lengths[c.reads%len(c.lengths)])])
	c.text, c.reads = c.text[n:], c.reads+1
	return n, nil
}

// readAll returns the bytes that a reader yields, and the data of each event that has some.
func readAll(source io.Reader, limit int) (raw string, data []string, err error) {
	r := Reader{Source: source, Buffer: hold.Buffer{Budget: new(hold.Budget)}, Limit: limit}
	defer r.Buffer.Release()
	var all, event []byte
	for {
		piece, err := r.Next()
		if err != nil {
			return string(all), data, err
		}
		if all, event = append(all, piece.Event...), append(event, piece.Event...); piece.Last {
			if d := Event(event).Read().Data; len(d) > 0 {
				data = append(data, string(d))
			}
			event = nil
		}
	}
}

// model reads a whole stream in the plainest way.
func model(text string) (data []string) {
	var lines []string
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)+"\n\n", "\n") {
		if name, value, _ := strings.Cut(line, ":"); name == "data" {
			lines = append(lines, strings.TrimPrefix(value, " "))
		} else if line == "" {
			if joined := strings.Join(lines, "\n"); joined != "" {
				data = append(data, joined)
			}
			lines = nil
		}
	}
	return data
}

type failer interface{ Fatalf(string, ...any) }

func checkAgainstModel(t failer, text string, lengths []int) {
	for _, limit := range []int{0, 1 << 24} {
		raw, data, err := readAll(&cut{text: text, lengths: lengths}, limit)
		if !errors.Is(err, io.EOF) || raw != text || !slices.Equal(data, model(text)) {
			t.Fatalf("limit %d: read %.200q as %.200q, %v; want %.200q", limit, raw, data, err, model(text))
		}
	}
}

func TestCuttingAStreamAnywhereChangesNothing(t *testing.T) {
	line := rapid.SampledFrom([]string{"", "", "data: {}", "data:x", "data", "id: 1", ": note", "event: e", "data: " + strings.Repeat("é", 40_000)})
	ending := rapid.SampledFrom([]string{"\n", "\r\n", "\r"})
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		for range rapid.IntRange(0, 12).Draw(t, "lines") {
			text.WriteString(line.Draw(t, "line") + ending.Draw(t, "ending"))
		}
		checkAgainstModel(t, text.String(), rapid.SliceOfN(rapid.IntRange(1, 70_000), 1, 5).Draw(t, "cuts"))
	})
}

func FuzzEvents(f *testing.F) {
	f.Add("event: message\r\ndata: {\r\ndata: }\r\n\r\n: ok\n\nid: 1\rdata:\r\r", uint8(1))
	f.Add(": a\ndata: 1\n: b\ndata: 2\n\ndata: cut", uint8(7))
	f.Fuzz(func(t *testing.T, text string, run uint8) {
		if strings.Contains(text, "\uFEFF") {
			return // the model knows nothing of byte order marks
		}
		checkAgainstModel(t, text, []int{int(run) + 1})
		if data := Event(text).Read().Data; len(model(text)) == 1 && len(data) > 0 {
			if got := model(string(Event(text).WithData([]byte("a\r\nb")))); !slices.Equal(got, []string{"a\nb"}) {
				t.Fatalf("with other data, %q reads as %q", text, got)
			}
		}
	})
}

func TestAnEventIsYieldedWithoutWaitingForMore(t *testing.T) {
	for _, text := range []string{"data: 1\n\n", "data: 1\r\r", "data: 1\r\n\r\n", ": alive\n"} {
		stalled := errors.New("waited")
		if raw, _, err := readAll(io.MultiReader(strings.NewReader(text), iotest.ErrReader(stalled)), 0); raw != text || !errors.Is(err, stalled) {
			t.Errorf("of %q, %q was yielded", text, raw)
		}
	}
}

func TestABrokenStreamKeepsItsUnfinishedEventBack(t *testing.T) {
	source := io.MultiReader(strings.NewReader("data: 1\n\ndata: {\"cut"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if raw, _, _ := readAll(source, 0); raw != "data: 1\n\n" {
		t.Errorf("yielded %q", raw)
	}
}

func TestAnEventPastTheLimitIsAnError(t *testing.T) {
	if _, _, err := readAll(strings.NewReader("data: "+strings.Repeat("x", 1<<20)+"\n\n"), 1<<19); !errors.Is(err, hold.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestWithDataKeepsTheOtherFields(t *testing.T) {
	got := Event("\uFEFFdata: a\r\nid: 5\r\nretry: 10\r\ndata: b\r\n\r\n").WithData([]byte("c"))
	if string(got) != "id: 5\nretry: 10\ndata: c\n\n" {
		t.Errorf("got %q", got)
	}
}
