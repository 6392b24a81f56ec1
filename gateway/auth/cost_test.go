package auth

import (
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestACachedVerdictAllocatesNothing(t *testing.T) {
	issuer, service := testbed.StartIssuer(t), startAccounts(t)
	oauth := &config.OAuth{Issuer: issuer.URL}
	stored, served := start(t, fileKeys(t), oauth), start(t, service.keys(), oauth)
	service.answer("a.service.key", 200, `{"id":1}`)
	served.asks("a.service.key", nil)
	for credential, i := range map[string]*instance{
		stored.create(): stored, issuer.Token(resource): stored,
		"a.service.key": served, issuer.Token(resource): served,
	} {
		i.admits(credential)
		if n := testing.AllocsPerRun(100, func() { _, _ = i.verify(t.Context(), credential, resource, i.now) }); n != 0 {
			t.Errorf("%v allocations for %s", n, credential)
		}
	}
}

// manyKeys writes a file of 100,000 keys, which was last changed long ago.
func manyKeys(b *testing.B) (*config.Keys, []string) {
	keys := fileKeys(b)
	secrets := make([]string, 100_000)
	file := keyFile{Version: FormatVersion}
	for n := range secrets {
		secrets[n] = NewSecret()
		file.Keys = append(file.Keys, Key{Hash: HashOf(secrets[n]), Account: "account-" + strconv.Itoa(n), Plan: "pro", Created: time.Now().UTC()})
	}
	must(b, file.sortAndValidate())
	data, err := file.encode()
	must(b, err)
	testbed.WriteFile(b, keys.File, string(data))
	must(b, os.Chtimes(keys.File, time.Time{}, time.Now().Add(-time.Hour)))
	return keys, secrets
}

func BenchmarkCached(b *testing.B) {
	issuer := testbed.StartIssuer(b)
	keys, secrets := manyKeys(b)
	i := start(b, keys, &config.OAuth{Issuer: issuer.URL})
	run := func(name string, credentials ...string) {
		b.Run(name, func(b *testing.B) {
			verify := func(credential string) {
				if _, err := i.Verify(b.Context(), credential, resource); err != nil {
					b.Fatal(err)
				}
			}
			for _, credential := range credentials {
				verify(credential)
			}
			b.ReportAllocs()
			for n := 0; b.Loop(); n++ {
				verify(credentials[n%len(credentials)])
			}
		})
	}
	run("one key", secrets[0])
	run("every key in turn", secrets...)
	run("1 KB token", issuer.Token(resource, strings.Repeat("s", 500)))
}

func BenchmarkKeyFile(b *testing.B) {
	keys, _ := manyKeys(b)
	i := start(b, keys, nil)
	run := func(name string, once func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				once()
			}
		})
	}
	run("load", func() { start(b, keys, nil) })
	run("create", func() { i.create() })
	run("list", func() { i.command(http.MethodGet, "/keys", "", http.StatusOK) })
}
