package engine

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"atrium.dev/atrium/internal/pipeline/runs"
)

func TestAFreeSlotGoesToTheRunWithFewest(t *testing.T) {
	var woken []string
	s := newSlots(func(ref runs.Ref) { woken = append(woken, ref.ID) })
	wide, small, elsewhere := runs.Ref{Tenant: "a", ID: "1"}, runs.Ref{Tenant: "a", ID: "2"}, runs.Ref{Tenant: "b", ID: "3"}
	granted := []int{
		s.take(wide, 0, 100, 4), s.take(small, 0, 1, 4), s.take(elsewhere, 0, 2, 4),
		s.take(wide, 3, 96, 4), // One of its tasks has ended.
		s.take(small, 0, 1, 4),
	}
	if !slices.Equal(granted, []int{4, 0, 2, 0, 1}) || !slices.Equal(woken, []string{small.ID}) {
		t.Errorf("granted %v and woke %v", granted, woken)
	}
}

func TestDiagnose(t *testing.T) {
	const pulling = `{containerStatuses: [{image: a, state: {waiting: {reason: ImagePullBackOff, message: denied}}}]}`
	const unschedulable = `{conditions: [{type: PodScheduled, status: "False", message: no GPU}]}`
	for _, c := range []struct {
		status  string
		claimed bool
		age     time.Duration
		want    finding
	}{
		{pulling, false, time.Minute, finding{waiting: "cannot pull the image a: denied"}},
		{pulling, false, 3 * time.Minute, finding{waiting: "cannot pull the image a: denied", failure: "cannot pull the image a: denied"}},
		{unschedulable, false, 3 * time.Minute, finding{waiting: "unschedulable: no GPU"}},
		{unschedulable, false, 2 * time.Hour, finding{waiting: "unschedulable: no GPU", failure: "unschedulable: no GPU"}},
		{`{phase: Running}`, true, 100 * time.Hour, finding{}},
		{`{phase: Failed, reason: Evicted, message: low disk}`, false, 0, finding{replace: true}},
		{`{phase: Failed, reason: Evicted, message: low disk}`, true, 0, finding{failure: "Evicted: low disk"}},
		{`{phase: Running, containerStatuses: [{name: main, state: {terminated: {reason: OOMKilled, exitCode: 137}}}]}`, true, 0,
			finding{failure: "out of memory; raise the task's memory limit", exitCode: 137}},
	} {
		var pod corev1.Pod
		if err := yaml.Unmarshal([]byte(c.status), &pod.Status); err != nil {
			t.Fatal(err)
		}
		if got := diagnose(&pod, c.claimed, pod.CreationTimestamp.Add(c.age), time.Hour); got != c.want {
			t.Errorf("%s after %s: got %+v, want %+v", c.status, c.age, got, c.want)
		}
	}
}
