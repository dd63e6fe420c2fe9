package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

// Image is a reference as the kubelet reads it.
type Image struct {
	// Repository is in full, as in docker.io/library/busybox.
	Repository string
	// Digest is empty if there is only a tag. If there are both, the tag means nothing.
	Tag, Digest string
}

// ParseImage reads an image of a pod.
func ParseImage(text string) (Image, error) {
	named, err := reference.ParseNormalizedNamed(text)
	if err != nil {
		return Image{}, err
	}
	image := Image{Repository: canonical(named.Name()), Tag: "latest"}
	if tagged, is := named.(reference.Tagged); is {
		image.Tag = tagged.Tag()
	}
	if pinned, is := named.(reference.Digested); is {
		image.Digest = pinned.Digest().String()
	}
	return image, nil
}

// canonical gives a registry one name, so that another spelling escapes no rule.
func canonical(repository string) string {
	host, path, _ := strings.Cut(repository, "/")
	host, port, _ := strings.Cut(strings.ToLower(host), ":")
	if port = strings.TrimLeft(port, "0"); port != "" && port != "443" {
		host += ":" + port
	}
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	if host == "docker.io" && !strings.ContainsAny(path, "/*") {
		path = "library/" + path
	}
	return host + "/" + path
}

// Patterns match images.
type Patterns []pattern

type pattern struct {
	repository *regexp.Regexp
	digest     string
}

var patternShape = regexp.MustCompile(`^(?:([\w.*:\[\]-]+)/)?([a-z0-9._*/-]+)(?:@(sha256:[0-9a-f]{64}))?$`)

// ParsePatterns reads the patterns of a rule.
func ParsePatterns(texts []string) (Patterns, error) {
	var patterns Patterns
	for _, text := range texts {
		parts := patternShape.FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("%q is not a pattern such as registry.example.com/team/**; it may end in a digest, but not in a tag, which anyone can put before any digest", text)
		}
		whole, _, _ := strings.Cut(text, "@")
		switch host := parts[1]; {
		case whole == "*" || whole == "**":
			whole = "**"
		case strings.ContainsAny(host, ".:*") || host == "localhost":
			whole = canonical(whole)
		default:
			whole = canonical("docker.io/" + whole)
		}
		expression := strings.NewReplacer(`\*\*`, `.*`, `\*`, `[^/]*`).Replace(regexp.QuoteMeta(whole))
		patterns = append(patterns, pattern{regexp.MustCompile("^" + expression + "$"), parts[3]})
	}
	return patterns, nil
}

// Match reports whether any pattern does.
func (p Patterns) Match(image Image) bool {
	return slices.ContainsFunc(p, func(each pattern) bool {
		return (each.digest == "" || each.digest == image.Digest) && each.repository.MatchString(image.Repository)
	})
}

// MatchTag reports whether it depends on the digest behind an image's tag.
func (p Patterns) MatchTag(image Image) bool {
	return image.Digest == "" && slices.ContainsFunc(p, func(each pattern) bool { return each.digest != "" && each.repository.MatchString(image.Repository) })
}
