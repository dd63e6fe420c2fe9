package engine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atrium.dev/atrium/internal/kube"
	"atrium.dev/atrium/internal/pipeline/runs"
	"atrium.dev/atrium/internal/pipeline/taskpod"
)

// podsPerStep keeps a wide run from holding a worker, and from putting all its
// pods ahead of another tenant's.
const podsPerStep = 4

// checkPods ends the attempts from which no report will come.
func (x *execution) checkPods(ctx context.Context) error {
	for _, j := range x.open {
		found, err := x.checkPod(ctx, j)
		if err == nil && found.failure != "" {
			err = x.end(ctx, j, found)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// end does nothing if the launcher got there first, which the news then shows.
func (x *execution) end(ctx context.Context, j *job, found finding) error {
	return x.Runs.End(ctx, j.attempt.ID, j.attempt.Phase, found.exitCode, found.failure)
}

func (x *execution) checkPod(ctx context.Context, j *job) (finding, error) {
	if x.flow.Doomed(j.node) {
		return finding{failure: "the run was canceled"}, nil
	}
	pod, key := &corev1.Pod{}, client.ObjectKey{Namespace: x.tenant.Name, Name: j.attempt.PodName}
	err := x.Pods.Get(ctx, key, pod, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) {
		if j.attempt.Phase == runs.Created && j.podAt.IsZero() || time.Since(j.podAt) < lookAgain {
			return finding{}, nil // It is yet to be made, or the cache is behind.
		}
		err = x.Cluster.Get(ctx, key, pod)
	}
	switch {
	case apierrors.IsNotFound(err) && j.attempt.Phase == runs.Created:
		j.podAt = time.Time{}
		return finding{}, nil
	case apierrors.IsNotFound(err), err == nil && j.attempt.PodUID != "" && j.attempt.PodUID != string(pod.UID):
		return finding{failure: "its pod was deleted while the task ran"}, nil
	case err != nil:
		return finding{}, err
	}
	if j.podAt.IsZero() {
		j.podAt = time.Now()
	}
	found := diagnose(pod, j.attempt.Phase == runs.Claimed, time.Now(), x.StartTimeout)
	if found.replace {
		return found, client.IgnoreNotFound(x.Cluster.Delete(ctx, pod))
	}
	if j.attempt.Phase == runs.Created {
		x.say(j.row, found.waiting)
	}
	return found, nil
}

// makePods makes the pods of committed attempts, and reports whether the run
// should take another step at once.
func (x *execution) makePods(ctx context.Context) (again bool, err error) {
	made := 0
	for _, id := range slices.Sorted(maps.Keys(x.open)) {
		j := x.open[id]
		if j.attempt.Phase != runs.Created || !j.podAt.IsZero() {
			continue
		}
		if made++; made > podsPerStep {
			return true, nil
		}
		j.podAt = time.Now()
		switch err := x.makePod(ctx, j); {
		case err == nil:
		case kube.OverQuota(err) || kube.QuotaUnknown(err):
			x.say(j.row, "waiting for quota: "+err.Error()[strings.Index(err.Error(), "quota"):])
		case passing(refusal(err)):
			x.report(ctx, "cannot make a task's pod yet", err, "tenant", x.tenant.Name, "run", x.run.ID)
			x.say(j.row, strings.TrimSuffix("waiting for Kubernetes to accept the pod: "+kube.AdmissionSaid(err), ": "))
		default:
			again = true
			if err := x.end(ctx, j, finding{failure: refusal(err).Error()}); err != nil {
				return false, err
			}
		}
	}
	return again, nil
}

func (x *execution) makePod(ctx context.Context, j *job) error {
	if j.plan == nil {
		if err := x.plan(j); err != nil {
			return err
		}
	}
	pod, ctx := j.plan.Pod.DeepCopy(), kube.AsTenant(ctx, x.tenant.Name)
	pod.Name = j.attempt.PodName
	if j.plan.UsesWorkspace {
		claim := taskpod.WorkspaceClaim(x.tenant.Name, x.run.ID, x.pipeline.Config.Workspace)
		if err := x.AsTenant.Get(ctx, client.ObjectKeyFromObject(claim), &corev1.PersistentVolumeClaim{}); err != nil {
			if err := x.AsTenant.Create(ctx, claim); err != nil {
				return err
			}
		}
	}
	if x.PullSecret.Name != "" || len(pod.Spec.ImagePullSecrets) > 0 {
		names, err := x.pullSecretsOf(ctx, pod)
		if pod.Spec.ImagePullSecrets = nil; err != nil {
			return err
		}
		for _, name := range names {
			pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		}
	}
	// A schedule may run a version that someone else uploaded, so it speaks for nobody.
	if x.run.RecurringRunID == "" {
		ctx = kube.OnBehalfOf(ctx, x.run.CreatedBy)
	}
	return client.IgnoreAlreadyExists(x.AsTenant.Create(ctx, pod))
}
