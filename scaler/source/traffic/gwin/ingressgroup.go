package gwin

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farscale/farscale/scaler/internal/fields"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/internal/route"
	"github.com/farscale/farscale/scaler/kube"
)

// ingressGroup is an IngressBackendGroup.
type ingressGroup struct {
	kube.Meta
	id string
	// backends are the names of its backends, if they all lead to one Service.
	backends []string
}

var ingressGroupShape = kube.Declare(kube.Saved{
	Fields: append(fields.Under("spec.backends.backendRef", route.ReferenceFields), "spec.backends.name", "spec."+backendGroupKey),
}, func(u *unstructured.Unstructured) *ingressGroup {
	group := &ingressGroup{id: strings.TrimSpace(fields.Text(u.Object, "spec."+backendGroupKey))}
	services := map[string]bool{}
	for _, backend := range fields.Maps(u.Object, "spec.backends") {
		services[fields.Text(backend, "backendRef.namespace")+"/"+fields.Text(backend, "backendRef.name")] = true
		group.backends = append(group.backends, fields.Text(backend, "name"))
	}
	if len(services) > 1 {
		group.backends = nil
	}
	return group
}, kinds.IngressBackendGroup)
