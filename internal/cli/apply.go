package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"atrium.dev/atrium/api/v1alpha1"

	"atrium.dev/atrium/internal/manifest"
	"atrium.dev/atrium/internal/tenant"
)

func (a *app) applyCommand() *cobra.Command {
	var paths []string
	var dryRun bool
	command := a.remote("apply -f FILE|DIR|-", "Create or update resources; if one is wrong, none is changed", cobra.NoArgs, func(ctx context.Context, s session, _ []string) error {
		objects, err := manifest.Read(paths, s.stdin)
		if err != nil {
			return err
		}
		results, err := s.apply(ctx, objects, dryRun)
		if len(results) == 0 {
			return err
		}
		return errors.Join(err, printList(a, results, "KIND,NAME,TENANT,RESULT", func(result manifest.Result) []string {
			return []string{result.Kind, result.Name, result.Namespace, result.Change}
		}))
	})
	command.Flags().StringArrayVarP(&paths, "filename", "f", nil, "a YAML or JSON file, a folder of them, or - for standard input")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "check everything, and change nothing")
	_ = command.MarkFlagRequired("filename") // The flag exists.
	return command
}

func (s session) apply(ctx context.Context, objects []manifest.Object, dryRun bool) ([]manifest.Result, error) {
	cluster, err := s.kubernetes(ctx)
	if err != nil {
		return nil, err
	}
	return manifest.Applier{
		Cluster: cluster, DryRun: dryRun, DefaultNamespace: func() (string, error) { return s.tenant(ctx) },
		Check: func(object manifest.Object) error {
			if object.GroupVersionKind() != v1alpha1.GroupVersion.WithKind("Tenant") {
				return nil
			}
			adopt, _, _ := unstructured.NestedBool(object.Object, "spec", "adoptNamespace")
			return tenant.CheckNew(ctx, cluster, object.GetName(), adopt)
		},
		Await: func(object manifest.Object) error {
			if object.GroupVersionKind() != v1alpha1.GroupVersion.WithKind("Tenant") {
				return nil
			}
			_, err := tenant.AwaitReady(ctx, cluster, object.GetName())
			return err
		},
	}.Apply(ctx, objects)
}
