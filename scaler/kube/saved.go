package kube

import (
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farscale/farscale/scaler/internal/fields"
)

// Saved is what a snapshot keeps of an object, besides its name, labels and owners.
// It must be enough to make the same record again, and hold no secret.
type Saved struct {
	// Fields are paths, as fields.Pick takes them.
	Fields []string
	// Counts are kept only where they hold a number, because another project's
	// kind may mean anything by the same name.
	Counts []string
	// Annotations matches the keys to keep. Nil keeps none.
	Annotations *regexp.Regexp
	// Edit, if set, changes what was kept of whole. It returns false to save nothing.
	Edit func(kept, whole *unstructured.Unstructured, in Saving) bool
}

// Saving is the snapshot that an object is being saved in.
type Saving interface {
	// Has reports whether an object is saved too.
	Has(namespace string, ref Reference) bool
	// HasCaller reports whether a ScaledObject or ScaledJob of the namespace is saved.
	HasCaller(namespace string) bool
	// Redact returns a trigger's metadata without the values that may be secrets.
	Redact(metadata map[string]string) map[string]string
}

// Redacted stands in a snapshot for a value that was left out.
const Redacted = "REDACTED"

// Trim returns what to save of an object, or nil.
func (s Saved) Trim(whole *unstructured.Unstructured, in Saving) *unstructured.Unstructured {
	paths := slices.Concat(s.Fields, []string{"apiVersion", "kind"},
		fields.Under("metadata", "name namespace uid labels ownerReferences creationTimestamp deletionTimestamp"))
	for _, path := range s.Counts {
		if fields.Count(whole.Object, path) != nil {
			paths = append(paths, path)
		}
	}
	kept := &unstructured.Unstructured{}
	kept.Object, _ = fields.Pick(whole.Object, paths).(map[string]any)
	annotations := whole.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return s.Annotations == nil || !s.Annotations.MatchString(key) })
	if len(annotations) > 0 {
		kept.SetAnnotations(annotations)
	}
	if s.Edit != nil && !s.Edit(kept, whole, in) {
		return nil
	}
	return kept
}
