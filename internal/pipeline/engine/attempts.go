package engine

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atrium.dev/atrium/internal/database"
	"atrium.dev/atrium/internal/pipeline/flow"
	"atrium.dev/atrium/internal/pipeline/runs"
	"atrium.dev/atrium/internal/pipeline/taskpod"
)

// job is a container task that has not ended.
type job struct {
	node *flow.Node
	row  *runs.Task
	// plan is nil for an inherited attempt, until its pod has to be made.
	plan *taskpod.Plan
	// attempt is the open one, in the phase that was last seen.
	attempt runs.Attempt
	// podAt is when its pod was last made or tried, and zero if it should be now.
	podAt time.Time
}

// startAttempts gives waiting tasks an attempt, as far as the tenant's limit allows.
func (x *execution) startAttempts() {
	now := database.Now()
	due := 0
	for _, j := range x.waiting {
		if !j.row.RetryAt.After(now) {
			due++
		}
	}
	granted := x.slots.take(x.run.Ref(), len(x.open), due, x.limit())
	atLimit := fmt.Sprintf("waiting for a turn: the tenant runs at most %d tasks at once", x.limit())
	x.waiting = slices.DeleteFunc(x.waiting, func(j *job) bool {
		switch {
		case j.row.RetryAt.After(now):
			return false
		case granted == 0:
			x.say(j.row, atLimit)
			return false
		}
		granted--
		x.startAttempt(j, now)
		return true
	})
}

var notInPodName = regexp.MustCompile(`[^a-z0-9]+`)

func podName(task, taskID string, number int) string {
	const longest = 36
	name := notInPodName.ReplaceAllString(strings.ToLower(task), "-")
	unique := fmt.Sprintf("%s-%d", taskID[len(taskID)-12:], number)
	return strings.TrimLeft(strings.TrimRight(name[:min(len(name), longest)], "-")+"-"+unique, "-")
}

func (x *execution) startAttempt(j *job, now time.Time) {
	j.row.Attempts++
	j.podAt, j.attempt = time.Time{}, runs.Attempt{
		ID: database.NewID(), Tenant: x.run.Tenant, RunID: x.run.ID, TaskID: j.row.ID, Number: j.row.Attempts,
		PodName: podName(j.node.Task.Name, j.row.ID, j.row.Attempts), Phase: runs.Created, CreatedAt: now,
	}
	j.row.PodName, j.row.Message, j.row.RetryAt, x.dirty[j.row] = j.attempt.PodName, "", time.Time{}, true
	x.open[j.attempt.ID] = j
	x.progress.Attempts = append(x.progress.Attempts, runs.NewAttempt{Attempt: j.attempt, Work: j.plan.Work})
}

// readNews acts on what has happened to the run's attempts.
func (x *execution) readNews(ctx context.Context) error {
	news, err := x.Runs.News(ctx, x.run.ID)
	if err != nil {
		return err
	}
	x.progress.Seen = news
	for _, attempt := range news {
		j := x.open[attempt.ID]
		if j == nil {
			continue
		}
		if j.attempt.Phase == runs.Created && !attempt.ClaimedAt.IsZero() {
			j.row.Starts++
			j.row.State, j.row.Message, j.row.StartedAt = runs.Running, "", attempt.ClaimedAt
		}
		if j.attempt, x.dirty[j.row] = attempt, true; attempt.Phase.Over() {
			if err := x.attemptEnded(ctx, j); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *execution) attemptEnded(ctx context.Context, j *job) error {
	result, pod := j.attempt.Result, client.ObjectKey{Namespace: x.tenant.Name, Name: j.attempt.PodName}
	delete(x.open, j.attempt.ID)
	delete(x.inherited, j.row.ID)
	if j.attempt.Phase == runs.Reported {
		x.leftovers.AddAfter(pod, lingering)
	} else {
		x.leftovers.Add(pod)
	}
	// A launcher knows that it was stopped, and only its pod knows why.
	if stopped := (&corev1.Pod{}); result.Failure != "" && x.Pods.Get(ctx, pod, stopped) == nil {
		result.Failure = cmp.Or(whyStopped(stopped, j.attempt.FinishedAt), result.Failure)
	}
	j.row.ExitCode = result.ExitCode
	pause, again := j.node.Retry.Pause(j.row.Failures + 1)
	switch {
	case result.Failure == "":
		countTask(x.tenant.Name, "succeeded")
		x.flow.Finish(j.node, flow.Result{State: runs.Succeeded, Outputs: result.Outputs})
		return nil
	case x.flow.Doomed(j.node):
		x.flow.Finish(j.node, flow.Result{State: runs.Canceled})
		return nil
	}
	countTask(x.tenant.Name, "failed")
	if j.row.Failures++; again {
		j.row.State, j.row.RetryAt = runs.Pending, database.Now().Add(pause)
		j.row.Message = fmt.Sprintf("retry %d of %d in %s, after %s", j.row.Failures, j.node.Retry.MaxCount, pause, result.Failure)
		err := x.beginContainer(ctx, j)
		if err == nil || passing(err) {
			return err
		}
		result.Failure = err.Error()
	}
	x.flow.Finish(j.node, flow.Result{State: runs.Failed, Message: result.Failure})
	return nil
}
