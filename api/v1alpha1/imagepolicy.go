package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ImagePolicy says which images a tenant's pods may run. An image must satisfy
// every policy of the tenant, and every floor of the cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=atrium
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ImagePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ImagePolicySpec `json:"spec"`
	// +optional
	Status ImagePolicyStatus `json:"status,omitzero"`
}

// ClusterImagePolicy is the operator's policy for all tenants. Its Secrets are
// in the namespace atrium-system.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=atrium
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Role",type=string,JSONPath=`.spec.role`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterImagePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterImagePolicySpec `json:"spec"`
	// +optional
	Status ImagePolicyStatus `json:"status,omitzero"`
}

// The values of a policy's role, mode and unmatched.
const (
	PolicyFloor   = "floor"
	PolicyDefault = "default"
	PolicyEnforce = "enforce"
	PolicyWarn    = "warn"
	PolicyAllow   = "allow"
	PolicyDeny    = "deny"
)

// ClusterImagePolicySpec is a policy, and whom it binds.
type ClusterImagePolicySpec struct {
	ImagePolicySpec `json:",inline"`

	// Role is floor, which no tenant can lower, or default, which binds only
	// tenants that have no ImagePolicy.
	// +optional
	// +kubebuilder:default=floor
	// +kubebuilder:validation:Enum=floor;default
	Role string `json:"role,omitempty"`

	// Tenants are those that it applies to. If there are none, it applies to all.
	// +optional
	// +listType=set
	Tenants []string `json:"tenants,omitempty"`

	// Exempt images pass every policy, tenants' own too, and cost no registry
	// call. A policy that has these and no rules does nothing else.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Exempt []string `json:"exempt,omitempty"`
}

// ImagePolicySpec is a set of rules. An image must pass each that matches it.
type ImagePolicySpec struct {
	// Mode warn admits what enforce would refuse, with a warning.
	// +optional
	// +kubebuilder:default=enforce
	// +kubebuilder:validation:Enum=enforce;warn
	Mode string `json:"mode,omitempty"`

	// Unmatched is what becomes of an image that no rule of this policy matches.
	// +optional
	// +kubebuilder:default=deny
	// +kubebuilder:validation:Enum=allow;deny
	Unmatched string `json:"unmatched,omitempty"`

	// PinDigests adds the verified digest to a pod's image, after its tag.
	// +optional
	// +kubebuilder:default=true
	PinDigests *bool `json:"pinDigests,omitempty"`

	// RegistrySecrets name pull secrets to use besides the pod's own.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	RegistrySecrets []LocalName `json:"registrySecrets,omitempty"`

	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	Rules []ImageRule `json:"rules,omitempty"`
}

// LocalName names an object in the namespace of what refers to it.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
type LocalName string

// ImageRule is what some images must have. With no signers, it allows them.
type ImageRule struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Images are patterns of repositories, in which * stays within one part of
	// the name and ** does not. One may end in @sha256:DIGEST, and none in a tag.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	Images []string `json:"images"`

	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Signers []Signer `json:"signers,omitempty"`

	// Threshold is how many different signers must have signed the image. It is
	// 1 by default, and 0 asks only for the attestations.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Threshold *int32 `json:"threshold,omitempty"`

	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Attestations []AttestationRule `json:"attestations,omitempty"`
}

// Signer is someone whose signature counts.
//
// +kubebuilder:validation:XValidation:rule="[has(self.key), has(self.keyless), has(self.notation)].exists_one(given, given)",message="give one of key, keyless and notation"
type Signer struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Key is a cosign public key, as PEM.
	// +optional
	Key *Material `json:"key,omitempty"`
	// +optional
	Keyless *KeylessSigner `json:"keyless,omitempty"`
	// +optional
	Notation *NotationSigner `json:"notation,omitempty"`
	// TrustedRoot is a Sigstore trusted_root.json, which keyless needs. A
	// signature must be in each kind of log that it lists.
	// +optional
	TrustedRoot *Material `json:"trustedRoot,omitempty"`
}

// Material is a key, a certificate or a schema.
//
// +kubebuilder:validation:XValidation:rule="has(self.inline) != has(self.secret)",message="give either inline or secret"
type Material struct {
	// +optional
	// +kubebuilder:validation:MaxLength=262144
	Inline string `json:"inline,omitempty"`
	// +optional
	Secret *SecretKey `json:"secret,omitempty"`
}

// SecretKey is one value of a Secret, in the namespace of what refers to it.
type SecretKey struct {
	Name LocalName `json:"name"`
	// +kubebuilder:validation:MinLength=1
	Key string `json:"key"`
}

// KeylessSigner is an identity in a Sigstore certificate. A pattern is a regular
// expression that must match the whole value.
type KeylessSigner struct {
	// +optional
	Identity string `json:"identity,omitempty"`
	// +optional
	IdentityPattern string `json:"identityPattern,omitempty"`
	// +optional
	Issuer string `json:"issuer,omitempty"`
	// +optional
	IssuerPattern string `json:"issuerPattern,omitempty"`
}

// NotationSigner is whoever some authorities have certified.
type NotationSigner struct {
	// Certificates are the authorities, as PEM.
	Certificates Material `json:"certificates"`
	// Subjects narrow that to some names, such as "C=US, ST=WA, O=Example".
	// +optional
	// +listType=atomic
	Subjects []string `json:"subjects,omitempty"`
}

// AttestationRule demands a signed in-toto attestation, and judges what it says.
type AttestationRule struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// PredicateType may be left out with sbom, vulnerabilities or provenance.
	// +optional
	PredicateType string `json:"predicateType,omitempty"`
	// Signers are those of the rule's who may attest this; by default, any.
	// +optional
	// +listType=set
	Signers []string `json:"signers,omitempty"`

	// SBOM judges every SPDX and CycloneDX document.
	// +optional
	SBOM *SBOMRule `json:"sbom,omitempty"`
	// Vulnerabilities judges the newest SARIF report.
	// +optional
	Vulnerabilities *VulnerabilityRule `json:"vulnerabilities,omitempty"`
	// Provenance judges SLSA provenance.
	// +optional
	Provenance *ProvenanceRule `json:"provenance,omitempty"`
	// Schema is a JSON schema that the predicate must fit.
	// +optional
	Schema *Material `json:"schema,omitempty"`
	// Expression is CEL over predicate and now, and must be true.
	// +optional
	// +kubebuilder:validation:MaxLength=8192
	Expression string `json:"expression,omitempty"`
	// Message is shown when the expression is false.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
}

// SBOMRule bans contents.
type SBOMRule struct {
	// BannedLicenses are SPDX identifiers. GPL-3.0 covers its -only and -or-later,
	// and a package is refused even if it offers another licence too.
	// +optional
	// +listType=atomic
	BannedLicenses []string `json:"bannedLicenses,omitempty"`
	// +optional
	// +listType=atomic
	BannedPackages []BannedPackage `json:"bannedPackages,omitempty"`
}

// BannedPackage is one version of a package, or all.
type BannedPackage struct {
	Name string `json:"name"`
	// +optional
	Version string `json:"version,omitempty"`
}

// VulnerabilityRule bans findings.
type VulnerabilityRule struct {
	// +optional
	// +listType=set
	// +kubebuilder:validation:items:Enum=low;medium;high;critical
	BannedSeverities []string `json:"bannedSeverities,omitempty"`
	// BannedIDs are names such as CVE-2021-44228.
	// +optional
	// +listType=atomic
	BannedIDs []string `json:"bannedIDs,omitempty"`
	// MaxAge is how old the scan may be.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}[hms]){1,3}$`
	MaxAge *metav1.Duration `json:"maxAge,omitempty"`
}

// ProvenanceRule says who may build, and from what.
type ProvenanceRule struct {
	// Builders are the IDs that are allowed; by default, any.
	// +optional
	// +listType=atomic
	Builders []string `json:"builders,omitempty"`
	// Sources are the repositories' URLs that are allowed; by default, any.
	// +optional
	// +listType=atomic
	Sources []string `json:"sources,omitempty"`
}

// ConditionPinned is false while a policy lets a tag move after it was verified.
const ConditionPinned = "Pinned"

// ImagePolicyStatus is written by Atrium.
type ImagePolicyStatus struct {
	// Conditions holds Ready, which is false if the policy cannot be loaded and so
	// denies its images, and Pinned.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// VerificationLimits are one tenant's share of image verification, on each replica.
type VerificationLimits struct {
	// CacheSize is how many verdicts are kept; 10,000 by default.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	CacheSize int32 `json:"cacheSize,omitempty"`
	// CacheLifetime is how long a pass is kept; 10m by default.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}[hms]){1,3}$`
	CacheLifetime *metav1.Duration `json:"cacheLifetime,omitempty"`
	// Concurrency is how many checks use registries at once; 8 by default.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=256
	Concurrency int32 `json:"concurrency,omitempty"`
	// ChecksPerSecond is how many may start; 50 by default, with bursts of four times that.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	ChecksPerSecond int32 `json:"checksPerSecond,omitempty"`
	// LogLevel replaces the server's, for this tenant's decisions.
	// +optional
	// +kubebuilder:validation:Enum=debug;info;warn;error
	LogLevel string `json:"logLevel,omitempty"`
}

// ImagePolicyList is a list of ImagePolicies.
//
// +kubebuilder:object:root=true
type ImagePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ImagePolicy `json:"items"`
}

// ClusterImagePolicyList is a list of ClusterImagePolicies.
//
// +kubebuilder:object:root=true
type ClusterImagePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterImagePolicy `json:"items"`
}
