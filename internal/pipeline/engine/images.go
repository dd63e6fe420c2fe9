package engine

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atrium.dev/atrium/internal/fault"
	"atrium.dev/atrium/internal/kube"
	"atrium.dev/atrium/internal/registry"
)

const registryTimeout = 15 * time.Second

// entrypoint is how an image says it is to be run.
type entrypoint struct{ command, arguments []string }

// completeCommand puts the image's entrypoint before the arguments of a task
// that has no command, since the launcher takes the entrypoint's place.
func (x *execution) completeCommand(ctx context.Context, j *job) error {
	if !j.plan.NeedsEntrypoint {
		return nil
	}
	image := j.plan.Pod.Spec.Containers[0].Image
	found, known := x.entrypoints[image]
	if !known {
		var err error
		if found, err = x.readEntrypoint(ctx, j); err != nil {
			return fault.Invalid("the task has no command, and the entrypoint of %s cannot be read: %.400s", image, err.Error())
		}
		x.entrypoints[image] = found
	}
	if len(j.plan.Work.Command) > 0 {
		found.arguments = j.plan.Work.Command
	}
	j.plan.Work.Command = slices.Concat(found.command, found.arguments)
	return nil
}

func (x *execution) readEntrypoint(ctx context.Context, j *job) (entrypoint, error) {
	ctx, cancel := context.WithTimeout(kube.AsTenant(ctx, x.tenant.Name), registryTimeout)
	defer cancel()
	image := j.plan.Pod.Spec.Containers[0].Image
	reference, err := name.ParseReference(image)
	if err != nil {
		return entrypoint{}, err
	}
	names, err := x.pullSecretsOf(ctx, j.plan.Pod)
	if err != nil {
		return entrypoint{}, err
	}
	var secrets []corev1.Secret
	for _, name := range names {
		var secret corev1.Secret
		// The kubelet, too, passes over a pull secret that is missing.
		if x.AsTenant.Get(ctx, client.ObjectKey{Namespace: x.tenant.Name, Name: name}, &secret) == nil {
			secrets = append(secrets, secret)
		}
	}
	var transport http.RoundTripper = x.Egress.Transport(x.tenant.Name)
	if image != j.plan.Image { // The operator chose the mirror, not the tenant.
		transport = remote.DefaultTransport
	}
	found, err := remote.Image(reference, remote.WithContext(ctx), remote.WithTransport(transport),
		remote.WithAuthFromKeychain(registry.Keychain(secrets)), remote.WithPlatform(registry.OwnPlatform), remote.WithRetryBackoff(remote.Backoff{Steps: 1}))
	if err != nil {
		return entrypoint{}, err
	}
	config, err := registry.Config(found)
	if err != nil {
		return entrypoint{}, err
	}
	return entrypoint{command: config.Entrypoint, arguments: config.Cmd}, nil
}

// pullSecretsOf returns the pod's own pull secrets, its service account's, which
// Kubernetes adds only to a pod that names none, and the launcher's.
func (x *execution) pullSecretsOf(ctx context.Context, pod *corev1.Pod) ([]string, error) {
	names, known := x.pullSecrets[pod.Spec.ServiceAccountName]
	if !known {
		var account corev1.ServiceAccount
		if err := x.AsTenant.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}, &account); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		for _, secret := range account.ImagePullSecrets {
			names = append(names, secret.Name)
		}
		if x.PullSecret.Name != "" {
			if err := kube.CopyPullSecret(ctx, x.Cluster, x.AsTenant, x.PullSecret, x.tenant.Name); err != nil {
				return nil, err
			}
			names = append(names, kube.LauncherPullSecret)
		}
		x.pullSecrets[pod.Spec.ServiceAccountName] = names
	}
	names = slices.Clone(names)
	for _, secret := range pod.Spec.ImagePullSecrets {
		names = append(names, secret.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
