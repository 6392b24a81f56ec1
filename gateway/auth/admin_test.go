package auth

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/mcpgate/mcpgate/config"
)

func TestListingIsOldestFirstAndHoldsNoHash(t *testing.T) {
	i := start(t, fileKeys(t), nil)
	if list := i.command(http.MethodGet, "/keys", "", http.StatusOK); list != "[]" {
		t.Errorf("with no keys the list is %s", list)
	}
	past := time.Now().Add(-time.Hour)
	for age, key := range []Key{
		{Hash: Hash(strings.Repeat("a", 64)), Account: "other"},
		{Hash: Hash(strings.Repeat("b", 64)), Account: "acme"},
		{Hash: Hash(strings.Repeat("c", 64)), Account: "acme", Expires: past},
	} {
		key.Created = past.AddDate(0, 0, -age)
		must(t, i.stored.store.Add(t.Context(), key))
	}
	i.account("suspend")

	list := i.command(http.MethodGet, "/keys", "", http.StatusOK)
	var keys []KeyInfo
	must(t, json.Unmarshal([]byte(list), &keys))
	if len(keys) != 3 || keys[0].Status != KeyExpired || keys[1].Status != KeySuspended || keys[2].Status != KeyActive ||
		keys[2].ID != strings.Repeat("a", 16) || strings.Contains(list, strings.Repeat("a", 17)) {
		t.Errorf("got %s", list)
	}
}

func TestAdminRefusals(t *testing.T) {
	i := start(t, fileKeys(t), nil)
	taken := `"sha256":"` + string(HashOf(i.create())) + `"`
	free := `"sha256":"` + string(HashOf("free")) + `"`
	for _, c := range []struct {
		request, body string
		status        int
		want          string
	}{
		{"POST /keys", `{` + taken + `,"account":"a"}`, 409, "already exists"},
		{"POST /keys", `{` + free + `}`, 400, "needs an account"},
		{"POST /keys", `{` + free + `,"account":"a\u001b[2J"}`, 400, "the account must be"},
		{"POST /keys", `{` + free + `,"account":"a","plan":"pro "}`, 400, "the plan must be"},
		{"POST /keys", `{` + free + `,"account":"` + strings.Repeat("a", 129) + `"}`, 400, "128 bytes"},
		{"POST /keys", `{` + free + `,"account":"a","expires":"1h"}`, 400, "cannot be read"},
		{"POST /keys", `{"sha256":"abc","account":"a"}`, 400, "64 hexadecimal"},
		{"DELETE /keys/abc", "", 404, "no key has that id"},
		{"POST /accounts/suspend", `{"account":"acne"}`, 404, "no key belongs"},
		{"PUT /keys", "", 404, "no such route"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		if reply := i.command(method, path, c.body, c.status); !strings.HasPrefix(reply, `{"error":"`) || !strings.Contains(reply, c.want) {
			t.Errorf("%s %s: got %s, want %q", c.request, c.body, reply, c.want)
		}
	}
}

func TestAdminSaysWhenKeysAreNotStored(t *testing.T) {
	for want, keys := range map[string]*config.Keys{"stores no keys": nil, "accounts service": startAccounts(t).keys()} {
		if reply := start(t, keys, nil).command(http.MethodGet, "/keys", "", http.StatusConflict); !strings.Contains(reply, want) {
			t.Errorf("got %s, want %q", reply, want)
		}
	}
}
