package taskpod

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"atrium.dev/atrium/internal/pipeline/protocol"
)

// Fingerprint is equal for two tasks of a pipeline only if one's result will do
// for the other: the same image, command, environment, volumes, service account,
// inputs and declared outputs. Resources and placement do not count. A key that
// the author gives stands for all but the outputs.
func (p Plan) Fingerprint(pipelineName, key string) (string, error) {
	work := p.Work
	parts := []any{pipelineName, work.OutputParameters, work.OutputArtifacts, key}
	if key == "" {
		// A command that names its run or task means something else in each.
		if !slices.ContainsFunc(work.Command, func(word string) bool { return strings.Contains(word, "{{$.pipeline_") }) {
			work.Run = protocol.Run{}
		}
		spec, main := p.Pod.Spec, p.Pod.Spec.Containers[0]
		ours := func(name string) bool { return strings.HasPrefix(name, "atrium-") && name != "atrium-workspace" }
		parts = append(parts, p.Image, work, spec.ServiceAccountName,
			slices.DeleteFunc(slices.Clone(main.Env), func(variable corev1.EnvVar) bool { return variable.ValueFrom == nil }),
			slices.DeleteFunc(slices.Clone(main.VolumeMounts), func(mount corev1.VolumeMount) bool { return ours(mount.Name) }),
			slices.DeleteFunc(slices.Clone(spec.Volumes), func(volume corev1.Volume) bool { return ours(volume.Name) }),
			slices.DeleteFunc(append([]corev1.Container{}, spec.InitContainers...), func(container corev1.Container) bool { return ours(container.Name) }))
	}
	digest := sha256.New()
	err := json.NewEncoder(digest).Encode(parts)
	return hex.EncodeToString(digest.Sum(nil)), err
}
