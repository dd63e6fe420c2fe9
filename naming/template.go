package naming

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Scheme says what the fields username, servername and user_server hold.
type Scheme string

// The schemes. The zero Scheme is Safe.
const (
	Safe Scheme = "safe"
	// Escape is the scheme of KubeSpawner 6 and earlier.
	Escape Scheme = "escape"
)

// KubeSpawner's default templates.
const (
	PodTemplate   = "jupyter-{user_server}"
	ClaimTemplate = "claim-{user_server}"
)

// Subject is the server that a template is rendered for.
type Subject struct {
	Scheme Scheme
	// User and Server are used as they are, with no trimming or case folding.
	// Server is empty for a user's default server.
	User, Server string
	// UserID is the user's number in a hub's database, in decimal. Without one,
	// a template cannot use {userid}.
	UserID string
	// HubNamespace is "default" if empty. Namespace, the server's own, is
	// HubNamespace if empty.
	HubNamespace, Namespace string
	// PodName and ClaimName are empty until they have been chosen.
	PodName, ClaimName string
}

// Fields returns the value of every field that a template may use.
func (s Subject) Fields() (map[string]string, error) {
	hub := cmp.Or(s.HubNamespace, "default")
	fields := map[string]string{
		"unescaped_username": s.User, "unescaped_servername": s.Server,
		"safe_username": Slug(s.User), "safe_servername": serverSlug(s.Server), "safe_user_server": jointSlug(s.User, s.Server),
		"escaped_username": Escaped(s.User), "escaped_servername": Escaped(s.Server), "escaped_user_server": Escaped(s.User) + "--" + Escaped(s.Server),
		"hubnamespace": hub, "namespace": cmp.Or(s.Namespace, hub),
		"pod_name": cmp.Or(s.PodName, "pod_name_unavailable!"), "pvc_name": cmp.Or(s.ClaimName, "pvc_name_unavailable!"),
	}
	if hub == "default" {
		fields["hubnamespace"] = "user"
	}
	if s.UserID != "" {
		fields["userid"] = s.UserID
	}
	prefix, known := map[Scheme]string{Safe: "safe_", Escape: "escaped_"}[cmp.Or(s.Scheme, Safe)]
	if !known {
		return nil, fmt.Errorf("the scheme %.40q is neither safe nor escape", s.Scheme)
	}
	for _, name := range []string{"username", "servername", "user_server"} {
		fields[name] = fields[prefix+name]
	}
	if s.Scheme == Escape && s.Server == "" {
		fields["user_server"] = fields["username"]
	}
	return fields, nil
}

// Render fills in a template's {fields}. A doubled brace stands for one. The
// result is neither checked nor shortened; RenderFor checks it.
func (s Subject) Render(template string) (string, error) {
	parts, err := s.fill(template)
	return join(parts), err
}

// part is a field's value, or with no field a piece of the template's own text.
type part struct{ field, text string }

func (s Subject) fill(template string) ([]part, error) {
	fields, err := s.Fields()
	if err != nil {
		return nil, err
	}
	var parts []part
	for rest := template; rest != ""; {
		switch at := strings.IndexAny(rest, "{}"); {
		case at < 0:
			parts, rest = append(parts, part{text: rest}), ""
		case at > 0:
			parts, rest = append(parts, part{text: rest[:at]}), rest[at:]
		case strings.HasPrefix(rest, "{{") || strings.HasPrefix(rest, "}}"):
			parts, rest = append(parts, part{text: rest[:1]}), rest[2:]
		default:
			name, after, closed := strings.Cut(rest[1:], "}")
			if rest[0] == '}' || !closed {
				return nil, fmt.Errorf("the template %.200q has a lone %c; write it twice to mean the brace itself", template, rest[0])
			}
			value, known := fields[name]
			if !known {
				return nil, unknownField(template, name, fields)
			}
			parts, rest = append(parts, part{field: name, text: value}), after
		}
	}
	return parts, nil
}

func unknownField(template, name string, fields map[string]string) error {
	if name == "userid" {
		return fmt.Errorf("the template %.200q uses {userid}, and the user's number in a hub is not known", template)
	}
	return fmt.Errorf("the template %.200q has the unknown field %.40q; the fields are %s", template, name, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
}

// join drops final hyphens, unless the template itself ends in one.
func join(parts []part) string {
	var text strings.Builder
	keep := false
	for _, each := range parts {
		text.WriteString(each.text)
		keep = each.field == "" && strings.HasSuffix(each.text, "-")
	}
	if keep {
		return text.String()
	}
	return strings.TrimRight(text.String(), "-")
}
