package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BlueprintServiceAccount, in atrium-system, applies Blueprints to Atrium's own
// cluster. It has no rights until a cluster administrator gives it some.
const BlueprintServiceAccount = "atrium-blueprints"

// Blueprint keeps a folder of a Git repository applied to a cluster. Deleting it leaves what it applied.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=atrium
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Commit",type=string,JSONPath=`.status.appliedCommit`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name has at most 63 characters"
type Blueprint struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec BlueprintSpec `json:"spec"`
	// +optional
	Status BlueprintStatus `json:"status,omitzero"`
}

// BlueprintSpec says what to apply, and where. Its Secrets are in atrium-system.
type BlueprintSpec struct {
	Git GitSource `json:"git"`

	// Kubeconfig is another cluster's. It may name no program and no file.
	// +optional
	Kubeconfig *SecretKey `json:"kubeconfig,omitempty"`

	// Interval is the time between looks for a new commit and for drift.
	// +optional
	// +kubebuilder:default="1m"
	Interval Span `json:"interval,omitempty"`

	// DependsOn names the Blueprints that must be ready first.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	DependsOn []string `json:"dependsOn,omitempty"`

	// Suspend leaves the cluster alone.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// AllowDeletion consents to deleting cloud resources, namespaces, volumes and CRDs: each as KIND/NAME, or all.
	// +optional
	// +listType=set
	AllowDeletion []string `json:"allowDeletion,omitempty"`

	// Adopt takes over objects that are in another inventory.
	// +optional
	Adopt bool `json:"adopt,omitempty"`
}

// GitSource is a folder at a branch, a tag or a commit.
type GitSource struct {
	// URL is an HTTP or HTTPS one, or a path on the server's machine.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^(https?://[^@/]+/|file:///|/)`
	URL string `json:"url"`
	// Ref is by default the repository's main branch.
	// +optional
	Ref string `json:"ref,omitempty"`
	// Path is a blueprint's folder, or a kpt or kustomize package.
	// +optional
	Path string `json:"path,omitempty"`
	// Secret has the keys username and password.
	// +optional
	Secret LocalName `json:"secret,omitempty"`
}

// BlueprintStatus is written by Atrium.
type BlueprintStatus struct {
	// AppliedCommit is the last one that was applied. Its drift is repaired even while a newer one is refused.
	// +optional
	AppliedCommit string `json:"appliedCommit,omitempty"`
	// Objects counts those of that commit.
	// +optional
	Objects int32 `json:"objects,omitempty"`
	// LastChange is when Atrium last changed the cluster.
	// +optional
	LastChange *metav1.Time `json:"lastChange,omitempty"`
	// Conditions holds Ready, whose reason is Applied, Progressing, Refused, Failed, Waiting or Suspended.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// BlueprintList is a list of Blueprints.
//
// +kubebuilder:object:root=true
type BlueprintList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Blueprint `json:"items"`
}
