package scaleproxy

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
)

// problem is why a condition is False. Its text has the cause and the fix.
type problem struct {
	reason v1alpha1.Reason
	error
}

func problemf(reason v1alpha1.Reason, format string, args ...any) error {
	return problem{reason, fmt.Errorf(format, args...)}
}

// asProblem treats any other error as a temporary failure of the API server.
func asProblem(err error) problem {
	if known, ok := errors.AsType[problem](err); ok {
		return known
	}
	return problem{v1alpha1.ReasonTargetNotReachable,
		fmt.Errorf("the API server did not answer; the controller keeps trying, so check the server and the kind's webhooks: %w", err)}
}

// losesTarget reports whether the proxy is left without a target. A count that is
// written to the proxy in that time must not reach a target that appears later.
func (p problem) losesTarget() bool {
	return p.reason != v1alpha1.ReasonTargetNotReachable && p.reason != v1alpha1.ReasonWriteRejected && p.reason != v1alpha1.ReasonForbidden
}

// explainDenial turns a denial by RBAC into the rule to add, and returns any other error
// as it is. The first verb is the one that was tried. Admission answers Forbidden too.
func explainDenial(err error, resource schema.GroupResource, verbs ...string) error {
	if !statusSays(err, metav1.StatusReasonForbidden, " cannot "+verbs[0]+" resource ") {
		return err
	}
	return missingRule(resource, verbs...)
}

func missingRule(resource schema.GroupResource, verbs ...string) error {
	return problemf(v1alpha1.ReasonForbidden,
		"the ScaleProxy controller may not %s %s: add {apiGroups: [%q], resources: [%s], verbs: [%s]} to its ClusterRole",
		verbs[0], resource.Resource, resource.Group, resource.Resource, strings.Join(verbs, ", "))
}

// statusSays is the only place that matches the API server's message, for the two cases
// that no field of a Status tells apart. RBAC and admission plugins deny with the same
// reason and details. /scale reports an unset count as an ordinary internal error.
func statusSays(err error, reason metav1.StatusReason, text string) bool {
	return apierrors.ReasonForError(err) == reason && strings.Contains(err.Error(), text)
}
