package config

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestRates(t *testing.T) {
	for text, want := range map[string]Rate{
		"600/1m": {600, time.Minute}, "600/m": {600, time.Minute}, "600/MIN": {600, time.Minute},
		"5000/day": {5000, day}, "1/30d": {1, 30 * day}, "9/1d12h": {9, 36 * time.Hour}, "3/1.5s": {3, 1500 * time.Millisecond},
		"4/concurrent": {4, 0}, "off": {Off, 0}, "OFF": {Off, 0},
	} {
		if got, err := ParseRate(text); err != nil || got != want {
			t.Errorf("ParseRate(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "600", "0/1m", "-1/1m", "1.5/1m", "1/500ms", "1/31d", "1/60", "1/-1m", "1/month", "off/1m", "1/", "99999999999/1m", "1/1d-1h"} {
		if got, err := ParseRate(text); err == nil {
			t.Errorf("ParseRate(%q) = %v; want an error", text, got)
		}
	}
}

func FuzzRate(f *testing.F) {
	for _, seed := range []string{"600/1m", "5000/day", "4/concurrent", "off", "1/1d12h", "1/0.5d", "1/99999d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rate, err := ParseRate(text)
		if err != nil {
			return
		}
		if !rate.IsOff() && (rate.Count < 1 || rate.Window != 0 && (rate.Window < MinWindow || rate.Window > MaxWindow)) {
			t.Fatalf("%q gives %+v, which is out of range", text, rate)
		}
		if again, err := ParseRate(rate.String()); err != nil || again != rate {
			t.Fatalf("%q is written %q, which reads as %v, %v", text, rate, again, err)
		}
	})
}

func FuzzOrigin(f *testing.F) {
	for _, seed := range []string{"https://a.example", "http://[::1]:80", "null", "https://a.example/", "https://u@a.example", "chrome-extension://abc", "http://localhost#.evil"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		origin, ok := ParseOrigin(text)
		if !ok {
			return
		}
		rest, found := strings.CutPrefix(strings.ToLower(text), origin.Scheme+"://")
		if !found || strings.ContainsAny(rest, "/?#@\\ \r\n") || !strings.HasPrefix(strings.TrimPrefix(rest, "["), origin.Host) {
			t.Fatalf("%q was read as %+v", text, origin)
		}
	})
}

func TestUpstreams(t *testing.T) {
	for text, want := range map[string]Upstream{
		"localhost:3000":           {Network: "tcp", Address: "localhost:3000", Host: "localhost:3000"},
		":3000":                    {Network: "tcp", Address: "localhost:3000", Host: "localhost:3000"},
		"HTTP://mcp/api/?tenant=1": {Network: "tcp", Address: "mcp:80", Host: "mcp", Path: "/api/", Query: "tenant=1"},
		"https://[::1]":            {Network: "tcp", Address: "[::1]:443", Host: "[::1]", TLS: true},
		"unix//run/mcp.sock":       {Network: "unix", Address: "/run/mcp.sock", Host: "localhost"},
	} {
		if got, err := ParseUpstream(text); err != nil || got != want {
			t.Errorf("ParseUpstream(%q) = %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "3000", "h2c://mcp:80", "mcp:99999", "mcp:port", "http://user:hunter2@mcp", "http://"} {
		if _, err := ParseUpstream(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("ParseUpstream(%q) gives the error %v", text, err)
		}
	}
}

func TestGlobs(t *testing.T) {
	globs := Globs{"admin_*", "tools/*", "v?", "[xy]z"}
	for name, want := range map[string]bool{
		"admin_": true, "admin_a/b": true, "tools/call": true, "v1": true, "vé": true, "yz": true,
		"Admin_x": false, "xadmin_": false, "v12": false, "tools": false, "": false,
	} {
		if got := globs.Match(name); got != want {
			t.Errorf("Match(%q) = %v", name, got)
		}
	}
}

func TestJSONSaysItAllAndSurvivesARoundTrip(t *testing.T) {
	var written Gateway
	if err := json.Unmarshal([]byte(`{"max_body":"64KiB","max_batch":"off","cache_lists":60000000000,
		"limits":[{"name":"a","rate":"5/day","from":[{"cidr":"10.0.0.0/8","count":"off"}],"retry_after":"1m30s"}]}`), &written); err != nil {
		t.Fatal(err)
	}
	if written.MaxBody != 65536 || written.MaxBatch != Off || written.CacheLists != Duration(time.Minute) || written.Limits[0].Rate != (Rate{5, day}) {
		t.Fatalf("read %+v", written)
	}
	complete := written.WithDefaults()
	data, err := json.Marshal(complete)
	var again Gateway
	if err = errors.Join(err, json.Unmarshal(data, &again)); err != nil || !reflect.DeepEqual(again, complete) {
		t.Fatalf("%s reads back as %+v, %v", data, again, err)
	}
}

func TestResolveLeavesSecretsOutOfTheOriginal(t *testing.T) {
	written := Gateway{Redis: &Redis{URL: "redis://:{env.A}@r"}, UpstreamHeaders: []Header{{Name: "X-Key", Value: "Bearer {file./k}"}}}
	resolved, err := written.Resolve(func(string) (string, error) { return "hunter2\r\n", nil })
	if err != nil || resolved.Redis.URL != "redis://:hunter2@r" || resolved.UpstreamHeaders[0].Value != "Bearer hunter2" {
		t.Fatalf("resolved to %+v, %v", resolved, err)
	}
	if data, _ := json.Marshal(written); strings.Contains(string(data), "hunter2") {
		t.Fatalf("the original became %s", data)
	}
	if _, err := written.Resolve(func(string) (string, error) { return "", nil }); err == nil || !strings.Contains(err.Error(), "{file./k} is empty") {
		t.Fatalf("an empty secret gives %v", err)
	}
}

func TestReadTextTakesWhatWindowsSaves(t *testing.T) {
	for name, data := range map[string]string{"plain": "é", "BOM": "\xef\xbb\xbfé", "UTF-16LE": "\xff\xfe\xe9\x00", "UTF-16BE": "\xfe\xff\x00\xe9"} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadText(path); err != nil || string(got) != "é" {
			t.Errorf("%s reads as %q, %v", name, got, err)
		}
	}
}
