package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"atrium.dev/atrium/test/fixtures"
	"atrium.dev/atrium/test/images"
	"atrium.dev/atrium/test/platform"
)

func TestFilesAsUsersSaveThem(t *testing.T) {
	onlyOnUp(t)
	t.Parallel()
	user, registry, key := atrium.NewTenant(t).Admin, images.NewRegistry(t, hostAddress(), true), images.NewKey(t)
	signed := key.Sign(t, registry.Push(t, "app:1")).Tag
	blueprint := map[string]string{
		"upstream/kustomization.yaml": listing, "upstream/settings.yaml": settingsMap + "  d: |\n    two\n    lines\n", "upstream/Kptfile": "kind: Kptfile\n",
		"instance/kustomization.yaml": "resources:\n  - ../upstream\nnamePrefix: my-\n", "instance/blueprint.yaml": "name: mine\nvalues:\n  name: 007\n",
	}
	for name, each := range map[string]struct {
		files map[string]string
		read  func(dir string) string
	}{
		"resources": {map[string]string{"a.yaml": strings.Replace(settingsMap, "NAME", "a", 1)}, func(dir string) string { return user.Run(t, "apply", "-f", dir, "--dry-run") }},
		"parameters": {map[string]string{"p.yaml": "text: |\n  two\n  lines\n"}, func(dir string) string {
			return user.Start(t, fixtures.Shell("true"), "--params", dir+"/p.yaml").Parameters["text"].Text()
		}},
		"a policy": {map[string]string{"p.yaml": "apiVersion: atrium.dev/v1alpha1\nkind: ImagePolicy\nmetadata: {name: p}\nspec:\n  rules:\n    - name: r\n      images: ['**']\n      signers:\n" +
			"        - name: ci\n          key:\n            inline: |\n              " + strings.ReplaceAll(strings.TrimSpace(key.Public), "\n", "\n              ") + "\n"},
			func(dir string) string { return offline.Run(t, "verify", signed, "--policy", dir+"/p.yaml") }},
		"a key": {map[string]string{"cosign.pub": key.Public}, func(dir string) string {
			return strings.ReplaceAll(offline.Run(t, "verify", signed, "--key", dir+"/cosign.pub"), dir, "")
		}},
		"a user list": {map[string]string{"u.csv": "username,servername\nann.lee,\nbo,my thesis\n"}, func(dir string) string {
			return offline.Run(t, "names", "render", "{user_server}", "--from", dir+"/u.csv")
		}},
		"a blueprint": {blueprint, func(dir string) string {
			before := offline.Run(t, "blueprint", "hydrate", dir, "--stdout")
			offline.Run(t, "blueprint", "set", dir, "name=other")
			return before + offline.Run(t, "blueprint", "hydrate", dir, "--stdout")
		}},
	} {
		var clean string
		for _, save := range []func(text string, isYAML bool) string{
			func(text string, _ bool) string { return text },
			func(text string, _ bool) string { return strings.ReplaceAll(text, "\n", "\r\n") },
			func(text string, _ bool) string { return "\uFEFF" + text },
			func(text string, _ bool) string { return text + "\n\n\n" },
			func(text string, isYAML bool) string {
				if isYAML {
					return "---\n# Nothing.\n---\n" + text + "---\n---\n"
				}
				return text
			},
		} {
			dir := t.TempDir()
			for file, text := range each.files {
				platform.Write(t, dir, map[string]string{file: save(text, filepath.Ext(file) == ".yaml" || filepath.Ext(file) == "")})
			}
			if got := each.read(dir); clean == "" {
				clean = got
			} else {
				equal(t, name, got, clean)
			}
		}
	}
}
