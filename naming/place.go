package naming

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Place is where a name is used, which decides the rules that it must meet.
type Place string

// The places.
const (
	// Object is the name of a pod, a claim or a Secret.
	Object Place = "object"
	// Label is a label's value.
	Label Place = "label"
	// Host is one part of a host name, or the name of a namespace or a volume.
	Host Place = "host"
	// Path is a folder inside a volume.
	Path Place = "path"
)

const (
	objectLimit   = 253
	fileNameLimit = 255
	pathLimit     = 4095
	hostPart      = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
)

var (
	hostName   = regexp.MustCompile(`^` + hostPart + `$`)
	objectName = regexp.MustCompile(`^` + hostPart + `(\.` + hostPart + `)*$`)
)

// InvalidError reports a result that its place does not allow.
type InvalidError struct {
	Template, Result string
	Place            Place
	// Field is the one at fault, or empty if the template's own text is.
	Field string
	// Rule says what the place allows.
	Rule string
}

func (e *InvalidError) Error() string {
	culprit := "the template's own text"
	if e.Field != "" {
		culprit = "the field {" + e.Field + "}"
	}
	return fmt.Sprintf("the template %.200q gives %.300q, but %s; %s is at fault", e.Template, e.Result, e.Rule, culprit)
}

// RenderFor is Render for a name that will be used in a place. If the place
// does not allow the result, it is returned with an *InvalidError.
func (s Subject) RenderFor(place Place, template string) (string, error) {
	if !slices.Contains([]Place{Object, Label, Host, Path}, place) {
		return "", fmt.Errorf("the place %.40q is none of object, label, host and path", place)
	}
	parts, err := s.fill(template)
	if err != nil {
		return "", err
	}
	result := join(parts)
	if rule := place.brokenRule(parts); rule != "" {
		return result, &InvalidError{Template: template, Result: result, Place: place, Field: place.culprit(parts), Rule: rule}
	}
	return result, nil
}

func (p Place) brokenRule(parts []part) string {
	switch text := join(parts); {
	case p == Object && (len(text) > objectLimit || !objectName.MatchString(text)):
		return "an object's name has 1 to 253 lower-case letters, digits, hyphens and dots, with a letter or digit at each end and beside each dot"
	case p == Host && (len(text) > labelLimit || !hostName.MatchString(text)):
		return "a host name has 1 to 63 lower-case letters, digits and hyphens, with a letter or digit at each end"
	case p == Label && (len(text) > labelLimit || !plainLabel.MatchString(text)):
		return "a label has at most 63 letters, digits, hyphens, dots and underscores, with a letter or digit at each end"
	// A name with a slash would choose a folder inside somebody else's.
	case p == Path && slices.ContainsFunc(parts, func(each part) bool { return each.field != "" && strings.Contains(each.text, "/") }):
		return "a field in a path cannot hold a slash"
	case p == Path && !staysInside(text):
		return "a path leads to a folder inside its volume, by names of 1 to 255 bytes that are not . or .."
	}
	return ""
}

// staysInside allows a final slash, which {username}/{servername} leaves for a default server.
func staysInside(path string) bool {
	return len(path) <= pathLimit && utf8.ValidString(path) && !slices.ContainsFunc(strings.Split(strings.TrimSuffix(path, "/"), "/"), func(name string) bool {
		return name == "" || name == "." || name == ".." || len(name) > fileNameLimit || strings.ContainsRune(name, 0)
	})
}

// culprit starts from a harmless value in every field, and puts the real ones
// back, the shortest first, until one breaks a rule.
func (p Place) culprit(parts []part) string {
	tried := slices.Clone(parts)
	var fields []int
	for i := range tried {
		if tried[i].field != "" {
			tried[i].text, fields = "x", append(fields, i)
		}
	}
	if p.brokenRule(tried) != "" {
		return ""
	}
	slices.SortStableFunc(fields, func(a, b int) int { return cmp.Compare(len(parts[a].text), len(parts[b].text)) })
	for _, i := range fields {
		if tried[i] = parts[i]; p.brokenRule(tried) != "" {
			return parts[i].field
		}
	}
	return ""
}
