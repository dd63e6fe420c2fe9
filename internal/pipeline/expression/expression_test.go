package expression

import (
	"fmt"
	"strings"
	"testing"

	"atrium.dev/atrium/internal/pipeline/value"
)

func TestConditions(t *testing.T) {
	parameters := map[string]value.Value{"n": value.Int(3), "x": value.MustParse("0.5"), "none": {}, "long": value.String(strings.Repeat("a", 1<<20))}
	for condition, want := range map[string]string{
		"P['n'] == 3.0 && P['x'] < 1": "true <nil>",
		"P['none'] == null":           "true <nil>",
		"int(P['n']) > 3":             "false <nil>",
		"P['n']":                      "not true or false",
		"P['long'].matches('(a|b)+')": "cost limit exceeded",
	} {
		if got := fmt.Sprintln(Holds(strings.ReplaceAll(condition, "P[", "inputs.parameter_values["), parameters)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", condition, got, want)
		}
	}
}

func TestSelectKeepsLargeIntegers(t *testing.T) {
	got, err := Select(`parseJson(string_value)["a"]`, value.MustParse(`{"a": {"id": 9007199254740993}}`))
	if err != nil || got.JSON() != `{"id":9007199254740993}` {
		t.Errorf("got %s, %v", got, err)
	}
}
