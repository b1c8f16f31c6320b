package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ScaleProxy stands in as the scale target for a resource that the Horizontal
// Pod Autoscaler refuses, and passes the count on to it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Kind,type=string,JSONPath=`.spec.targetRef.kind`
// +kubebuilder:printcolumn:name=Target,type=string,JSONPath=`.spec.targetRef.name`
// +kubebuilder:printcolumn:name=Desired,type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name=Current,type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Selector,type=string,JSONPath=`.status.selector`,priority=1
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ScaleProxy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ScaleProxySpec `json:"spec"`
	// +optional
	Status ScaleProxyStatus `json:"status,omitzero"`
}

// ScaleProxySpec names the target, and holds the count that is asked of it.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.item) || has(self.item) && self.item == oldSelf.item",message="item is immutable: delete this ScaleProxy and create another, which scales nothing"
type ScaleProxySpec struct {
	// TargetRef is the resource to scale, in the proxy's namespace. The
	// administrator must have listed its kind under scaleProxy.kinds.
	//
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="targetRef is immutable: delete this ScaleProxy and create another, which scales nothing"
	// +kubebuilder:validation:XValidation:rule="!(self.kind.lowerAscii() == 'scaleproxy' && self.apiVersion.startsWith('farscale.dev/'))",message="targetRef must not be a ScaleProxy: point it at the resource to scale"
	TargetRef TargetReference `json:"targetRef"`

	// Replicas is the autoscaler's field: leave it out of manifests. It starts as a
	// copy of the target's count, and /scale fails until then, rather than read 0.
	//
	// +kubebuilder:validation:Minimum=0
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// Child picks one of several workloads that the target owns, as kubectl spells
	// it: Deployment/db-router.
	//
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^ *([A-Za-z][A-Za-z0-9.-]* */ *[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])? *)?$')",message="child must be kind/name, such as Deployment/db-router"
	// +optional
	Child string `json:"child,omitempty"`

	// Item names the item whose count to scale, where the kind's replicasPath goes
	// through a list, as .spec.nodeSets[name].count does.
	//
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Item string `json:"item,omitempty"`
}

// TargetReference names an object in the proxy's namespace.
type TargetReference struct {
	// APIVersion is the target's group and version. As with an HPA, only the group
	// counts: the target is read at the version that the cluster prefers.
	//
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="self == 'v1' || self.matches('^[a-z0-9][a-z0-9.-]*/[a-z][a-z0-9-]*$')",message="apiVersion must be group/version, as in the target's own manifest"
	APIVersion string `json:"apiVersion"`

	// Kind is the target's kind, as in its own manifest.
	//
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][A-Za-z0-9-]*$`
	Kind string `json:"kind"`

	// Name is the target's name.
	//
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`
	Name string `json:"name"`
}

// GroupKind returns the target's kind, whatever its version.
func (r TargetReference) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
}

func (r TargetReference) String() string { return r.Kind + "/" + r.Name }

// ScaleProxyStatus is what the controller last saw.
type ScaleProxyStatus struct {
	// ObservedGeneration is the generation that this status describes.
	//
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Replicas is the target's desired count, as last read. It is not a count of
	// pods, so that an autoscaler never adopts surge and canary pods.
	//
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// Selector matches the pods of the target's workload, or else no pod.
	//
	// +optional
	Selector string `json:"selector,omitempty"`

	// Conditions are Ready, WorkloadFound and WritesUndone.
	//
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// The types of condition.
const (
	// ConditionReady says that a count written to the proxy reaches its target.
	ConditionReady = "Ready"
	// ConditionWorkloadFound says that the selector is a workload's. Scaling on a total works without it.
	ConditionWorkloadFound = "WorkloadFound"
	// ConditionWritesUndone is there only while something else keeps changing the counts that the proxy writes.
	ConditionWritesUndone = "WritesUndone"
)

// Reason is why a condition has its status.
type Reason string

// The reasons of Ready.
const (
	ReasonSynced             Reason = "Synced"
	ReasonKindNotListed      Reason = "KindNotListed"
	ReasonKindNotInstalled   Reason = "KindNotInstalled"
	ReasonKindNotScalable    Reason = "KindNotScalable"
	ReasonForbidden          Reason = "Forbidden"
	ReasonDuplicate          Reason = "Duplicate"
	ReasonTargetNotFound     Reason = "TargetNotFound"
	ReasonNoReplicaCount     Reason = "NoReplicaCount"
	ReasonWriteRejected      Reason = "WriteRejected"
	ReasonTargetNotReachable Reason = "TargetNotReachable"
)

// The reasons of WorkloadFound.
const (
	ReasonFound            Reason = "Found"
	ReasonNoWorkload       Reason = "NoWorkload"
	ReasonSeveralWorkloads Reason = "SeveralWorkloads"
)

// ReasonOtherWriter is the reason of WritesUndone.
const ReasonOtherWriter Reason = "OtherWriter"

// ScaleProxyList is a list of ScaleProxies.
//
// +kubebuilder:object:root=true
type ScaleProxyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ScaleProxy `json:"items"`
}
