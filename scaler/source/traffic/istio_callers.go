package traffic

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/internal/route"
)

// istioCaller is the workload through which a route's requests come. An empty field
// stands for any.
type istioCaller struct {
	namespace, workload string
	// guess says that the name is only a convention.
	guess bool
}

type istioCallers []istioCaller

func (istio) callersOf(ctx context.Context, s *subject, r *route.Route) (istioCallers, error) {
	switch {
	case r.IsIngress():
		return istioCallers{{workload: "istio-ingressgateway", guess: true}}, nil
	case r.InMesh():
		// A route whose parent is in another namespace applies only to the callers in its own.
		if slices.ContainsFunc(r.Parents, func(p route.Reference) bool {
			return p.Kind.Kind == "Service" && cmp.Or(p.Namespace, r.Namespace) == r.Namespace
		}) {
			return istioCallers{{}}, nil
		}
		return istioCallers{{namespace: r.Namespace}}, nil
	}
	gateways, err := route.Gateways(ctx, s.Cluster, r)
	var all istioCallers
	for _, g := range gateways {
		if g.Hostname == "" {
			all = append(all, istioCaller{namespace: g.Namespace, workload: cmp.Or(g.Deployment, g.Name+"-"+g.Class)})
		} else {
			name, _, _ := strings.Cut(g.Hostname, ".")
			all = append(all, istioCaller{workload: name, guess: true})
		}
	}
	return all, err
}

func (all istioCallers) overlap(other istioCaller) bool {
	same := func(a, b string) bool { return a == b || a == "" || b == "" }
	return slices.ContainsFunc(all, func(c istioCaller) bool {
		return same(c.namespace, other.namespace) && same(c.workload, other.workload)
	})
}

// callerOf has no empty field, which would match every workload.
func callerOf(labels model.Metric) istioCaller {
	return istioCaller{namespace: string(cmp.Or(labels[istioCallerNamespace], istioUnknown)), workload: string(cmp.Or(labels[istioCallerLabel], istioUnknown))}
}

func (all istioCallers) guessed() bool {
	return slices.ContainsFunc(all, func(c istioCaller) bool { return c.guess })
}
