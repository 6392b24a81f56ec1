package tools

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
)

var validating = config.Tools{Validate: true}

func TestFirstCallersShareOneFetch(t *testing.T) {
	up := newMock(search(10))
	p := newPolicy(t, validating, up)
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			if callSearch(t, p) == nil {
				t.Error("a first call was not validated")
			}
		})
	}
	callers.Wait()
	if lists, _ := up.counts(); lists != 1 {
		t.Errorf("%d fetches", lists)
	}
}

func TestRefreshKeepsTheLastGoodListing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := newMock(search(100))
		var changes atomic.Int32
		p, _ := New(validating, up, func() { changes.Add(1) }, zap.NewNop())
		defer p.Close()
		after := func(d time.Duration, refused bool, wantChanges int32) {
			t.Helper()
			time.Sleep(d)
			if err := callSearch(t, p); (err != nil) != refused || changes.Load() != wantChanges {
				t.Fatalf("the call gave %v, after %d changes", err, changes.Load())
			}
		}
		after(0, false, 0)
		after(61*time.Second, false, 0)
		up.offer(search(10))
		after(50*time.Second, false, 0)
		after(10*time.Second, true, 1)
		up.misbehave(down)
		after(5*time.Minute, true, 1)

		p.Close()
		_, before := up.counts()
		p.Changed()
		after(time.Hour, true, 1)
		if _, visits := up.counts(); visits != before {
			t.Error("a closed policy contacted the upstream")
		}
	})
}

func TestTheCallAfterAChangeIsJudgedByTheNewList(t *testing.T) {
	up := newMock(search(100))
	p := newPolicy(t, validating, up)
	for _, most := range []int{100, 10, 100} {
		up.offer(search(most))
		p.Changed()
		if err := callSearch(t, p); (err == nil) != (most == 100) {
			t.Errorf("with a maximum of %d: %v", most, err)
		}
	}
}

func TestAStormOfChangesNeitherHammersNorDelays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := newMock(search(100))
		p := newPolicy(t, validating, up)
		began := time.Now()
		for range 1000 {
			p.Changed()
			_ = callSearch(t, p)
			time.Sleep(10 * time.Millisecond)
		}
		if lists, _ := up.counts(); lists > changeBurst+10 || time.Since(began) != 10*time.Second {
			t.Errorf("%d fetches in %v", lists, time.Since(began))
		}
		up.offer(search(10))
		p.Changed()
		time.Sleep(2 * changeEvery)
		if callSearch(t, p) == nil {
			t.Error("the last change was lost")
		}
	})
}

func TestAHangingUpstreamDelaysOnlyTheFirstCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := newMock(search(10))
		up.misbehave(hang)
		p := newPolicy(t, validating, up)
		var waited time.Duration
		for range 100 {
			began := time.Now()
			if err := callSearch(t, p); err != nil {
				t.Fatal(err)
			}
			waited += time.Since(began)
			time.Sleep(time.Second)
		}
		if waited != Patience {
			t.Errorf("calls waited %v in all", waited)
		}
		began := time.Now()
		if p.Close(); time.Since(began) > lastWords {
			t.Errorf("closing took %v", time.Since(began))
		}
	})
}

func TestALockWaitsForTheUpstreamToReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := newMock(search(100))
		p := newPolicy(t, locked(t, up), up)
		up.misbehave(down)
		_, before := up.counts()
		for range 300 {
			if err := callSearch(t, p); !errors.Is(err, ErrNoCatalogue) || p.Ready(t.Context()) == nil {
				t.Fatal(err)
			}
			time.Sleep(100 * time.Millisecond)
		}
		if _, visits := up.counts(); visits-before > 70 {
			t.Errorf("%d requests in 30 s", visits-before)
		}
		up.misbehave(nil)
		time.Sleep(firstRetry)
		if err := callSearch(t, p); err != nil {
			t.Error(err)
		}
	})
}

func TestEndlessListsAreAnError(t *testing.T) {
	padding := strings.Repeat("x", 4<<20)
	for want, list := range map[string]func(string) string{
		"loop":       func(string) string { return `{"tools":[],"nextCursor":"again"}` },
		"1000 pages": func(cursor string) string { return `{"tools":[],"nextCursor":"` + cursor + `x"}` },
		"32 MiB":     func(cursor string) string { return `{"tools":[],"nextCursor":"` + cursor + `x","p":"` + padding + `"}` },
	} {
		if _, err := fetch(t.Context(), &mock{list: list}, ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestErrorsNameNoSession(t *testing.T) {
	up := newMock()
	up.misbehave(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Session-Id") != "" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Mcp-Session-Id", "secret")
		up.serve(w, r)
	})
	if _, err := fetch(t.Context(), up, lastLegacyRevision); err == nil || strings.Contains(err.Error(), "secret") {
		t.Error(err)
	}
}
