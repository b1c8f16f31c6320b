package traffic

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
)

// subject is what one reading counts: a route, one of its rules, or a Service.
type subject struct {
	topology
	measure  measure
	evidence *source.Evidence
	// caller is the one namespace whose other objects messages may name.
	caller string

	// Either route is set, with a rule or none; or service is.
	route   *route
	rule    int
	service types.NamespacedName
	// hops are the ways that its requests take.
	hops []hop
}

func (t *trigger) subject(ctx context.Context, request *source.Request, kind kube.Kind) (s *subject, err error) {
	s = &subject{topology: topology{request.Cluster.Except(kube.RouteCollisions)}, measure: t.measure, evidence: request.Evidence, caller: request.Caller.Namespace, rule: none}
	if t.rule != "" && kind.Group != gatewayGroup {
		return nil, fault.Invalid("remove rule: only an HTTPRoute or a GRPCRoute has named rules")
	}
	if kind.GroupKind == kube.Services.GroupKind {
		if _, err := get(ctx, s.topology, kind.GroupKind, serviceShape, request.Namespace, t.object.Name); err != nil {
			return nil, err
		}
		s.service = types.NamespacedName{Namespace: request.Namespace, Name: t.object.Name}
		if t.controller != istioName { // A mesh counts by Service, and needs no route.
			s.hops, err = s.named(ctx, byService, s.service.String(), routeKinds...)
		}
		return s, err
	}

	if s.route, err = get(ctx, s.topology, kind.GroupKind, shapeOf(kind.GroupKind), request.Namespace, t.object.Name); err != nil {
		return nil, err
	}
	if t.rule != "" {
		if s.rule, err = s.route.ruleNamed(t.rule); err != nil {
			return nil, err
		}
	}
	s.hops, err = s.permitted(ctx, slices.DeleteFunc(s.route.hops(), func(h hop) bool { return !s.wants(h) }))
	return s, err
}

func (r *route) ruleNamed(name string) (int, error) {
	var names []string
	for i, rule := range r.rules {
		if rule.name == name {
			return i, nil
		}
		if rule.name != "" {
			names = append(names, rule.name)
		}
	}
	if len(names) == 0 {
		return none, fault.Invalid("%s has no named rules: set the rule's name in spec.rules, or remove rule", r)
	}
	return none, fault.Invalid("%s has no rule %s: %s", r, fault.Quote(name), fault.Hint(name, names))
}

func (s *subject) String() string {
	switch {
	case s.route == nil:
		return "Service/" + s.service.Name
	case s.rule != none:
		return fmt.Sprintf("rule %s of %s", s.route.rules[s.rule].name, s.route)
	}
	return s.route.String()
}

// wants reports whether the requests that take a hop are the subject's.
func (s *subject) wants(h hop) bool {
	if s.route == nil {
		return h.service() == s.service
	}
	return h.route.is(s.route) && (s.rule == none || s.rule == h.rule)
}

// is goes by name, since a route can be edited in the middle of a reading.
func (r *route) is(other *route) bool {
	return r.Name == other.Name && r.Namespace == other.Namespace && r.kind == other.kind
}

// routes returns each of the subject's routes once.
func (s *subject) routes() []*route {
	if s.route != nil {
		return []*route{s.route}
	}
	var routes []*route
	for _, h := range s.hops {
		routes = append(routes, h.route)
	}
	return slices.Compact(routes)
}

// namespaces returns all whose names the subject's series may carry.
func (s *subject) namespaces() []string {
	names := []string{s.service.Namespace}
	if s.route != nil {
		names[0] = s.route.Namespace
	}
	for _, h := range s.hops {
		names = append(names, h.route.Namespace, h.service().Namespace)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// describe names a route, if the caller may know of it.
func (s *subject) describe(r *route) string {
	if r.Namespace == s.caller || (s.route != nil && r.is(s.route)) {
		return r.String()
	}
	return "a route in another namespace"
}

func (s *subject) describeRule(r *route, index int) string {
	return fmt.Sprintf("%s, rules[%d]", s.describe(r), index)
}

// rivals returns the hops that are not the subject's, and that a controller may serve.
func (s *subject) rivals(ctx context.Context, name controllerName, hops []hop) ([]hop, error) {
	hops = slices.DeleteFunc(hops, s.wants)
	if len(hops) == 0 || s.route == nil {
		return hops, nil
	}
	// If the subject's own class points elsewhere, classes prove nothing here.
	if misled, err := s.elsewhere(ctx, s.route, name); misled || err != nil {
		return hops, err
	}
	var rivals []hop
	for _, h := range hops {
		if gone, err := s.elsewhere(ctx, h.route, name); err != nil {
			return nil, err
		} else if !gone {
			rivals = append(rivals, h)
		}
	}
	return rivals, nil
}

// mixedWith is the fault for series that hold a rival's requests too.
func (s *subject) mixedWith(rival hop, name controllerName, advice string) error {
	other := s.describe(rival.route)
	if s.route != nil && rival.route.is(s.route) {
		other = "its other rules"
	}
	return fault.NoData("the metrics of %s cannot tell the requests of %s from those of %s: %s", name, s, other, advice)
}

// fractionOfRule returns the subject's part of a rule's requests, which is by
// weight for one Service among several. Errors and latency do not split that way.
func (s *subject) fractionOfRule(r *route, index int, name controllerName) (float64, error) {
	if s.route != nil {
		if s.wants(hop{r, index, none}) {
			return 1, nil
		}
		return 0, nil
	}
	if index >= len(r.rules) {
		return 0, nil
	}
	var ours, all float64
	for i, backend := range r.rules[index].backends {
		all += float64(backend.weight)
		if s.wants(hop{r, index, i}) {
			ours += float64(backend.weight)
		}
	}
	switch {
	case ours == 0:
		return 0, nil
	case ours < all && s.measure != requests:
		return 0, fault.NoData("%s reports one figure for all the backends of %s, so the %s of %s cannot be told: set object to the route, or use measure: requests",
			name, s.describeRule(r, index), s.measure, s)
	}
	return ours / all, nil
}
