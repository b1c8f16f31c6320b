package route

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/farscale/farscale/scaler/internal/fields"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
)

var ingressRouteShape = kube.Declare(kube.Saved{
	Fields: append(fields.Under("spec.routes.services", "kind namespace name port weight"), "spec.routes.match"),
	Edit:   hideMatches,
}, ingressRouteOf, kinds.IngressRoute)

// hiddenMatch is followed by the hash of a match that a snapshot left out.
const hiddenMatch = kube.Redacted + "-"

// hideMatches keeps only the hash of each match, which can hold a header's value.
func hideMatches(kept, _ *unstructured.Unstructured, _ kube.Saving) bool {
	for _, rule := range fields.Maps(kept.Object, "spec.routes") {
		rule["match"] = hiddenMatch + hashOf(fields.Text(rule, "match"))
	}
	return true
}

func hashOf(match string) string {
	if hash, hidden := strings.CutPrefix(match, hiddenMatch); hidden && len(hash) == 20 {
		return hash
	}
	return fmt.Sprintf("%.10x", sha256.Sum256([]byte(match)))
}

type ingressRouteWire struct {
	Spec struct {
		Routes []struct {
			Match    string `json:"match"`
			Services []struct {
				Kind      string             `json:"kind"`
				Namespace string             `json:"namespace"`
				Name      string             `json:"name"`
				Port      intstr.IntOrString `json:"port"`
				Weight    *int               `json:"weight"`
			} `json:"services"`
		} `json:"routes"`
	} `json:"spec"`
}

func ingressRouteOf(wire *ingressRouteWire) *Route {
	r := &Route{Kind: kinds.IngressRoute}
	for _, written := range wire.Spec.Routes {
		rule := Rule{Hash: hashOf(written.Match)}
		for _, to := range written.Services {
			ref := BackendRef{Reference{kube.Services.GroupKind, to.Namespace, to.Name}, to.Port.String(), 1}
			if to.Kind != "" && to.Kind != kube.Services.Kind {
				ref.Kind = schema.GroupKind{Group: kinds.TraefikGroup, Kind: to.Kind}
			}
			if len(written.Services) > 1 { // Traefik ignores the weight of a lone service.
				ref.Weight = max(0, *cmp.Or(to.Weight, new(1)))
			}
			rule.Refs = append(rule.Refs, ref)
		}
		r.Rules = append(r.Rules, rule)
	}
	return r
}
