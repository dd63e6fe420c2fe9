// Package rules holds the house rules that a test can check.
package rules

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"atrium.dev/atrium/test/peer"
)

const module = "atrium.dev/atrium/"

// features know nothing of each other. Only these callers know them all.
var (
	features = []string{"internal/tenant", "internal/pipeline", "internal/workspace", "internal/verify", "internal/release", "internal/blueprint"}
	wiring   = []string{"internal/server", "internal/cli", "internal/client", "internal/console", "internal/image", "cmd", "test", "bench"}
)

func under(name string, roots ...string) string {
	at := slices.IndexFunc(roots, func(root string) bool { return strings.HasPrefix(name+"/", root+"/") })
	if at < 0 {
		return ""
	}
	return roots[at]
}

func broken(from, imported string) string {
	own, isOwn := strings.CutPrefix(imported, module)
	switch feature := under(own, features...); {
	case under(imported, "k8s.io/kubernetes", "go.etcd.io") != "" && under(from, "internal/local") == "":
		return "only internal/local embeds Kubernetes"
	case from == "naming" && strings.Contains(imported, "."):
		return "naming needs only the standard library"
	case !isOwn:
	case under(own, "internal/local") != "" && under(from, "internal/local", "internal/cli") == "":
		return "no feature may learn that Kubernetes is embedded"
	case feature != "" && under(from, append(wiring, feature)...) == "":
		return "only the wiring may import a feature"
	case under(from, "api", "naming") != "":
		return "the public API depends on nothing else here"
	}
	return ""
}

func TestImportsAndPackageComments(t *testing.T) {
	root, documented := os.DirFS(peer.ModuleRoot()), map[string]bool{}
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly|parser.ParseComments)
		if err != nil {
			return err
		}
		documented[path.Dir(name)] = documented[path.Dir(name)] || file.Doc != nil
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if rule := broken(path.Dir(name), imported); rule != "" {
				t.Errorf("%s imports %s: %s", name, imported, rule)
			}
		}
		return nil
	})
	if err != nil || len(documented) == 0 {
		t.Fatal("no packages were read: ", err)
	}
	for dir, has := range documented {
		if !has {
			t.Errorf("%s has no package comment", dir)
		}
	}
}
