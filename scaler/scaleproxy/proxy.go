package scaleproxy

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farscale/farscale/scaler/internal/quantity"
	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
)

// recordAnnotation holds the syncRecord. It is not in the status, because it must
// change in the same write as spec.replicas: a crash between two writes would
// leave a copied count that looks like a request.
const recordAnnotation = "farscale.dev/last-sync"

func stateOf(proxy *v1alpha1.ScaleProxy) proxyState {
	return proxyState{
		uid:      proxy.UID,
		replicas: proxy.Spec.Replicas,
		declared: isDeclared(proxy.ManagedFields),
		record:   recordOf(proxy),
	}
}

// recordOf treats a damaged record as none, so the proxy copies its target's count.
func recordOf(proxy *v1alpha1.ScaleProxy) syncRecord {
	var record syncRecord
	if err := quantity.UnmarshalJSON([]byte(proxy.Annotations[recordAnnotation]), &record); err != nil {
		return syncRecord{}
	}
	return record
}

// isDeclared reports whether only tools that apply manifests have set spec.replicas.
func isDeclared(entries []metav1.ManagedFieldsEntry) bool {
	declared := false
	for _, entry := range entries {
		if !ownsReplicas(entry) {
			continue
		}
		if !appliesManifests(entry) {
			return false
		}
		declared = true
	}
	return declared
}

func ownsReplicas(entry metav1.ManagedFieldsEntry) bool {
	var fields struct {
		Spec struct {
			Replicas *struct{} `json:"f:replicas"`
		} `json:"f:spec"`
	}
	return entry.FieldsV1 != nil && quantity.UnmarshalJSON(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec.Replicas != nil
}

// appliesManifests recognises server-side apply by its operation, and client-side
// tools by the names of their field managers.
func appliesManifests(entry metav1.ManagedFieldsEntry) bool {
	clientSide := []string{"kubectl-client-side-apply", "kubectl-replace", "helm", "argocd-controller"}
	return entry.Subresource == "" &&
		(entry.Operation == metav1.ManagedFieldsOperationApply || slices.Contains(clientSide, entry.Manager))
}
