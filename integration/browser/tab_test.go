// Package browser_test opens the gateway's pages in Chromium, and calls the
// gateway from a page on another origin.
package browser_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/mcpgate/mcpgate/gateway/demo"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// markup adds an element to any page that takes it for HTML, and has nowhere to break a line.
var markup = "<img/src=x/id=injected>" + strings.Repeat("W", 90)

// tab is a browser with one page open, at the width of a small phone.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu                   sync.Mutex
	complaints, requests []string
}

func open(t *testing.T, address string) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testbed.Program(t, "chromium", "Debian's chromium")),
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it starts no other way
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	ctx, stopWaiting := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(stopWaiting)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stopBrowser)
	b := &tab{t: t}
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(b.note))
	t.Cleanup(closeTab)

	b.ctx = ctx
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(320, 640), chromedp.Navigate(address)); err != nil {
		t.Fatal(err)
	}
	return b
}

func (b *tab) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.URL)
	case *log.EventEntryAdded:
		b.complaints = append(b.complaints, e.Entry.Text)
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, e.ExceptionDetails.Exception.Description)
	}
}

func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// shows waits until each text is visible in the first element that selector finds.
func (b *tab) shows(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		testbed.Eventually(b.t, 20*time.Second, selector+" shows "+text, func() bool {
			return strings.Contains(evaluate[string](b, `document.querySelector("`+selector+`")?.innerText ?? ""`), text)
		})
	}
}

// isSound checks what must hold of either page.
func (b *tab) isSound() {
	b.t.Helper()
	if evaluate[bool](b, `document.querySelector("img") !== null`) {
		b.t.Error("text was taken for markup")
	}
	if spill := evaluate[int](b, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); spill > 0 {
		b.t.Errorf("the page is %d pixels wider than a phone", spill)
	}
	if light, dark := b.background("light"), b.background("dark"); light == dark {
		b.t.Errorf("the background is %s in dark mode too", light)
	}

	own := evaluate[string](b, `location.host + location.pathname`)
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.complaints) > 0 {
		b.t.Errorf("the console has %q", b.complaints)
	}
	isOther := func(request string) bool {
		u, err := url.Parse(request)
		return err != nil || u.Scheme != "data" && u.Host+u.Path != own
	}
	if len(b.requests) == 0 || slices.ContainsFunc(b.requests, isOther) {
		b.t.Errorf("want requests for the page's own URL alone; got %q", b.requests)
	}
}

func (b *tab) background(scheme string) string {
	b.t.Helper()
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
		b.t.Fatal(err)
	}
	return evaluate[string](b, `getComputedStyle(document.body).backgroundColor`)
}

// serve runs handler until the test ends, and returns its host:port.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func startDemo(t *testing.T) string { return serve(t, demo.Handler()) }
