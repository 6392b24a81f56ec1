package killswitch

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/config"
)

func stored(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "switch.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFormat1Opens(t *testing.T) {
	s, err := Open(stored(t, `{"format":1,"off":true,"retry_after":"10m","changed":1798891200000}`))
	if err != nil {
		t.Fatal(err)
	}
	if want := (State{Format: 1, Off: true, RetryAfter: config.Duration(10 * time.Minute), Changed: 1798891200000}); s.State() != want {
		t.Errorf("read %+v", s.State())
	}
}

func TestAnUnreadableFileIsNotTakenForOn(t *testing.T) {
	for _, text := range []string{`{"format":1,"off":tr`, `{"format":2,"off":true}`, ``} {
		if _, err := Open(stored(t, text)); err == nil || !strings.Contains(err.Error(), "switch.json") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestAChangeOutranksOneFromAClockThatIsAhead(t *testing.T) {
	path := stored(t, `{"format":1,"off":true,"changed":99999999999999}`)
	s, _ := Open(path)
	if err := s.Set(context.Background(), nil, false, 0); err != nil {
		t.Fatal(err)
	}
	if again, err := Open(path); err != nil || again.State().Off {
		t.Errorf("still off after a restart, %v", err)
	}
}
