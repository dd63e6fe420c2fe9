package kube

import (
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"atrium.dev/atrium/internal/fault"
)

// admissionPreamble is what Kubernetes puts before a policy's or a webhook's own words.
var admissionPreamble = regexp.MustCompile(`^.*(denied request|denied the request): `)

// Explain turns Kubernetes' answer into an error for the user on whose behalf it was asked.
func Explain(err error) error {
	if err == nil || fault.KindOf(err) != fault.KindInternal {
		return err
	}
	kind := fault.KindInvalid
	switch {
	case apierrors.IsForbidden(err):
		kind = fault.KindForbidden
	case apierrors.IsNotFound(err):
		kind = fault.KindNotFound
	case apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err):
		kind = fault.KindConflict
	case !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsRequestEntityTooLargeError(err):
		return fault.Unavailable("Kubernetes", err)
	}
	return &fault.Error{Kind: kind, Message: admissionPreamble.ReplaceAllString(err.Error(), ""), Cause: err}
}

// AdmissionSaid returns a policy's or a webhook's own words, if the error has any.
func AdmissionSaid(err error) string {
	if preamble := admissionPreamble.FindString(err.Error()); preamble != "" {
		return strings.TrimPrefix(err.Error(), preamble)
	}
	return ""
}

// OverQuota reads the message, because Kubernetes gives this refusal no reason of its own.
func OverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

// QuotaUnknown reports a refusal that ends once Kubernetes has counted a new quota's use.
func QuotaUnknown(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "status unknown for quota")
}
