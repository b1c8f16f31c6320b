package store

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farscale/farscale/scaler/internal/kinds"
)

type record struct{ Meta }

func TestAnEmptyStoreKeepsNothing(t *testing.T) {
	s := New(kinds.Pods, NewShape("", nil, func(*corev1.Pod) *record { return &record{} }))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: "a", Labels: map[string]string{"app": "web"}, OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "1"}},
	}}
	s.Put(pod)
	if s.Remove(pod); len(s.namespaces) != 0 {
		t.Errorf("an empty store keeps %v", s.namespaces)
	}
}
