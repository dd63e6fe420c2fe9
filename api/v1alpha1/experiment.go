package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Experiment gives new versions a share of the traffic, and decides on the evidence.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=atrium
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Stage",type=string,JSONPath=`.status.stage`
// +kubebuilder:printcolumn:name="Outcome",type=string,JSONPath=`.status.outcome`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name has at most 63 characters"
type Experiment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an Experiment cannot be changed; make another"
	Spec ExperimentSpec `json:"spec"`
	// +optional
	Status ExperimentStatus `json:"status,omitzero"`
}

// CommandAnnotation steers a running Experiment: "abort", "preempt", "promote",
// which skips the evidence and all approvals, or "approve " and its status.approval.
const CommandAnnotation = "atrium.dev/command"

// ExperimentSpec is the versions, and how to judge them.
type ExperimentSpec struct {
	// Target is what is released. A namespace's Experiments on one target take turns.
	Target ShortName `json:"target"`

	// TestingPattern is canary for two versions, ab and abn for two or more with a
	// reward, and conformance for one. By default it follows from those.
	// +optional
	// +kubebuilder:validation:Enum=canary;ab;abn;conformance
	TestingPattern string `json:"testingPattern,omitempty"`

	// DeploymentPattern is progressive by default. blueGreen gives a candidate no
	// user's request until it has passed.
	// +optional
	// +kubebuilder:validation:Enum=progressive;fixedSplit;blueGreen
	DeploymentPattern string `json:"deploymentPattern,omitempty"`

	// Versions start with the baseline.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	Versions []Version `json:"versions"`

	// +optional
	Traffic *Traffic `json:"traffic,omitempty"`

	// Metrics replaces the counts of the built-in router or of the generated load.
	// +optional
	Metrics *MetricSource `json:"metrics,omitempty"`

	// Objectives are by default one, of at most 1% errors.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Objectives []Objective `json:"objectives,omitempty"`

	// +optional
	Reward *Reward `json:"reward,omitempty"`

	// +optional
	Pace Pace `json:"pace,omitzero"`

	// +optional
	Tasks Tasks `json:"tasks,omitzero"`
}

// Version is an object in the cluster, a URL, or both.
type Version struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Object must exist and be ready before the Experiment starts.
	// +optional
	Object *ObjectReference `json:"object,omitempty"`
	// Copy names a copy of a Deployment to make and to test in its place, so that
	// the Deployment may change meanwhile.
	// +optional
	Copy LocalName `json:"copy,omitempty"`
	// URL is where generated load goes, if there is no built-in router.
	// +optional
	URL string `json:"url,omitempty"`
}

// ObjectReference names an object in the same namespace.
type ObjectReference struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Name       LocalName `json:"name"`
}

// Traffic says what splits the requests.
type Traffic struct {
	// +kubebuilder:validation:Enum=atrium;gateway;istio;knative;kserve
	Router string `json:"router"`
	// Name is that of the ReleaseRoute, HTTPRoute or VirtualService; by default the target's.
	// +optional
	Name LocalName `json:"name,omitempty"`

	OriginOptions `json:",inline"`
}

// MetricSource is a server of counters that only grow. In its URL and in every
// query, $version, $backend and $namespace stand for those of one version.
type MetricSource struct {
	URL string `json:"url"`
	// Format prometheus, the default, takes queries in PromQL, and json in JSONPath.
	// +optional
	// +kubebuilder:validation:Enum=prometheus;json
	Format string `json:"format,omitempty"`
	// Authorization holds the value of that header.
	// +optional
	Authorization *SecretKey `json:"authorization,omitempty"`
	// Requests is the query that counts them all.
	Requests string `json:"requests"`
}

// Objective limits the share of requests that are bad: errors, or with slowerThan, slow ones.
type Objective struct {
	Name ShortName `json:"name"`
	// Limit is a percentage, such as 1%.
	// +kubebuilder:validation:Pattern=`^[0-9]{1,2}(\.[0-9]{1,6})?%$`
	Limit string `json:"limit"`
	// SlowerThan with a limit of 1% bounds the 99th percentile.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{1,5}(ms|s|m)([0-9]{1,2}s)?$`
	SlowerThan *metav1.Duration `json:"slowerThan,omitempty"`
	// Query counts the bad requests, if there are metrics.
	// +optional
	Query string `json:"query,omitempty"`
}

// Reward is what a candidate must have more of, per request, than the baseline.
// Without metrics, each answer gives its own in the header Atrium-Reward.
type Reward struct {
	// Query sums it, if there are metrics.
	// +optional
	Query string `json:"query,omitempty"`
	// Max is the most that one request can earn; 1 by default.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Max int64 `json:"max,omitempty"`
}

// Pace is an Experiment's steps and times.
type Pace struct {
	// Step is the first weight, and each rise, in percent; 10 by default.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=90
	Step int32 `json:"step,omitempty"`
	// MaxWeight is the candidates' last weight together; 50 by default.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=90
	MaxWeight int32 `json:"maxWeight,omitempty"`
	// Interval is the time between looks at the evidence; 15s by default.
	// +optional
	Interval Span `json:"interval,omitempty"`
	// StepTime is the least time at each weight; 1m by default.
	// +optional
	StepTime Span `json:"stepTime,omitempty"`
	// WarmUp is a time at the start whose requests do not count.
	// +optional
	WarmUp Span `json:"warmUp,omitempty"`
	// Deadline is when it ends Inconclusive, not counting any wait; 2h by default.
	// +optional
	Deadline Span `json:"deadline,omitempty"`
	// Drain is how long a version's requests get to end before its pods change; 10s by default.
	// +optional
	Drain Span `json:"drain,omitempty"`
}

// Span is a length of time, such as 90s or 1h30m.
//
// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(ms|[hms])){1,3}$`
type Span string

// Tasks run in order. After a crash, the one that was under way runs again.
type Tasks struct {
	// Start runs once every version is ready, before any traffic moves.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	Start []Task `json:"start,omitempty"`
	// Loop runs at each weight, and holds it until they end. A rollback does not wait for them.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	Loop []Task `json:"loop,omitempty"`
	// Finish runs once the evidence is in.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	Finish []Task `json:"finish,omitempty"`
}

// Task does exactly one thing.
type Task struct {
	// When limits a finish task to "passed" or "failed". Approval and promotion need a pass anyway.
	// +optional
	// +kubebuilder:validation:Enum=passed;failed
	When string `json:"when,omitempty"`

	// Ready waits for an object, for up to 10 minutes.
	// +optional
	Ready *ObjectReference `json:"ready,omitempty"`
	// +optional
	Load *Load `json:"load,omitempty"`
	// HTTP posts the Experiment's state as JSON. Three failures fail the task.
	// +optional
	HTTP *Endpoint `json:"http,omitempty"`
	// Slack posts its message to an incoming webhook, and never fails.
	// +optional
	Slack *Endpoint `json:"slack,omitempty"`
	// Job is the spec of a Job that must succeed.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Job *runtime.RawExtension `json:"job,omitempty"`
	// Approval waits for `atrium release promote`.
	// +optional
	Approval *Marker `json:"approval,omitempty"`
	// Promote brings the baseline to the version that won.
	// +optional
	Promote *Marker `json:"promote,omitempty"`
}

// Marker is a task with no settings.
type Marker struct{}

// Endpoint is an address to post to.
type Endpoint struct {
	// +optional
	URL string `json:"url,omitempty"`
	// URLSecret holds the URL instead.
	// +optional
	URLSecret *SecretKey `json:"urlSecret,omitempty"`
	// Authorization holds the value of that header.
	// +optional
	Authorization *SecretKey `json:"authorization,omitempty"`
}

// Load is generated requests. In a loop it lasts as long as the Experiment runs.
type Load struct {
	// PerSecond is 10 by default. Without a router, each version gets that many.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	PerSecond int32 `json:"perSecond,omitempty"`
	// Path follows the origin, or each version's URL.
	// +optional
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path,omitempty"`
	// URL is another router's address, to send to instead.
	// +optional
	URL string `json:"url,omitempty"`
	// Body makes each request a POST.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	Body string `json:"body,omitempty"`
	// +optional
	Headers map[string]string `json:"headers,omitempty"`
	// Duration is that of a start or finish task; 10s by default.
	// +optional
	Duration Span `json:"duration,omitempty"`
}

// Stage is how far an Experiment has come.
type Stage string

// The stages, in order.
const (
	StageWaiting   Stage = "Waiting"
	StageStarting  Stage = "Starting"
	StageRunning   Stage = "Running"
	StageFinishing Stage = "Finishing"
	StageCompleted Stage = "Completed"
)

// Outcome is an Experiment's verdict. The baseline serves after each.
type Outcome string

// The outcomes.
const (
	// OutcomePassed becomes OutcomePromoted if there is a promote task.
	OutcomePassed       Outcome = "Passed"
	OutcomePromoted     Outcome = "Promoted"
	OutcomeRolledBack   Outcome = "RolledBack"
	OutcomeInconclusive Outcome = "Inconclusive"
	OutcomeAborted      Outcome = "Aborted"
	OutcomePreempted    Outcome = "Preempted"
	// OutcomeFailed is a failed task or conformance test, or a spec that cannot be run.
	OutcomeFailed Outcome = "Failed"
)

// ExperimentStatus is written by Atrium.
type ExperimentStatus struct {
	// +optional
	Stage Stage `json:"stage,omitempty"`
	// +optional
	Outcome Outcome `json:"outcome,omitempty"`
	// Message is one sentence: what it waits for, or the verdict and its reason.
	// +optional
	Message string `json:"message,omitempty"`
	// Winner names a version.
	// +optional
	Winner string `json:"winner,omitempty"`
	// Approval names the approval that it waits for.
	// +optional
	Approval string `json:"approval,omitempty"`
	// URL is that of the built-in router.
	// +optional
	URL string `json:"url,omitempty"`
	// StartTime is when the waiting ended.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`
	// +optional
	// +listType=atomic
	Versions []VersionStatus `json:"versions,omitempty"`
	// Progress is the evidence and Atrium's place in the work, in a form that is its own.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Progress *runtime.RawExtension `json:"progress,omitempty"`
}

// VersionStatus is one version's part in an Experiment.
type VersionStatus struct {
	Name string `json:"name"`
	// Backend is what the router knows it as.
	// +optional
	Backend string `json:"backend,omitempty"`
	// Image is that of its first container.
	// +optional
	Image string `json:"image,omitempty"`
	// Fingerprint identifies a version that is tested without a copy.
	// +optional
	Fingerprint string `json:"fingerprint,omitempty"`
	// Weight is its percentage of the traffic.
	Weight int32 `json:"weight"`
	// Requests are those that have been counted.
	Requests int64 `json:"requests"`
}

// ExperimentList is a list of Experiments.
//
// +kubebuilder:object:root=true
type ExperimentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Experiment `json:"items"`
}
