package store

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farscale/farscale/scaler/internal/kinds"
)

func TestAnEmptyStoreKeepsNothing(t *testing.T) {
	s := New(kinds.Pods, &Shape[metav1.Object]{
		Trim: func(object metav1.Object) (metav1.Object, error) { return object, nil },
		KeysOf: func(object metav1.Object) Keys {
			return Keys{Namespace: object.GetNamespace(), Name: object.GetName(), Owners: []Owner{{Kind: kinds.ReplicaSets.GroupKind, UID: "1"}}}
		},
	})
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "a"}}
	s.Put(pod)
	if s.Remove(pod); len(s.namespaces) != 0 {
		t.Errorf("an empty store keeps %v", s.namespaces)
	}
}
