package kube

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Unreadable returns the objects that every list leaves out, each with its fault.
// Their records have only metadata.
func (t Table[R]) Unreadable() map[R]error {
	if t.scope.check(t.exception, t.kind, metav1.NamespaceAll, AnyName) != nil {
		return nil
	}
	return t.store.Faults()
}
