package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"atrium.dev/atrium/api/v1alpha1"
	"atrium.dev/atrium/internal/fault"
	"atrium.dev/atrium/naming"
)

// candidates is how many names are tried before a template is taken to be at fault.
const candidates = 5

// digest is long enough that nobody can aim at another's.
func digest(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(parts, "\xff"))))
}

// readable returns a short stem that says whose workspace a name is.
func readable(owner, name string) string {
	user, _, _ := strings.Cut(owner, "@")
	var words []string
	for _, text := range []string{user, name} {
		if stem, _, _ := strings.Cut(naming.Slug(text), "--"); text != "" {
			words = append(words, strings.TrimSuffix(stem[:min(len(stem), 20)], "-"))
		}
	}
	return strings.Join(words, "-")
}

// ObjectName returns the metadata.name that Atrium gives a person's workspace.
func ObjectName(owner, name string) string { return readable(owner, name) + "-" + digest(owner, name) }

// hostOf never repeats, so no later workspace inherits what a browser stored for this one.
func hostOf(w *v1alpha1.Workspace) string {
	return readable(w.Spec.Owner, w.Spec.Name) + "-" + digest(string(w.UID))
}

// placeRule is a class's templates for one place.
type placeRule struct{ field, kind, name, subPath string }

func podRule(class *v1alpha1.WorkspaceClass) placeRule {
	return placeRule{field: "names.pod", kind: podPlace, name: class.Spec.Names.Pod}
}

func homeRule(class *v1alpha1.WorkspaceClass) placeRule {
	if shared := class.Spec.Storage.SharedClaim; shared != "" {
		return placeRule{field: "names.subPath", kind: claimPlace, name: shared, subPath: cmp.Or(class.Spec.Names.SubPath, "{username}")}
	}
	return placeRule{field: "names.claim", kind: claimPlace, name: class.Spec.Names.Claim}
}

func (r placeRule) render(subject naming.Subject) (rendered place, err error) {
	rendered.kind = r.kind
	if rendered.name, err = subject.RenderFor(naming.Object, r.name); err == nil && r.subPath != "" {
		rendered.subPath, err = subject.RenderFor(naming.Path, r.subPath)
	}
	if err != nil {
		return rendered, fault.Invalid("the class's %s: %w", r.field, err)
	}
	rendered.subPath = strings.TrimSuffix(rendered.subPath, "/")
	return rendered, nil
}

// The pod's and the claim's names follow from the other two.
func otherUser(s *naming.Subject) {
	s.User, s.PodName, s.ClaimName = s.User+"a", s.PodName+"a", s.ClaimName+"a"
}

func otherServer(s *naming.Subject) { s.Server, s.PodName = s.Server+"a", s.PodName+"a" }

func (r placeRule) variesWith(subject naming.Subject, change func(*naming.Subject)) bool {
	before, _ := subject.Render(r.name + "/" + r.subPath)
	change(&subject)
	after, _ := subject.Render(r.name + "/" + r.subPath)
	return before != after
}

// chooseNames fills in the names that the status then records for good.
func (s *step) chooseNames(ctx context.Context) error {
	w := s.workspace
	if _, err := choose(w, s.class); err != nil {
		return err
	}
	subject := subjectOf(w, s.class)
	pod, err := s.allocate(ctx, podRule(s.class), subject, true, s.podNameIsFree)
	if err != nil {
		return err
	}
	subject.PodName = pod.name
	if err := s.reserveMounts(ctx, subject, false); err != nil {
		return err
	}
	var home place
	if existing := w.Spec.Home; existing != nil {
		home = place{kind: claimPlace, name: existing.ClaimName, subPath: existing.SubPath}
		err = s.adopt(ctx, home)
	} else {
		// A template that leaves out the server means one home for all of a person's workspaces.
		rule := homeRule(s.class)
		home, err = s.allocate(ctx, rule, subject, rule.variesWith(subject, otherServer), s.claimNameIsFree)
	}
	if err == nil {
		w.Status.PodName, w.Status.ClaimName, w.Status.SubPath, w.Status.Host = pod.name, home.name, home.subPath, hostOf(w)
	}
	return err
}

func (s *step) holder(purpose string) holder {
	return holder{tenant: s.tenant.Key, owner: s.workspace.Spec.Owner, workspace: s.workspace.Spec.Name, purpose: purpose + " " + s.workspace.Spec.Class}
}

// allocate returns the place that a workspace of this name had before, or the one
// that the rule gives, or if that is another's, one for a slightly longer user name.
func (s *step) allocate(ctx context.Context, rule placeRule, subject naming.Subject, exclusive bool, free func(context.Context, place) (bool, error)) (place, error) {
	who := s.holder(rule.kind)
	if before, known, err := s.Ledger.held(ctx, who, rule.kind); known || err != nil {
		return before, err
	}
	for attempt := range candidates {
		if attempt > 0 {
			subject.User = who.owner + digest(who.owner, who.workspace, fmt.Sprint(attempt))[:6]
		}
		wanted, err := rule.render(subject)
		if err != nil {
			return place{}, err
		}
		taken, err := free(ctx, wanted)
		if taken {
			taken, err = s.Ledger.take(ctx, who, wanted, exclusive)
		}
		if taken || err != nil {
			return wanted, err
		}
	}
	return place{}, fault.Conflict("every name that the class's %s gives is in use by someone else; tell the operator", rule.field)
}

func (s *step) podNameIsFree(ctx context.Context, wanted place) (bool, error) {
	pod := &corev1.Pod{}
	err := s.Cluster.Get(ctx, client.ObjectKey{Namespace: s.tenant.Name, Name: wanted.name}, pod)
	// An imported server keeps its name, and waits for the hub to stop its pod.
	return apierrors.IsNotFound(err) || err == nil && (s.workspace.Spec.Home != nil || metav1.HasLabel(pod.ObjectMeta, v1alpha1.WorkspaceLabel)), client.IgnoreNotFound(err)
}

func (s *step) claimNameIsFree(ctx context.Context, wanted place) (bool, error) {
	if wanted.subPath != "" {
		return true, nil
	}
	claim, err := s.claim(ctx, wanted.name)
	return err == nil && (claim == nil || isHomeOf(claim, s.workspace.Spec.Owner)), err
}

func (s *step) adopt(ctx context.Context, home place) error {
	if home.subPath != "" && (!filepath.IsLocal(home.subPath) || filepath.Clean(home.subPath) != home.subPath || home.subPath == ".") {
		return fault.Invalid("spec.home.subPath must be a plain path inside the volume, such as homes/name")
	}
	claim, err := s.claim(ctx, home.name)
	if err != nil {
		return err
	}
	if err := usableAsHome(claim, home, s.workspace.Spec.Owner, true); err != nil {
		return err
	}
	// A home that was given before, and is now passed over, would be found again in this one's place.
	if before, known, err := s.Ledger.held(ctx, s.holder(claimPlace), claimPlace); err != nil {
		return err
	} else if known && before != home {
		if err := s.Ledger.retire(ctx, s.holder(claimPlace)); err != nil {
			return err
		}
	}
	if err := s.reserve(ctx, s.holder(claimPlace), home); err != nil {
		return err
	}
	return s.mark(ctx, claim, home)
}

func (s *step) reserve(ctx context.Context, who holder, wanted place) error {
	taken, err := s.Ledger.take(ctx, who, wanted, false)
	if err == nil && !taken {
		return fault.Conflict("%s belongs to someone else, or overlaps another folder", strings.TrimSuffix("the volume "+wanted.name+"/"+wanted.subPath, "/"))
	}
	return err
}

// reserveMounts records the class's further claims, as everyone's or as personal.
// They cannot be renamed as a home can, so a collision is an error.
func (s *step) reserveMounts(ctx context.Context, subject naming.Subject, personalToo bool) error {
	for _, volume := range s.class.Spec.Volumes {
		rule, who := volumeRule(volume), holder{tenant: s.tenant.Key, purpose: "mount"}
		if rule.variesWith(subject, otherUser) {
			who = s.holder("mount")
		}
		if volume.Claim == "" || who.owner != "" && !personalToo {
			continue
		}
		wanted, err := rule.render(subject)
		if err == nil {
			err = s.reserve(ctx, who, wanted)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
