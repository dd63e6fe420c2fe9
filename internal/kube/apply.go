package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FieldOwner is the name under which Atrium applies objects.
const FieldOwner = client.FieldOwner("atrium")

const (
	concurrentApplies = 8
	servedTimeout     = time.Minute
	servedInterval    = 20 * time.Millisecond
)

var (
	definitionKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	namespaceKind  = schema.GroupKind{Kind: "Namespace"}
	deploymentKind = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	roleKinds      = []schema.GroupKind{
		{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"},
		{Group: "rbac.authorization.k8s.io", Kind: "Role"},
	}
)

// Apply makes the cluster hold objects, by server-side apply. CRDs and
// namespaces go first, then roles, then the rest. When it returns, the kinds
// that the CRDs define can be used.
func Apply(ctx context.Context, config *rest.Config, objects []*unstructured.Unstructured) error {
	cluster, err := Connect(config)
	if err != nil {
		return err
	}
	var stages [4][]*unstructured.Unstructured
	for _, object := range objects {
		stage := stageOf(object.GroupVersionKind().GroupKind())
		stages[stage] = append(stages[stage], object)
	}
	for _, stage := range stages {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(concurrentApplies)
		for _, object := range stage {
			group.Go(func() error { return applyOne(ctx, cluster, object) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func stageOf(kind schema.GroupKind) int {
	switch {
	case kind == definitionKind || kind == namespaceKind:
		return 0
	case slices.Contains(roleKinds, kind):
		return 1
	case kind == deploymentKind: // Its pods read the others.
		return 3
	default:
		return 2
	}
}

func applyOne(ctx context.Context, cluster client.Client, object *unstructured.Unstructured) error {
	configuration := client.ApplyConfigurationFromUnstructured(object.DeepCopy())
	if err := cluster.Apply(ctx, configuration, FieldOwner, client.ForceOwnership); err != nil {
		return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	if object.GroupVersionKind().GroupKind() != definitionKind {
		return nil
	}
	if err := waitUntilServed(ctx, cluster.RESTMapper(), object); err != nil {
		return fmt.Errorf("waiting for Kubernetes to serve %s: %w", object.GetName(), err)
	}
	return nil
}

// waitUntilServed waits for discovery, which clients depend on and which
// follows a CRD's Established condition by a moment.
func waitUntilServed(ctx context.Context, mapper meta.RESTMapper, definition *unstructured.Unstructured) error {
	group, _, _ := unstructured.NestedString(definition.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(definition.Object, "spec", "names", "kind")
	return wait.PollUntilContextTimeout(ctx, servedInterval, servedTimeout, true, func(context.Context) (bool, error) {
		_, err := mapper.RESTMapping(schema.GroupKind{Group: group, Kind: kind})
		if meta.IsNoMatchError(err) {
			return false, nil
		}
		return err == nil, err
	})
}
