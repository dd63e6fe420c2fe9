package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atrium.dev/atrium/internal/database"
	"atrium.dev/atrium/internal/fault"
	"atrium.dev/atrium/internal/kube"
	"atrium.dev/atrium/internal/pipeline/flow"
	"atrium.dev/atrium/internal/pipeline/runs"
	"atrium.dev/atrium/internal/pipeline/taskpod"
	"atrium.dev/atrium/internal/pipeline/value"
)

// takeReady begins every task whose turn has come, and those that follow from
// the ones that end at once.
func (x *execution) takeReady(ctx context.Context) error {
	for {
		x.record()
		ready := x.flow.Ready()
		if len(ready) == 0 {
			return nil
		}
		for _, node := range ready {
			if err := x.begin(ctx, node); passing(err) {
				return err
			} else if err != nil {
				x.flow.Finish(node, flow.Result{State: runs.Failed, Message: err.Error()})
			}
		}
	}
}

// passing tells an error that may go away from one that is the task's own.
func passing(err error) bool {
	kind := fault.KindOf(err)
	return err != nil && (kind == fault.KindInternal || kind == fault.KindUnavailable)
}

// refusal marks an answer of Kubernetes that trying again would not change.
func refusal(err error) error {
	switch {
	case apierrors.IsForbidden(err), apierrors.IsBadRequest(err):
		return fault.Forbidden("denied by policy: %w", err)
	case apierrors.IsInvalid(err), apierrors.IsRequestEntityTooLargeError(err):
		return fault.Invalid("refused by Kubernetes: %w", err)
	}
	return err
}

func (x *execution) begin(ctx context.Context, node *flow.Node) error {
	row := x.rows[node.Path]
	attempt, underWay := x.inherited[row.ID]
	if !underWay && x.flow.Doomed(node) {
		x.flow.Finish(node, flow.Result{State: runs.Canceled})
		return nil
	}
	if row.StartedAt.IsZero() {
		row.StartedAt, row.Inputs, x.dirty[row] = database.Now(), node.Inputs, true
	}
	var outputs value.Set
	var err error
	switch node.Kind {
	case runs.KindImporter:
		outputs, err = x.importArtifact(ctx, node)
	case runs.KindCreatePVC:
		outputs, err = x.createClaim(ctx, node)
	case runs.KindDeletePVC:
		err = x.deleteClaim(ctx, node.Inputs.Parameters["pvc_name"].Text())
	default:
		j := &job{node: node, row: row}
		if underWay {
			// Its command is stored already, so nothing may fail it now.
			j.attempt, x.open[attempt.ID] = attempt, j
			return nil
		}
		return x.beginContainer(ctx, j)
	}
	if err == nil {
		x.flow.Finish(node, flow.Result{State: runs.Succeeded, Outputs: outputs})
	}
	return err
}

func (x *execution) beginContainer(ctx context.Context, j *job) error {
	if err := x.plan(j); err != nil {
		return err
	}
	if caching := j.node.Task.Caching; caching.Enabled {
		var err error
		if j.row.Fingerprint, err = j.plan.Fingerprint(x.pipeline.Name, caching.Key); err != nil {
			return err
		}
		if hit, err := x.reuse(ctx, j); hit || err != nil {
			return err
		}
	}
	if err := x.completeCommand(ctx, j); err != nil {
		return err
	}
	x.waiting = append(x.waiting, j)
	return nil
}

func (x *execution) plan(j *job) error {
	task := taskpod.Task{
		Tenant: x.tenant.Name, Path: j.node.Path, ServiceAccount: x.run.ServiceAccount, Component: j.node.Task.Component,
		Scope: x.flow.Scope(j.node), Inputs: j.node.Inputs, Settings: j.node.Settings,
	}
	if x.pipeline.Config.Workspace != nil {
		task.WorkspaceClaim = taskpod.WorkspaceName(x.run.ID)
	}
	plan, err := x.Settings.Build(task)
	if err != nil {
		return fault.Invalid("%w", err)
	}
	j.plan = &plan
	return nil
}

// reuse ends a task with an earlier result, if the tenant has one whose
// artifacts still exist.
func (x *execution) reuse(ctx context.Context, j *job) (bool, error) {
	if x.run.NoCache {
		return false, nil
	}
	entry, found, err := x.Runs.Cached(ctx, x.run.Tenant, j.row.Fingerprint)
	// A task that runs again in a retry, such as an exit task, is meant to.
	if !found || j.row.Attempts > 0 {
		return false, err
	}
	var ids []string
	for _, list := range entry.Outputs.Artifacts {
		for _, artifact := range list {
			ids = append(ids, artifact.ID)
		}
	}
	slices.Sort(ids) // One order of locking keeps two runs from deadlock.
	if err := x.Artifacts.Hold(ctx, x.run.Tenant, x.run.ID, ids...); fault.KindOf(err) == fault.KindNotFound {
		return false, nil
	} else if err != nil {
		return false, err
	}
	j.row.CachedFrom = entry.RunID
	countTask(x.tenant.Name, "cached")
	x.flow.Finish(j.node, flow.Result{State: runs.Succeeded, Outputs: entry.Outputs})
	return true, nil
}

func (x *execution) importArtifact(ctx context.Context, node *flow.Node) (value.Set, error) {
	component, scope := node.Task.Component, x.flow.Scope(node)
	importer := component.Executor.Importer
	uri, err := scope.Constant(importer.URI.Constant)
	if importer.URI.Parameter != "" {
		uri = node.Inputs.Parameters[importer.URI.Parameter]
	}
	metadata := maps.Clone(importer.Metadata)
	for key, entry := range metadata {
		if err == nil {
			metadata[key], err = scope.Constant(entry)
		}
	}
	if err != nil {
		return value.Set{}, fault.Invalid("%w", err)
	}
	// A URI that a task wrote with echo ends in a newline.
	record, err := x.Artifacts.Import(ctx, x.tenant, x.run.ID, strings.TrimSpace(uri.Text()), importer.Reimport)
	return value.Set{Artifacts: map[string][]value.Artifact{
		slices.Collect(maps.Keys(component.Outputs.Artifacts))[0]: {{
			ID: record.ID, Name: record.Name, URI: record.URI, Type: importer.Type.Title, Metadata: metadata,
		}},
	}}, err
}

func (x *execution) createClaim(ctx context.Context, node *flow.Node) (value.Set, error) {
	claim, err := taskpod.ClaimToCreate(x.tenant.Name, x.flow.RunOf(node), node.Inputs.Parameters)
	if err != nil {
		return value.Set{}, fault.Invalid("%w", err)
	}
	outputs, ctx := value.Set{Parameters: map[string]value.Value{"name": value.String(claim.Name)}}, kube.AsTenant(ctx, x.tenant.Name)
	// Asking first, because a full quota is reported before an existing claim is.
	var existing corev1.PersistentVolumeClaim
	if err := x.AsTenant.Get(ctx, client.ObjectKeyFromObject(claim), &existing); err != nil {
		return outputs, refusal(x.AsTenant.Create(ctx, claim))
	}
	if existing.Labels[taskpod.RunLabel] != x.run.ID {
		return value.Set{}, fault.Conflict("the claim %s exists already", claim.Name)
	}
	return outputs, nil
}

func (x *execution) deleteClaim(ctx context.Context, name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fault.Invalid("%.80q is not the name of a claim", name)
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: x.tenant.Name, Name: name}}
	return refusal(client.IgnoreNotFound(x.AsTenant.Delete(kube.AsTenant(ctx, x.tenant.Name), claim)))
}
