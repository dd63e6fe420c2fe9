package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Labels and annotations of releases.
const (
	// CandidateLabel names the Candidate on the Experiments that it made.
	CandidateLabel = "atrium.dev/candidate"
	// RetryAnnotation on a Candidate starts a new Experiment whenever its value changes.
	RetryAnnotation = "atrium.dev/retry"
	// TrackAnnotation, set to "false" on a ConfigMap or Secret, keeps it out of
	// releases: a change starts no Experiment, and all versions read the same one.
	TrackAnnotation = "atrium.dev/track"
)

// Candidate starts an Experiment whenever a new version of an application is deployed.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=atrium
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.target`
// +kubebuilder:printcolumn:name="Experiment",type=string,JSONPath=`.status.experiment`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 40",message="metadata.name has at most 40 characters"
type Candidate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec CandidateSpec `json:"spec"`
	// +optional
	Status CandidateStatus `json:"status,omitzero"`
}

// ShortName leaves room for what Atrium adds to it in a host name or a label.
//
// +kubebuilder:validation:MaxLength=40
// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
type ShortName string

// CandidateSpec says what to watch, and how to experiment on it.
//
// +kubebuilder:validation:XValidation:rule="!has(self.chart) || !has(self.template)",message="give a chart or a template, not both"
// +kubebuilder:validation:XValidation:rule="!has(self.watch) || !(self.target in self.watch)",message="watch names the new versions, and not the target"
type CandidateSpec struct {
	// Target names the object that serves now.
	Target ShortName `json:"target"`

	// Kind is the router, and the kind of object that the target is.
	// +optional
	// +kubebuilder:default="atrium/deployment"
	// +kubebuilder:validation:Enum="atrium/deployment";"gateway/deployment";"istio/deployment";"knative/service";"kserve/isvc"
	Kind string `json:"kind,omitempty"`

	// Watch names the objects that hold new versions; by default TARGET-candidate.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=7
	// +kubebuilder:validation:items:MaxLength=56
	// +kubebuilder:validation:items:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Watch []string `json:"watch,omitempty"`

	// Preempt ends the running Experiment for a newer version, which otherwise waits its turn.
	// +optional
	Preempt bool `json:"preempt,omitempty"`

	// Values are those of the kind, which `atrium release values KIND` prints.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Values *runtime.RawExtension `json:"values,omitempty"`

	// Chart replaces the kind's own Helm chart.
	// +optional
	Chart *ChartSource `json:"chart,omitempty"`

	// Template replaces it with one Helm template.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	Template string `json:"template,omitempty"`
}

// ChartSource is where a packed chart is.
//
// +kubebuilder:validation:XValidation:rule="has(self.configMap) != has(self.oci)",message="give either configMap or oci"
type ChartSource struct {
	// ConfigMap holds it under the key chart.tgz.
	// +optional
	ConfigMap LocalName `json:"configMap,omitempty"`
	// OCI is a reference such as oci://registry.example.com/charts/canary:1.0.0.
	// +optional
	OCI string `json:"oci,omitempty"`
	// +optional
	PullSecret LocalName `json:"pullSecret,omitempty"`
}

// CandidateStatus is written by Atrium.
type CandidateStatus struct {
	// Revision counts the versions that have been seen.
	// +optional
	Revision int64 `json:"revision,omitempty"`
	// Fingerprint identifies the last of them, and Experiment is the one made for it.
	// +optional
	Fingerprint string `json:"fingerprint,omitempty"`
	// +optional
	Experiment string `json:"experiment,omitempty"`
	// Conditions holds Ready, which is false if no Experiment can be made.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// CandidateList is a list of Candidates.
//
// +kubebuilder:object:root=true
type CandidateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Candidate `json:"items"`
}

// ReleaseRoute is an origin of the built-in router. Experiments write it, and it
// serves the baseline until someone deletes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=atrium
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.metadata.annotations.atrium\.dev/url`
// +kubebuilder:printcolumn:name="Public",type=boolean,JSONPath=`.spec.public`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",message="metadata.name has at most 40 characters, and no dot"
type ReleaseRoute struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ReleaseRouteSpec `json:"spec"`
}

// ReleaseRouteSpec splits requests between Deployments.
type ReleaseRouteSpec struct {
	OriginOptions `json:",inline"`

	// Backends start with the baseline, which gets what the others do not.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	Backends []RouteBackend `json:"backends"`

	// Counting is set while an Experiment needs the requests counted.
	// +optional
	Counting *RouteCounting `json:"counting,omitempty"`
}

// OriginOptions are the settings of the built-in router.
type OriginOptions struct {
	// Public lets anyone in. Otherwise only those who may view the tenant get in.
	// +optional
	Public bool `json:"public,omitempty"`
	// Sticky keeps each user on one version, by their sign-in or else by a cookie.
	// +optional
	Sticky bool `json:"sticky,omitempty"`
	// Match sends the requests with this header to the first candidate, whatever its weight.
	// +optional
	Match *HeaderMatch `json:"match,omitempty"`
	// Port is by default the first that a pod declares.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
	// Headers reach the pods, besides the standard ones. Authorization does only if the origin is public.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	Headers []string `json:"headers,omitempty"`
	// Cookies reach the pods, by name. A final * matches the rest.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	Cookies []string `json:"cookies,omitempty"`
}

// HeaderMatch is one exact value of one header.
type HeaderMatch struct {
	// +kubebuilder:validation:MinLength=1
	Header string `json:"header"`
	// +kubebuilder:validation:MinLength=1
	Value string `json:"value"`
}

// RouteBackend is a Deployment, and its share.
type RouteBackend struct {
	// +kubebuilder:validation:MaxLength=253
	Deployment string `json:"deployment"`
	// Weight is a percentage.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	Weight int32 `json:"weight"`
}

// RouteCounting says what to count, and for whom.
type RouteCounting struct {
	// +kubebuilder:validation:Pattern=`^[-a-z0-9]{1,63}$`
	Experiment string `json:"experiment"`
	// SlowerThanMilliseconds are the edges of the latency objectives.
	// +optional
	// +kubebuilder:validation:MaxItems=8
	SlowerThanMilliseconds []int64 `json:"slowerThanMilliseconds,omitempty"`
	// Matched also counts the requests that Match picked, which are no fair sample.
	// +optional
	Matched bool `json:"matched,omitempty"`
}

// ReleaseRouteList is a list of ReleaseRoutes.
//
// +kubebuilder:object:root=true
type ReleaseRouteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ReleaseRoute `json:"items"`
}
