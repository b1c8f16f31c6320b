package gwin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/fields"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/internal/route"
	"github.com/farscale/farscale/scaler/kube"
)

// These end an annotation's key, and the same path under a policy's spec.policy.
const (
	targetGroupKey  = "attach.targetGroup.id"
	backendGroupKey = "attach.backendGroup.id"
	backendNameKey  = "albBackendName"
)

// setting is one of Gwin's keys, from an annotation or a policy.
type setting struct {
	route.GwinSetting
	// policy is the Kind/name that it came from, or "" for an annotation.
	policy string
}

func isID(s route.GwinSetting) bool {
	return s.Key == targetGroupKey || strings.HasSuffix(s.Key, "."+backendGroupKey)
}

// policy is a RoutePolicy or a ServicePolicy.
type policy struct {
	kube.Meta
	settings []route.GwinSetting
	targets  []policyTarget
	selector labels.Selector // Nil when it is malformed.
}

type policyTarget struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

type policyWire struct {
	Spec struct {
		TargetRefs []policyTarget       `json:"targetRefs"`
		Selector   metav1.LabelSelector `json:"selector"`
		Policy     map[string]any       `json:"policy"`
	} `json:"spec"`
}

var policyShape = kube.Declare(kube.Saved{Fields: append(
	fields.Under("spec.policy spec.policy.rules spec.policy.rule.*", "attach.backendGroup.id attach.targetGroup.id backends.albBackendName backend.*.albBackendName"),
	"spec.targetRefs", "spec.selector",
)}, func(wire *policyWire) *policy {
	annotations := map[string]string{}
	flatten(wire.Spec.Policy, route.GwinPrefix, annotations)
	p := &policy{settings: route.GwinSettings(annotations), targets: wire.Spec.TargetRefs}
	p.selector, _ = metav1.LabelSelectorAsSelector(&wire.Spec.Selector)
	return p
}, kinds.RoutePolicy, kinds.ServicePolicy)

// flatten writes a policy as the annotations that mean the same.
func flatten(tree map[string]any, prefix string, annotations map[string]string) {
	for key, value := range tree {
		if below, ok := value.(map[string]any); ok {
			flatten(below, prefix+key+".", annotations)
		} else if value != nil {
			annotations[prefix+key] = fmt.Sprint(value)
		}
	}
}

// targetsObject reports whether targetRefs let the policy apply. Gwin's own
// examples leave out the group.
func (p *policy) targetsObject(kind kube.Kind, name string) bool {
	return len(p.targets) == 0 || slices.ContainsFunc(p.targets, func(t policyTarget) bool {
		return t.Name == name && t.Kind == kind.Kind && (t.Group == "" || t.Group == kind.Group)
	})
}

// settingsOf returns an object's annotations, followed by the settings of its policies.
func (o objects) settingsOf(ctx context.Context, object *kube.Meta, annotations []route.GwinSetting) ([]setting, error) {
	kind := kinds.RoutePolicy
	if o.Kind.GroupKind == kube.Services.GroupKind {
		kind = kinds.ServicePolicy
	}
	policies, err := kube.OpenOptional(ctx, o.Cluster.Except(kube.References), kind, policyShape)
	if err != nil {
		return nil, err
	}
	var settings []setting
	for _, s := range annotations {
		settings = append(settings, setting{s, ""})
	}
	for _, p := range policies.Select(o.Namespace, labels.Everything()) {
		if len(p.settings) == 0 || !p.targetsObject(o.Kind, object.Name) {
			continue
		}
		if p.selector == nil {
			return nil, fault.Invalid("%s/%s has a malformed selector, so farscale cannot tell what it attaches: correct it", kind.Kind, p.Name)
		}
		if p.selector.Matches(object.Labels) {
			for _, s := range p.settings {
				settings = append(settings, setting{s, kind.Kind + "/" + p.Name})
			}
		}
	}
	slices.SortStableFunc(settings, func(a, b setting) int { return cmp.Compare(a.policy, b.policy) })
	return settings, nil
}
