package auth_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/gateway/auth"
	"github.com/mcpgate/mcpgate/gateway/auth/storetest"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *auth.File {
	t.Helper()
	file, err := auth.OpenFile(path)
	check(t, err)
	return file
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func holding(t *testing.T, text string) string {
	t.Helper()
	return testbed.WriteFile(t, filepath.Join(t.TempDir(), "keys.json"), text)
}

func TestFile(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (auth.Store, auth.Store) {
		path := filepath.Join(t.TempDir(), "not", "there", "keys.json")
		return open(t, path), open(t, path)
	})
}

func TestVersion1IsReadAndWritten(t *testing.T) {
	fixture := read(t, "testdata/keys-v1.json")
	created := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	active := auth.Key{Hash: auth.HashOf("mcpg_0000000000000000000000000000000000000001"), Account: "acme", Plan: "pro", Created: created, Expires: created.AddDate(100, 0, 0)}
	suspended := auth.Key{Hash: auth.HashOf("mcpg_0000000000000000000000000000000000000002"), Account: "late-payer", Created: created}
	for _, text := range []string{fixture, "\ufeff" + strings.ReplaceAll(fixture, "\n", "\r\n")} {
		storetest.Holds(t, open(t, holding(t, text)), auth.Entry{Key: active}, auth.Entry{Key: suspended, Suspended: true})
	}

	path := holding(t, "")
	file := open(t, path)
	check(t, file.Add(t.Context(), active))
	check(t, file.Add(t.Context(), suspended))
	check(t, file.SetSuspended(t.Context(), "late-payer", true))
	if written := read(t, path); written != fixture {
		t.Errorf("wrote:\n%s", written)
	}
}

func TestAFileThatCannotBeReadIsNeverOverwritten(t *testing.T) {
	key := `{"sha256":"` + strings.Repeat("a", 64) + `","account":"acme"}`
	for text, want := range map[string]string{
		`{"version":1,"keys":[` + key:                    "is damaged",
		`{"version":1,"keys":[` + key + `,` + key + `]}`: "twice",
		`{"version":1,"keys":[{"sha256":"abc"}]}`:        "key number 1",
		`{"version":1,"keys":[],"note":"mine"}`:          "is damaged",
		`{"keys":[]}`:                                    "no known format version",
		`null`:                                           "is damaged",
		"\x00\x00\x00":                                   "is damaged",
		`{"keys":{"new":"shape"},"version":2}`:           "upgrade mcpgate",
	} {
		path := holding(t, "")
		file := open(t, path)
		testbed.WriteFile(t, path, text)
		_, opening := auth.OpenFile(path)
		_, listing := file.List(t.Context())
		for _, err := range []error{opening, listing, file.Add(t.Context(), storetest.NewKey("acme"))} {
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
				t.Errorf("%q: got %v, want %q", text, err, want)
			}
		}
		if read(t, path) != text {
			t.Errorf("%q was overwritten", text)
		}
	}
}

func TestAChangeThatLooksLikeNoneIsNoticed(t *testing.T) {
	fixture := read(t, "testdata/keys-v1.json")
	path := holding(t, fixture)
	stamp := time.Now().Add(time.Second)
	check(t, os.Chtimes(path, stamp, stamp))
	file := open(t, path)
	before, _ := file.Revision(t.Context())

	testbed.WriteFile(t, path, strings.Replace(fixture, "acme", "emca", 1))
	check(t, os.Chtimes(path, stamp, stamp))
	if after, err := file.Revision(t.Context()); err != nil || after == before {
		t.Errorf("the revision went from %q to %q, %v", before, after, err)
	}
}

func TestALinkAndPermissionsSurviveAChange(t *testing.T) {
	target, link := holding(t, ""), filepath.Join(t.TempDir(), "link.json")
	check(t, os.Chmod(target, 0o640))
	check(t, os.Symlink(target, link))
	key := storetest.NewKey("acme")
	check(t, open(t, link).Add(t.Context(), key))
	storetest.Holds(t, open(t, target), auth.Entry{Key: key})
	info, err := os.Stat(target)
	check(t, err)
	if info.Mode().Perm() != 0o640 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestAFailedWriteChangesNothing(t *testing.T) {
	// The name leaves room for the lock's suffix, but not for a temporary file's.
	file := open(t, filepath.Join(t.TempDir(), strings.Repeat("k", 250)))
	if err := file.Add(t.Context(), storetest.NewKey("acme")); err == nil || !strings.Contains(err.Error(), "cannot write") {
		t.Fatalf("got %v", err)
	}
	storetest.Holds(t, file)
}
