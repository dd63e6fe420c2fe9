// Package v1alpha1 holds Atrium's Kubernetes resources, in the API group
// atrium.dev. The CRDs in deploy/platform/crds are generated from these types.
//
// +kubebuilder:object:generate=true
// +groupName=atrium.dev
package v1alpha1

//go:generate go tool controller-gen object crd paths=. output:crd:dir=../../deploy/platform/crds
