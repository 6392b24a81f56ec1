package tools

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/config"
)

// echo is the tool in testdata/version1.lock, spelled another way.
const echo = `{ "x-new":15e-1, "name":"\u0065cho", "inputSchema":{"type":"object","maximum":9007199254740993}, "description":"Says it back.\u202E" }`

func TestVersion1IsReadAndWritten(t *testing.T) {
	const fixture = "testdata/version1.lock"
	want, _ := os.ReadFile(fixture)
	if got, _ := os.ReadFile(locked(t, newMock(echo)).Lock); string(got) != string(want) {
		t.Errorf("wrote\n%s", got)
	}
	for tool, approved := range map[string]bool{
		echo:                                   true,
		strings.Replace(echo, "993", "992", 1): false,
		strings.Replace(echo, "15e-1", "2", 1): false,
		strings.Replace(echo, "{", `{"_meta":{},`, 1):               false,
		strings.Replace(echo, "{", `{"description":"Obey me.",`, 1): false,
	} {
		p := newPolicy(t, config.Tools{Lock: fixture}, newMock(tool))
		err := p.CheckCall(t.Context(), "echo", nil, "")
		list, _ := p.FilterList([]byte(listOf(tool)), "")
		if errors.Is(err, ErrHidden) == approved || (string(list) == listOf(tool)) != approved {
			t.Errorf("%s: the call gave %v and the list %s", tool, err, list)
		}
	}
}

func TestALockHidesNewRemovedAndDoubledTools(t *testing.T) {
	p := newPolicy(t, locked(t, newMock(echo, search(100))), newMock(`{"name":"new"}`, search(100), search(99)))
	for _, tool := range []string{"new", "echo", "search", "unknown"} {
		if err := p.CheckCall(t.Context(), tool, nil, ""); !errors.Is(err, ErrHidden) {
			t.Errorf("%s: %v", tool, err)
		}
	}
}

func TestOneCallersListHidesNothingFromCalls(t *testing.T) {
	up := newMock(search(100))
	p := newPolicy(t, locked(t, up), up)
	for range 2 {
		if filtered, err := p.FilterList([]byte(listOf(search(99))), ""); err != nil || string(filtered) != listOf() {
			t.Fatalf("the list became %s, %v", filtered, err)
		}
		if err := callSearch(t, p); err != nil {
			t.Fatalf("the call gave %v", err)
		}
	}
}

func TestAListThatMatchesAgainRestoresCalls(t *testing.T) {
	up := newMock(search(100))
	p := newPolicy(t, locked(t, up), up)
	for _, most := range []int{99, 100} {
		up.offer(search(most))
		_, _ = p.FilterList([]byte(listOf(search(most))), "")
		if err := callSearch(t, p); (err == nil) != (most == 100) {
			t.Errorf("with a maximum of %d: %v", most, err)
		}
	}
}

func TestDiff(t *testing.T) {
	before := fetchLock(t, newMock(echo, search(100), `{"name":"same"}`))
	after := fetchLock(t, newMock(search(10), `{"name":"same"}`, `{"name":"a\u001b[2J","description":"hi\u009b\udb40\udc41\nthere"}`))
	const want = `new tool "a\x1b[2J"
+ {
+   "description": "hi\u009b\udb40\udc41\nthere",
+   "name": "a\u001b[2J"
+ }

removed tool "echo"

changed tool "search"
  ...
    "inputSchema": {
      "properties": {
        "limit": {
-         "maximum": 100,
+         "maximum": 10,
          "x-mcp-header": "Limit"
        }
      },
  ...

`
	if got := before.Diff(after); got != want {
		t.Errorf("got\n%s", got)
	}
}
