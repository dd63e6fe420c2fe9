package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"atrium.dev/atrium/test/peer"
	"atrium.dev/atrium/test/platform"
)

// browser is a Chromium that fails its test if a page logs an error.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	t.Helper()
	// No name resolves, so Chromium reaches nothing but the addresses that it is given.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(peer.Program(t, "chromium")), chromedp.NoSandbox,
		chromedp.WSURLReadTimeout(platform.Patience), chromedp.WindowSize(1280, 800), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, release := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeBrowser := chromedp.NewContext(allocator)
	var mutex sync.Mutex
	var problems []string
	t.Cleanup(func() {
		closeBrowser()
		release()
		mutex.Lock()
		defer mutex.Unlock()
		for _, problem := range problems {
			t.Errorf("the browser's console: %s", problem)
		}
	})
	must(t, chromedp.Listen(ctx, func(event any) {
		mutex.Lock()
		defer mutex.Unlock()
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			if !inWorkspace(event.ExceptionDetails.URL + event.ExceptionDetails.Exception.Description) {
				problems = append(problems, event.ExceptionDetails.Text+" "+event.ExceptionDetails.Exception.Description)
			}
		case *log.EventEntryAdded:
			// A visitor who is refused gets a page whose status is an error.
			if event.Entry.Level == "error" && !inWorkspace(event.Entry.URL+event.Entry.Text) && !strings.Contains(event.Entry.URL, "/enter?") {
				problems = append(problems, event.Entry.Text+" "+event.Entry.URL)
			}
		case *page.EventJavascriptDialogOpening:
			if event.Type != page.DialogTypeConfirm && !inWorkspace(event.URL) {
				problems = append(problems, "a script opened a dialog: "+event.Message)
			}
			go func() {
				_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
			}()
		}
	}))
	return browser{t: t, ctx: ctx}
}

// inWorkspace picks out what a workspace's own pages report, which is not Atrium's to answer for.
func inWorkspace(report string) bool { return strings.Contains(report, ".localhost:") }

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, platform.Patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, actions...))
}

func (b browser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("location.assign(%q)", address)))
}

// until waits for an expression to be true, through any navigation.
func (b browser) until(format string, args ...any) {
	b.t.Helper()
	expression := fmt.Sprintf(format, args...)
	platform.Within(b.t, time.Minute, func() error {
		type outcome struct {
			Holds bool
			Page  string
		}
		result, err := chromedp.Run(b.ctx, chromedp.Evaluate[outcome](`({holds: document.readyState == "complete" && !!(`+expression+`), page: location + "\n" + document.body.innerText})`))
		return holds(err == nil && result.Holds, "%s: %v\n%s", expression, err, result.Page)
	})
}

func (b browser) sees(selector, text string) {
	b.t.Helper()
	b.until(`[...document.querySelectorAll(%q)].some(found => found.textContent.includes(%q))`, selector, text)
}

// press focuses the element with that text, and presses Enter, as a keyboard's user would.
func (b browser) press(selector, text string) {
	b.t.Helper()
	b.until(`(found => found && (found.focus(), document.activeElement == found))([...document.querySelectorAll(%q)].find(found => found.textContent.includes(%q)))`, selector, text)
	b.do(chromedp.KeyEvent("\r"))
}

func (b browser) fill(selector, text string) {
	b.t.Helper()
	b.until(`(field => field && (field.value = %q, true))(document.querySelector(%q))`, text, selector)
}

// look checks that the page fits a phone. It saves pictures of it in both themes
// if ATRIUM_TEST_SCREENSHOTS names a folder.
func (b browser) look(name string) {
	b.t.Helper()
	for _, view := range []struct {
		theme string
		width int64
	}{{"phone", 375}, {"dark", 1280}, {"light", 1280}} {
		scheme := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: strings.Replace(view.theme, "phone", "light", 1)}}
		b.do(chromedp.EmulateViewport(view.width, 560))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: scheme})
		must(b.t, err)
		overflow, err := chromedp.Run(b.ctx, chromedp.Evaluate[int]("document.documentElement.scrollWidth - innerWidth"))
		if must(b.t, err); overflow > 0 {
			b.t.Errorf("the page %s is %d pixels too wide at %d", name, overflow, view.width)
		}
		if dir := os.Getenv("ATRIUM_TEST_SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			must(b.t, err)
			must(b.t, os.WriteFile(filepath.Join(dir, name+"-"+view.theme+".png"), picture, 0o600))
		}
	}
}

func signedInBrowser(t *testing.T, user platform.User) browser {
	t.Helper()
	b := newBrowser(t)
	b.open(strings.TrimSpace(user.Run(t, "console")))
	b.press("main button", "")
	b.sees("#user", user.Name)
	return b
}
