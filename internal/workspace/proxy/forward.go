package proxy

import (
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"atrium.dev/atrium/internal/identity"
	"atrium.dev/atrium/internal/workspace"
)

// standardHeaders reach every workspace. A list of what passes, unlike one of what
// does not, also drops the identity headers of proxies that nobody thought of.
var standardHeaders = sets.New(
	"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Pragma", "User-Agent", "Origin", "Referer", "Service-Worker", "Last-Event-Id",
	"Content-Type", "Content-Length", "Content-Encoding", "Content-Range", "Content-Disposition",
	"Range", "If-Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since",
	"Connection", "Upgrade", "Te", "Sec-Websocket-Key", "Sec-Websocket-Version", "Sec-Websocket-Protocol", "Sec-Websocket-Extensions",
	"Sec-Fetch-Dest", "Sec-Fetch-Mode", "Sec-Fetch-Site", "X-Requested-With", "X-Xsrftoken", "X-Xsrf-Token", "X-Csrf-Token",
)

func newTransport() http.RoundTripper {
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext, DisableCompression: true,
		MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 256 << 10,
	}
}

type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte {
	if buffer, reused := b.pool.Get().(*[32 << 10]byte); reused {
		return buffer[:]
	}
	return make([]byte, 32<<10)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[32 << 10]byte)(buffer)) }

func (p *Proxy) forwarder(target workspace.Target) http.Handler {
	return &httputil.ReverseProxy{
		Transport: p.transport, BufferPool: &p.buffers, ModifyResponse: confine, ErrorLog: slog.NewLogLogger(p.Log.Handler(), slog.LevelDebug),
		Rewrite: func(forward *httputil.ProxyRequest) {
			out := forward.Out
			out.URL.Scheme, out.URL.Host, out.URL.RawQuery = "http", target.Address, forward.In.URL.RawQuery
			for name := range out.Header {
				if !standardHeaders.Has(name) && !allowedHeader(target.Class.Headers, name) {
					delete(out.Header, name)
				}
			}
			for _, cookie := range forward.In.Cookies() {
				if allowedCookie(target.Class.Cookies, cookie.Name) {
					out.AddCookie(cookie)
				}
			}
			out.Header["X-Forwarded-Proto"] = []string{p.Workspaces.Console.Scheme}
			target.Prove(out)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, "the workspace does not answer", http.StatusBadGateway)
		},
	}
}

// allowedHeader never passes those that carry Atrium's credentials, whatever a class says.
func allowedHeader(allowed []string, name string) bool {
	return name != "Authorization" && name != "Cookie" && name != identity.ProxySecretHeader &&
		slices.ContainsFunc(allowed, func(each string) bool { return strings.EqualFold(each, name) })
}

func isAtriums(cookie string) bool {
	return strings.HasPrefix(strings.TrimPrefix(cookie, "__Host-"), "atrium-")
}

func allowedCookie(allowed []string, name string) bool {
	return !isAtriums(name) && slices.ContainsFunc(allowed, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}

// confine keeps an answer's effects to the workspace's own origin.
func confine(response *http.Response) error {
	header := response.Header
	delete(header, "Clear-Site-Data")
	header["Content-Security-Policy"] = append(header["Content-Security-Policy"], "frame-ancestors 'self'")
	if len(header["Set-Cookie"]) == 0 {
		return nil
	}
	cookies := response.Cookies()
	delete(header, "Set-Cookie")
	for _, cookie := range cookies {
		if cookie.Domain = ""; !isAtriums(cookie.Name) {
			header.Add("Set-Cookie", cookie.String())
		}
	}
	return nil
}
