package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the API group of Atrium's resources.
const GroupName = "atrium.dev"

// GroupVersion identifies this version of the API.
var GroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}

// AddToScheme registers this version's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Tenant{}, &TenantList{}, &Workspace{}, &WorkspaceList{}, &WorkspaceClass{}, &WorkspaceClassList{},
		&ImagePolicy{}, &ImagePolicyList{}, &ClusterImagePolicy{}, &ClusterImagePolicyList{},
		&Candidate{}, &CandidateList{}, &Experiment{}, &ExperimentList{}, &ReleaseRoute{}, &ReleaseRouteList{}, &Blueprint{}, &BlueprintList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
