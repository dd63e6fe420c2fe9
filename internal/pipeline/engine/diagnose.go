package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"atrium.dev/atrium/internal/pipeline/taskpod"
)

// pullPatience gives a registry a few of the kubelet's tries.
const pullPatience = 2 * time.Minute

// finding is what a pod's status means for an attempt that has not reported.
type finding struct {
	// waiting says why the task has not started yet.
	waiting string
	// failure, if set, says why it never will, or never will finish.
	failure  string
	exitCode int
	// replace asks for a new pod, since this one ended through no fault of the
	// task, and before its command began.
	replace bool
}

func diagnose(pod *corev1.Pod, claimed bool, now time.Time, patience time.Duration) finding {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	if ended(pod) {
		return diagnoseEnd(pod, statuses, claimed)
	}
	for _, container := range pod.Status.ContainerStatuses {
		if container.Name == taskpod.MainContainer && container.State.Terminated != nil {
			return diagnoseEnd(pod, []corev1.ContainerStatus{container}, claimed) // A sidecar keeps the pod running.
		}
	}
	if claimed {
		return finding{}
	}
	var found finding
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			found.waiting = "unschedulable: " + condition.Message
		}
	}
	for _, container := range statuses {
		switch waiting := container.State.Waiting; {
		case waiting == nil:
		case waiting.Reason == "InvalidImageName" || waiting.Reason == "ErrImageNeverPull":
			return finding{failure: "cannot pull the image " + container.Image + ": " + waiting.Message}
		case waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff":
			found.waiting, patience = "cannot pull the image "+container.Image+": "+waiting.Message, min(patience, pullPatience)
		case waiting.Message != "" && found.waiting == "":
			found.waiting = "cannot start: " + waiting.Message
		}
	}
	if now.Sub(pod.CreationTimestamp.Time) > patience {
		found.failure = cmp.Or(found.waiting, "its pod did not start in "+patience.String()+"; see the pod's events")
	}
	return found
}

const pastTimeLimit = "the task passed its time limit"

// whyStopped says what made Kubernetes stop a pod, if anything did.
func whyStopped(pod *corev1.Pod, at time.Time) string {
	started := cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time
	if limit := pod.Spec.ActiveDeadlineSeconds; limit != nil && at.Sub(started).Seconds() >= float64(*limit) {
		return pastTimeLimit
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue {
			return "its pod was evicted: " + condition.Message
		}
	}
	return ""
}

func diagnoseEnd(pod *corev1.Pod, statuses []corev1.ContainerStatus, claimed bool) finding {
	disrupted := slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool { return condition.Type == corev1.DisruptionTarget })
	switch reason := pod.Status.Reason; {
	case reason == "DeadlineExceeded":
		return finding{failure: pastTimeLimit}
	case !claimed && (reason != "" || disrupted || pod.DeletionTimestamp != nil):
		return finding{replace: true}
	case reason != "":
		return finding{failure: strings.TrimSuffix(reason+": "+pod.Status.Message, ": ")}
	}
	for _, container := range statuses {
		switch end := container.State.Terminated; {
		case end == nil || end.ExitCode == 0:
		case end.Reason == "OOMKilled":
			return finding{failure: "out of memory; raise the task's memory limit", exitCode: int(end.ExitCode)}
		default:
			failure := fmt.Sprintf("the container %s ended with exit code %d: %s", container.Name, end.ExitCode, end.Message)
			return finding{failure: strings.TrimSuffix(failure, ": "), exitCode: int(end.ExitCode)}
		}
	}
	return finding{failure: "its pod ended without a report"}
}
