package kinds

import (
	"cmp"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/fault"
)

var (
	kindPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9.-]{0,252}$`)
	namePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)
)

// ParseName checks an object's name, which is then safe in a path or a command.
func ParseName(text string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if !namePattern.MatchString(name) {
		return "", fault.Invalid("%s is not a Kubernetes name: use letters, digits, '-' and '.'", fault.Quote(text))
	}
	return name, nil
}

// SplitRef reads kind/name.
func SplitRef(text string) (kind, name string, err error) {
	kind, name, found := strings.Cut(text, "/")
	kind = strings.TrimSpace(kind)
	if !found || !kindPattern.MatchString(kind) || strings.Contains(name, "/") {
		return "", "", fault.Invalid("%s is not kind/name: write it like Deployment/web", fault.Quote(text))
	}
	name, err = ParseName(name)
	return kind, name, err
}

// VersionedReference is one object's pointer to another, as manifests write it.
type VersionedReference struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

func (r VersionedReference) String() string { return r.Kind + "/" + r.Name }

// GroupKind returns the kind without its version.
func (r VersionedReference) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
}

// OrDeployment applies the defaults of KEDA's scaleTargetRef, which fit Argo's workloadRef too.
func (r VersionedReference) OrDeployment() VersionedReference {
	return VersionedReference{cmp.Or(r.APIVersion, "apps/v1"), cmp.Or(r.Kind, Deployments.Kind), r.Name}
}
