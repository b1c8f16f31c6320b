package cpa

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/fields"
	"github.com/farscale/farscale/scaler/internal/kinds"
)

// ParseTargets reads the value of --target.
func ParseTargets(list string) ([]kinds.VersionedReference, error) {
	scalable := map[string]kinds.VersionedReference{
		"deployment":            {APIVersion: "apps/v1", Kind: "Deployment"},
		"replicaset":            {APIVersion: "apps/v1", Kind: "ReplicaSet"},
		"replicationcontroller": {APIVersion: "v1", Kind: "ReplicationController"},
	}
	var targets []kinds.VersionedReference
	for text := range strings.SplitSeq(list, ",") {
		kind, name, err := kinds.SplitRef(text)
		target, known := scalable[strings.ToLower(kind)]
		if err != nil || !known {
			return nil, fmt.Errorf("--target %s is not one that the autoscaler takes: write deployment/NAME, replicaset/NAME or replicationcontroller/NAME", fault.Quote(text))
		}
		if target.Name = name; !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets, nil
}

// Driven is the Deployments that a CPA scales.
type Driven struct {
	Namespace   string
	Deployments []string
}

// DrivenBy returns what a workload scales, or nil unless it runs CPA on a Deployment.
func DrivenBy(workload *unstructured.Unstructured) *Driven {
	var driven Driven
	for _, written := range fields.Maps(workload.Object, "spec.template.spec.containers") {
		container := corev1.Container{
			Image: fields.Text(written, "image"), Command: fields.List[string](written, "command"), Args: fields.List[string](written, "args"),
		}
		if !Runs(container) {
			continue
		}
		flags := ParseFlags(slices.Concat(container.Command, container.Args))
		if driven.Namespace = flags.Values["namespace"]; len(validation.IsDNS1123Label(driven.Namespace)) > 0 {
			driven.Namespace = workload.GetNamespace() // When it is unset or a variable, it is nearly always the pod's own.
		}
		targets, _ := ParseTargets(flags.Values["target"]) // With a bad one, CPA scales nothing.
		for _, target := range targets {
			if target.Kind == kinds.Deployments.Kind {
				driven.Deployments = append(driven.Deployments, target.Name)
			}
		}
	}
	if len(driven.Deployments) == 0 {
		return nil
	}
	return &driven
}
