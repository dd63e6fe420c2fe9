package site

import (
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"atrium.dev/atrium/internal/identity"
)

// standardHeaders reach every site. A list of what passes, unlike one of what
// does not, also drops the identity headers of proxies that nobody thought of.
var standardHeaders = sets.New(
	"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Pragma", "User-Agent", "Origin", "Referer", "Service-Worker", "Last-Event-Id",
	"Content-Type", "Content-Length", "Content-Encoding", "Content-Range", "Content-Disposition",
	"Range", "If-Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since",
	"Connection", "Upgrade", "Te", "Sec-Websocket-Key", "Sec-Websocket-Version", "Sec-Websocket-Protocol", "Sec-Websocket-Extensions",
	"Sec-Fetch-Dest", "Sec-Fetch-Mode", "Sec-Fetch-Site", "X-Requested-With", "X-Xsrftoken", "X-Xsrf-Token", "X-Csrf-Token",
	"Access-Control-Request-Method", "Access-Control-Request-Headers", "Traceparent", "Tracestate", "X-Request-Id",
)

// NewTransport returns one for reaching pods.
func NewTransport() http.RoundTripper {
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext, DisableCompression: true,
		MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 256 << 10,
	}
}

// Buffers serves every proxy.
var Buffers httputil.BufferPool = &bufferPool{}

type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte {
	if buffer, reused := b.pool.Get().(*[32 << 10]byte); reused {
		return buffer[:]
	}
	return make([]byte, 32<<10)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[32 << 10]byte)(buffer)) }

// Filter leaves a forwarded request the standard headers, and the headers and cookies named.
func (s *Sites) Filter(forward *httputil.ProxyRequest, headers, cookies []string) {
	out := forward.Out
	out.URL.Scheme, out.URL.RawQuery = "http", forward.In.URL.RawQuery
	for name := range out.Header {
		if !standardHeaders.Has(name) && !allowedHeader(headers, name) {
			delete(out.Header, name)
		}
	}
	for _, cookie := range forward.In.Cookies() {
		if allowedCookie(cookies, cookie.Name) {
			out.AddCookie(cookie)
		}
	}
	out.Header["X-Forwarded-Proto"] = []string{s.Console.Scheme}
}

// allowedHeader never passes those that carry Atrium's credentials, whatever the list says.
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

// Confine keeps an answer's effects to the site's own origin.
func Confine(response *http.Response) error {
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
