package workspace

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atrium.dev/atrium/api/v1alpha1"
	"atrium.dev/atrium/internal/fault"
	"atrium.dev/atrium/internal/kube"
)

// The values of v1alpha1.HomeLabel.
const (
	ownHome     = "own"
	sharedHomes = "shared"
)

// homesLabel selects the namespaces whose claims are guarded.
const homesLabel = "atrium.dev/homes"

func homeOf(w *v1alpha1.Workspace) place {
	return place{kind: claimPlace, name: w.Status.ClaimName, subPath: w.Status.SubPath}
}

func isHomeOf(claim *corev1.PersistentVolumeClaim, person string) bool {
	return claim.Labels[v1alpha1.HomeLabel] == ownHome && claim.Annotations[v1alpha1.OwnerAnnotation] == person
}

// usableAsHome is the check before every mount. A claim that is nobody's yet
// becomes a home only if the operator or an admin has named it.
func usableAsHome(claim *corev1.PersistentVolumeClaim, home place, owner string, adopting bool) error {
	if claim == nil || claim.DeletionTimestamp != nil {
		return fault.NotFound("the claim %s, which holds the home, does not exist or is being deleted", home.name)
	}
	switch mark, shared := claim.Labels[v1alpha1.HomeLabel], home.subPath != ""; {
	case shared && (mark == "" || mark == sharedHomes), !shared && (mark == "" && adopting || isHomeOf(claim, owner)):
		return nil
	}
	return fault.Conflict("the claim %s is not the home of %s, so it was left alone", home.name, owner)
}

// claim returns nil for one that does not exist.
func (s *step) claim(ctx context.Context, name string) (*corev1.PersistentVolumeClaim, error) {
	claim := &corev1.PersistentVolumeClaim{}
	if err := s.AsTenant.Get(ctx, client.ObjectKey{Namespace: s.tenant.Name, Name: name}, claim); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return claim, nil
}

// mark makes a claim a home, creating it if it is new.
func (s *step) mark(ctx context.Context, claim *corev1.PersistentVolumeClaim, home place) (err error) {
	if err := kube.FlagNamespace(ctx, s.Cluster, s.tenant.Name, homesLabel, true); err != nil {
		return err
	}
	before := claim.DeepCopy()
	if metav1.SetMetaDataLabel(&claim.ObjectMeta, v1alpha1.HomeLabel, sharedHomes); home.subPath == "" {
		metav1.SetMetaDataLabel(&claim.ObjectMeta, v1alpha1.HomeLabel, ownHome)
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.OwnerAnnotation, s.workspace.Spec.Owner)
	}
	switch {
	case claim.UID == "":
		err = s.AsTenant.Create(ctx, claim)
	case !metav1.HasLabel(before.ObjectMeta, v1alpha1.HomeLabel):
		claim.OwnerReferences = nil // A home must not go with whatever made it.
		err = s.AsTenant.Patch(ctx, claim, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}
	if err == nil && home.subPath == "" {
		s.workspace.Status.Storage = claim.Spec.Resources.Requests.Storage()
	}
	return err
}

// prepareHome makes sure that the recorded home exists, and is the owner's.
func (s *step) prepareHome(ctx context.Context) error {
	w, home := s.workspace, homeOf(s.workspace)
	claim, err := s.claim(ctx, home.name)
	switch {
	case err != nil:
	case claim != nil || home.subPath != "" || w.Spec.Home != nil:
		err = usableAsHome(claim, home, w.Spec.Owner, w.Spec.Home != nil)
	case w.Status.Storage != nil: // An empty home must never pass for the old one.
		w.Status.Storage = nil
		err = fault.NotFound("the claim %s, which held the home, has gone; restore it, or start again for an empty home", home.name)
	default:
		claim, err = s.newClaim(ctx, home.name)
	}
	if err != nil {
		return err
	}
	// This mends a ledger that was lost with its database.
	if err := s.reserve(ctx, s.holder(claimPlace), home); err != nil {
		return err
	}
	return s.mark(ctx, claim, home)
}

func (s *step) newClaim(ctx context.Context, name string) (*corev1.PersistentVolumeClaim, error) {
	// A pod that named the claim before it existed was never judged as mounting a home.
	var pending corev1.PodList
	if err := s.Cluster.List(ctx, &pending, client.InNamespace(s.tenant.Name), client.MatchingFields{"status.phase": string(corev1.PodPending)}); err != nil {
		return nil, err
	}
	for _, pod := range pending.Items {
		if slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return claimOf(volume) == name }) {
			return nil, fault.Conflict("the pod %s is waiting to mount %s, which would be the home; have it deleted", pod.Name, name)
		}
	}
	storage := s.class.Spec.Storage
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.tenant.Name, Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: storage.StorageClassName,
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceStorage: *cmp.Or(s.workspace.Spec.Storage, storage.Size, &resource.Quantity{}),
			}},
		},
	}, nil
}

func claimOf(volume corev1.Volume) string {
	if volume.PersistentVolumeClaim == nil {
		return ""
	}
	return volume.PersistentVolumeClaim.ClaimName
}

// grow never stops a workspace: a volume that cannot grow is still usable.
func (s *step) grow(ctx context.Context) error {
	w := s.workspace
	if w.Spec.Storage == nil || w.Status.Storage == nil || w.Spec.Storage.Cmp(*w.Status.Storage) <= 0 {
		meta.RemoveStatusCondition(&w.Status.Conditions, v1alpha1.ConditionVolumeGrown)
		return nil
	}
	claim, err := s.claim(ctx, w.Status.ClaimName)
	if err == nil {
		err = cmp.Or(checkStorage(w, s.class), usableAsHome(claim, homeOf(w), w.Spec.Owner, false))
	}
	if err == nil && w.Spec.Storage.Cmp(*claim.Spec.Resources.Requests.Storage()) > 0 {
		before := claim.DeepCopy()
		claim.Spec.Resources.Requests[corev1.ResourceStorage] = *w.Spec.Storage
		err = s.AsTenant.Patch(ctx, claim, client.MergeFrom(before))
	}
	if err == nil {
		w.Status.Storage = claim.Spec.Resources.Requests.Storage()
		return s.grow(ctx)
	}
	if !lasting(err) {
		return err
	}
	meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionVolumeGrown, Status: metav1.ConditionFalse, Reason: "Refused", ObservedGeneration: w.Generation,
		Message: "The volume stays at " + w.Status.Storage.String() + ": " + kube.Explain(err).Error(),
	})
	return nil
}

// lasting reports an error that trying again would not change.
func lasting(err error) bool {
	return fault.KindOf(kube.Explain(err)) != fault.KindUnavailable && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !kube.QuotaUnknown(err)
}
