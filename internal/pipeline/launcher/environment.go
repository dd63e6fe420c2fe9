//go:build linux

package launcher

import (
	"fmt"
	"os"
	"strings"

	"atrium.dev/atrium/internal/mountpath"
	"atrium.dev/atrium/internal/pipeline/placeholder"
	"atrium.dev/atrium/internal/pipeline/protocol"
	"atrium.dev/atrium/internal/pipeline/value"
)

// readMounts finds where the task's volumes really are. In a container they are
// where they say. A node that runs pods as processes translates the paths in a
// pod's spec, but never sees the command, so the launcher does the same.
func readMounts(paths []string) mountpath.Map {
	moved := mountpath.Map{}
	for i, path := range paths {
		if actual := os.Getenv(protocol.EnvMount(i)); actual != "" {
			moved.Add(path, actual)
		}
	}
	return moved
}

// translateValue reaches the paths that a Python component takes as parameters,
// which arrive inside the executor input rather than as arguments.
func translateValue(m mountpath.Map, parameter value.Value) value.Value {
	if len(m) == 0 || parameter.Kind() != value.KindString {
		return parameter
	}
	return value.String(m.Translate(parameter.Text()))
}

// setEnvironment turns the launcher's environment into the command's, so that
// the command is also looked up in the task's PATH.
func setEnvironment(variables map[string]string, mounts mountpath.Map) error {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, protocol.EnvPrefix) {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	for name, content := range variables {
		if err := placeholder.CheckVariable(name, content); err != nil {
			return err
		}
		if err := os.Setenv(name, mounts.Translate(content)); err != nil {
			return fmt.Errorf("%q cannot be the name of a variable", name)
		}
	}
	return nil
}
