// Package proxy serves each workspace on an origin of its own, to those who may
// enter it, from any replica.
package proxy

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"atrium.dev/atrium/internal/fault"
	"atrium.dev/atrium/internal/gateway"
	"atrium.dev/atrium/internal/identity"
	"atrium.dev/atrium/internal/workspace"
)

// ConsolePath is the console's page that signs a visitor in to a workspace.
const ConsolePath = "/enter"

const (
	// passLifetime is how long an admission is remembered, and how often an open
	// socket needs a new one.
	passLifetime = time.Second
	maxPasses    = 50_000
)

var requestCount = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "atrium_workspace_requests_total", Help: "Requests passed to workspaces, by tenant.",
}, []string{"tenant"})

// Proxy stands before the gateway, and takes the requests for workspaces' hosts.
type Proxy struct {
	Workspaces *workspace.Directory
	Users      *identity.Authenticator
	Activity   *workspace.Activity
	Log        *slog.Logger
	Next       http.Handler

	prepare   sync.Once
	passes    *expirable.LRU[passKey, *pass]
	transport http.RoundTripper
	buffers   bufferPool
}

type passKey struct{ host, credential string }

// pass is one visitor's admission to one workspace.
type pass struct {
	workspace.Target
	requests prometheus.Counter
	forward  http.Handler
}

// ServeHTTP implements http.Handler.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	host, isWorkspace := p.Workspaces.HostIn(r.Host)
	if !isWorkspace {
		p.Next.ServeHTTP(w, r)
		return
	}
	p.prepare.Do(func() {
		p.passes, p.transport = expirable.NewLRU[passKey, *pass](maxPasses, nil, passLifetime), newTransport()
	})
	if r.URL.Path == workspace.EnterPath {
		p.enter(w, r, host)
		return
	}
	if fromAnotherOrigin(r) {
		p.refuse(w, r, host, fault.Forbidden("a page of another origin cannot make this request"))
		return
	}
	admitted, err := p.admit(r, host)
	if err != nil {
		p.refuse(w, r, host, err)
		return
	}
	admitted.requests.Inc()
	p.Activity.Note(admitted.Target, r.Method)
	ctx, end := context.WithCancel(r.Context())
	defer end()
	defer time.AfterFunc(passLifetime, func() { p.supervise(ctx, r, host, admitted.Address, end) }).Stop()
	admitted.forward.ServeHTTP(w, r.WithContext(ctx))
}

var errNotRunning = fault.Conflict("the workspace is not running")

func (p *Proxy) admit(r *http.Request, host string) (*pass, error) {
	key := passKey{host, p.Users.SiteCredential(r)}
	if known, recent := p.passes.Peek(key); recent {
		return known, nil
	}
	user, err := p.Users.AuthenticateSite(r, host)
	if err != nil {
		return nil, err
	}
	target, err := p.Workspaces.Admit(r.Context(), user, host)
	if err != nil {
		return nil, err
	}
	if target.Address == "" {
		return nil, errNotRunning
	}
	admitted := &pass{Target: target, requests: requestCount.WithLabelValues(target.Workspace.Namespace), forward: p.forwarder(target)}
	if key.credential != "" {
		p.passes.Add(key, admitted)
	}
	return admitted, nil
}

// supervise closes a socket or a download once its visitor has lost access. An
// outage is no verdict, so it ends nothing.
func (p *Proxy) supervise(ctx context.Context, r *http.Request, host, address string, end func()) {
	for tick := time.Tick(passLifetime); ; {
		switch admitted, err := p.admit(r, host); {
		case err == nil && admitted.Address == address:
			p.Activity.Note(admitted.Target, r.Method)
		case err == nil || fault.KindOf(err) != fault.KindUnavailable && fault.KindOf(err) != fault.KindInternal:
			end()
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// fromAnotherOrigin lets other pages do nothing but link to the workspace. A
// sibling workspace is of the same site, so SameSite cookies do not stop it.
func fromAnotherOrigin(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		_, host, _ := strings.Cut(origin, "://")
		return !strings.EqualFold(host, r.Host)
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "same-site" || site == "cross-site") && (r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document")
}

func (p *Proxy) enter(w http.ResponseWriter, r *http.Request, host string) {
	next := gateway.LocalPath(r.URL.Query().Get("next"))
	w.Header().Set("Cache-Control", "no-store")
	switch err := p.Users.Sessions.EnterSite(w, r, host, r.URL.Query().Get("code")); {
	case err == nil || fault.KindOf(err) == fault.KindUnauthenticated: // A used link leads to the usual sign-in.
		http.Redirect(w, r, next, http.StatusSeeOther)
	default:
		p.refuse(w, r, host, err)
	}
}

// refuse sends a person to the console, which signs them in, offers to start the
// workspace, or explains. A program gets the error.
func (p *Proxy) refuse(w http.ResponseWriter, r *http.Request, host string, err error) {
	problem := gateway.ProblemOf(err)
	w.Header().Set("Cache-Control", "no-store")
	switch {
	case problem.Status >= http.StatusInternalServerError:
		p.Log.Error("cannot admit a visitor to a workspace", "host", host, "error", err)
	case r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html") && !fromAnotherOrigin(r):
		page := p.Workspaces.Console.JoinPath(ConsolePath)
		page.RawQuery = url.Values{"host": {host}, "next": {r.URL.RequestURI()}}.Encode()
		http.Redirect(w, r, page.String(), http.StatusSeeOther)
		return
	}
	http.Error(w, problem.Message, problem.Status)
}
