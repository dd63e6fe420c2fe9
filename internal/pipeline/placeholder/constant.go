package placeholder

import (
	"fmt"
	"strings"

	"atrium.dev/atrium/internal/pipeline/value"
)

// Workspace is the placeholder for the path of the run's workspace.
const Workspace = "{{$.workspace_path}}"

// A constant is filled in before its task has a pod, so it can name the task's
// parameters and the run, but no file.
func inConstant(r reference) error {
	if r.subject == inputParameter || r.subject == global && r.name != "$" && r.name != "$.outputs.output_file" {
		return nil
	}
	return fmt.Errorf("a placeholder for the %s %.80q is supported only in a container's command", r.subject, r.name)
}

// CheckConstant is Check for the strings of a constant, at any depth.
func CheckConstant(constant value.Value, isInput func(name string) bool) error {
	_, err := mapPlaceholders(constant, func(r reference) (string, error) {
		if r.subject == inputParameter && !isInput(r.name) {
			return "", fmt.Errorf("a placeholder names the input %.80q, which the task is not given", r.name)
		}
		return "", inConstant(r)
	})
	return err
}

// Constant fills in the placeholders in the strings of a constant.
func (s *Scope) Constant(constant value.Value) (value.Value, error) {
	filled := 0
	return mapPlaceholders(constant, func(r reference) (string, error) {
		if err := inConstant(r); err != nil {
			return "", err
		}
		text, err := s.resolve(r)
		if filled += len(text); filled > maxFilledBytes {
			return "", fmt.Errorf("the placeholders come to more than %d MiB", maxFilledBytes>>20)
		}
		return text, err
	})
}

func mapPlaceholders(constant value.Value, resolve func(reference) (string, error)) (value.Value, error) {
	if !strings.Contains(constant.JSON(), "{{$") {
		return constant, nil
	}
	return constant.MapStrings(func(text string) (string, error) { return substitute(text, resolve) })
}
