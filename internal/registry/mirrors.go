package registry

import (
	"net/http"
	"strings"

	"github.com/distribution/reference"

	"atrium.dev/atrium/internal/fault"
)

// Mirrors maps a registry, or a path in one, to where its images are fetched from.
type Mirrors map[string]string

// ParseMirrors reads rules of the form FROM=TO.
func ParseMirrors(rules []string) (Mirrors, error) {
	mirrors := Mirrors{}
	for _, rule := range rules {
		from, to, _ := strings.Cut(rule, "=")
		from, to = strings.TrimSuffix(from, "/"), strings.TrimSuffix(to, "/")
		for _, side := range []string{from, to} {
			if _, err := reference.ParseNamed(side + "/some/image"); err != nil {
				return nil, fault.Invalid("the registry mirror %q must look like docker.io=registry.example.com/hub, with a registry on both sides", rule)
			}
		}
		mirrors[from] = to
	}
	return mirrors, nil
}

// Rewrite applies the longest rule that fits the image's full name, in which
// busybox is docker.io/library/busybox. The tag or digest stays.
func (m Mirrors) Rewrite(image string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return image
	}
	longest := ""
	for from := range m {
		if len(from) > len(longest) && strings.HasPrefix(named.Name()+"/", from+"/") {
			longest = from
		}
	}
	if longest == "" {
		return image
	}
	return m[longest] + strings.TrimPrefix(named.String(), longest)
}

// Serves reports whether a repository is in one of the mirrors.
func (m Mirrors) Serves(repository string) bool {
	for _, to := range m {
		if strings.HasPrefix(repository+"/", to+"/") {
			return true
		}
	}
	return false
}

// ByHost sends one host's requests their own way, and not its redirects elsewhere.
type ByHost struct {
	Host        string
	Own, Others http.RoundTripper
}

// RoundTrip implements http.RoundTripper.
func (b ByHost) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host == b.Host {
		return b.Own.RoundTrip(request)
	}
	return b.Others.RoundTrip(request)
}
