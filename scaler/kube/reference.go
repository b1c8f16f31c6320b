package kube

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/internal/kinds"
)

// Ref names an object as kubectl does, such as deploy/web.
type Ref struct {
	// Kind is as it was typed. Reader.Resolve resolves it.
	Kind string
	Name string
}

func (r Ref) String() string { return r.Kind + "/" + r.Name }

// ParseName checks an object's name, which is then safe in a path or a command.
func ParseName(text string) (string, error) { return kinds.ParseName(text) }

// ParseRef reads kind/name.
func ParseRef(text string) (Ref, error) {
	kind, name, err := kinds.SplitRef(text)
	return Ref{kind, name}, err
}

// Reference is one object's pointer to another in its namespace.
type Reference struct {
	Kind schema.GroupKind
	Name string
}

func (r Reference) String() string { return r.Kind.Kind + "/" + r.Name }

func referenceOf(written kinds.VersionedReference) Reference {
	return Reference{written.GroupKind(), written.Name}
}
