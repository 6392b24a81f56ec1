package auth

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// accounts is an accounts service that knows no key until it is told.
type accounts struct {
	*httptest.Server
	calls atomic.Int64
	// hold keeps replies back while it is locked.
	hold    sync.RWMutex
	replies sync.Map
}

type accountsReply struct {
	status int
	body   string
}

func startAccounts(t testing.TB) *accounts {
	a := &accounts{}
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.calls.Add(1)
		a.hold.RLock()
		defer a.hold.RUnlock()
		stored, _ := a.replies.LoadOrStore(r.Header.Get("Authorization"), accountsReply{status: http.StatusUnauthorized})
		reply := stored.(accountsReply)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(reply.status)
		_, _ = io.WriteString(w, reply.body)
	}))
	t.Cleanup(a.Close)
	return a
}

func (a *accounts) keys() *config.Keys {
	return &config.Keys{Source: config.KeysService, URL: a.URL + "/verify?token=hunter2"}
}

func (a *accounts) answer(key string, status int, body string) {
	a.replies.Store("Bearer "+key, accountsReply{status, body})
}

func (a *accounts) wasCalled(t *testing.T, times int64) {
	t.Helper()
	if calls := a.calls.Load(); calls != times {
		t.Fatalf("the service was called %d times, want %d", calls, times)
	}
}

func TestServiceReplies(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   error
		// owner is the id, account and plan.
		owner string
	}{
		{200, `{"id":"k1","account":"acme","plan":"pro","more":[]}`, nil, "k1/acme/pro"},
		{200, `{"id": 9007199254740993 ,"account":7,"plan":null}`, nil, "9007199254740993/7/"},
		{200, `{"id":"k\r\nX-Admin: 1"}`, nil, "k%0D%0AX-Admin: 1//"},
		{401, ``, ErrInvalid, ""},
		{404, `{"id":"k1"}`, ErrInvalid, ""},
		{403, `{"id":"k1"}`, ErrSuspended, ""},
		{200, `{"id":""}`, ErrUnverifiable, ""},
		{200, `{"id":null}`, ErrUnverifiable, ""},
		{200, `{"id":false}`, ErrUnverifiable, ""},
		{200, `{"id":"k1","plan":{}}`, ErrUnverifiable, ""},
		{200, `<html>`, ErrUnverifiable, ""},
		{200, `{"id":"k1"}` + strings.Repeat(" ", maxReplyBytes), ErrUnverifiable, ""},
		{201, `{"id":"k1"}`, ErrUnverifiable, ""},
		{302, `{"id":"k1"}`, ErrUnverifiable, ""},
		{429, ``, ErrUnverifiable, ""},
		{500, ``, ErrUnverifiable, ""},
	} {
		t.Run(strconv.Itoa(c.status), func(t *testing.T) {
			service := startAccounts(t)
			service.answer("key", c.status, c.body)
			if got := start(t, service.keys(), nil).asks("key", c.want); got != nil && got.ID+"/"+got.Account+"/"+got.Plan != c.owner {
				t.Errorf("got %+v, want %s", got, c.owner)
			}
			service.wasCalled(t, 1)
		})
	}
}

func TestAKeyThatWasValidIsAskedAboutAgainWhenItsVerdictAges(t *testing.T) {
	service := startAccounts(t)
	i := start(t, service.keys(), nil)
	service.answer("key", 200, `{"id":1}`)
	i.asks("key", nil)

	service.answer("key", 500, "")
	i.after(time.Minute - 1).admits("key")
	service.wasCalled(t, 1)
	i.after(1).refuses("key", ErrUnverifiable)

	service.answer("key", 403, "")
	i.refuses("key", ErrSuspended)
	service.answer("key", 200, `{"id":1}`)
	i.after(time.Minute).admits("key")

	service.answer("key", 401, "")
	i.after(time.Minute).refuses("key", ErrInvalid)
	i.refuses("key", ErrInvalid)
	service.wasCalled(t, 5)
	i.after(maxInvalidCache).refuses("key", ErrStranger)
}

func TestWithNoCacheAValidKeyIsStillNoStranger(t *testing.T) {
	service := startAccounts(t)
	keys := service.keys()
	keys.Cache = new(config.Duration(0))
	i := start(t, keys, nil)
	i.asks("key", ErrInvalid)
	service.answer("key", 200, `{"id":1}`)
	i.asks("key", nil)
	i.admits("key")
	service.wasCalled(t, 3)
}

func TestWrongKeysTakeBoundedMemoryOfTheirOwn(t *testing.T) {
	service := startAccounts(t)
	i := start(t, service.keys(), nil)
	padding := strings.Repeat("x", maxCredential-10)
	for n := range 2 * refusedBytes / maxCredential {
		i.asks(padding+strconv.Itoa(n), ErrInvalid)
	}
	service.answer("banned", 403, "")
	i.asks("banned", ErrSuspended)
	i.service.refused.cache.CleanUp()
	if refused, admitted := i.service.refused.cache.WeightedSize(), i.service.admitted.cache.EstimatedSize(); refused > refusedBytes || admitted != 0 {
		t.Errorf("%d bytes are held as refused, and %d keys as admitted", refused, admitted)
	}
}

func TestLookupsAreMergedAndOutliveTheirFirstCaller(t *testing.T) {
	service := startAccounts(t)
	service.answer("key", 200, `{"id":1}`)
	i := start(t, service.keys(), nil)

	service.hold.Lock()
	gone, leave := context.WithCancel(t.Context())
	leave()
	for range 10 {
		if _, err := i.Ask(gone, "key"); !errors.Is(err, ErrUnverifiable) {
			t.Errorf("a caller that left got %v", err)
		}
	}
	testbed.Eventually(t, 10*time.Second, "the service is asked", func() bool { return service.calls.Load() > 0 })
	time.AfterFunc(20*time.Millisecond, service.hold.Unlock)
	_, err := i.Ask(t.Context(), "key")
	must(t, err)
	service.wasCalled(t, 1)
}

func TestAnOutageIsLoggedOnceWithoutSecrets(t *testing.T) {
	service := startAccounts(t)
	service.Close()
	i := start(t, service.keys(), nil)
	for range 3 {
		i.after(time.Minute).asks("sesame", ErrUnverifiable)
	}
	if log := i.logged(1); strings.Contains(log, "hunter2") || strings.Contains(log, "sesame") || !strings.Contains(log, "refused") {
		t.Errorf("logged %s", log)
	}
}

func TestAKeyThatCannotBeSentIsNoOutage(t *testing.T) {
	i := start(t, startAccounts(t).keys(), nil)
	i.refuses("a\x00b", ErrInvalid)
	i.refuses(strings.Repeat("k", maxCredential+1), ErrInvalid)
}
