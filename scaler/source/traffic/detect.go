package traffic

import (
	"context"
	"fmt"
	"slices"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/route"
)

// findProviders returns the controllers that bring the subject its requests: at least one, or an error.
func (s *subject) findProviders(ctx context.Context) ([]provider, error) {
	for i, p := range s.providers {
		if attached, err := p.attached(ctx, s); attached || err != nil {
			return s.providers[i : i+1], err
		}
		if d := p.describe(); d.ownKind == s.kind.GroupKind {
			return nil, fault.Invalid("an %s is %s's: remove controller", d.ownKind.Kind, d.title)
		}
	}
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	if s.named == nil {
		return s.detect(ctx)
	}
	s.warnIfClassDiffers(ctx)
	return []provider{s.named}, nil
}

// class is one of a route's classes. For a parent that is not a Gateway, it has no name.
type class struct {
	route.Class
	// provider is nil when farscale does not know the controller.
	provider provider
}

// mayBe reports whether the class is a controller's, or an unknown one's.
func (c class) mayBe(name controllerName) bool {
	return c.provider == nil || c.provider.describe().name == name
}

func (s *traffic) identify(c route.Class) class {
	byName := s.providerWhere(func(d *description) bool { return slices.Contains(d.classes, c.Name) })
	if !c.Exists || (byName != nil && byName.describe().classOverID) {
		return class{c, byName}
	}
	return class{c, s.providerWhere(func(d *description) bool { return d.hasID(c.Controller) })}
}

// classesOf returns an Ingress's class, or one for each of a route's parents that exists.
func (s *subject) classesOf(ctx context.Context, r *route.Route) ([]class, error) {
	if r.IsIngress() {
		c, err := route.IngressClass(ctx, s.Cluster, r)
		return []class{s.identify(c)}, err
	}
	gateways, err := route.Gateways(ctx, s.Cluster, r)
	if err != nil {
		return nil, err
	}
	var classes []class
	for _, g := range gateways {
		c, err := route.GatewayClass(ctx, s.Cluster, g)
		if err != nil {
			return nil, err
		}
		classes = append(classes, s.identify(c))
	}
	for _, id := range r.AcceptedBy {
		classes = append(classes, s.identify(route.Class{Exists: true, Controller: id}))
	}
	for _, p := range s.providers {
		if serves := p.describe().servesParent; serves != nil && serves(r) {
			classes = append(classes, class{provider: p})
		}
	}
	return classes, nil
}

// detect goes by the routes' classes. It fails if any controller is unknown,
// because the sum of the others would be too low.
func (s *subject) detect(ctx context.Context) ([]provider, error) {
	var found []provider
	for _, r := range s.routes() {
		classes, err := s.classesOf(ctx, r)
		if err != nil {
			return nil, err
		}
		for _, c := range classes {
			if c.provider == nil {
				return nil, s.unknownClass(r, c)
			}
			if slices.Contains(found, c.provider) {
				continue
			}
			if found = append(found, c.provider); s.Evidence != nil {
				s.Evidence.Stepf("%s is served by %s", s.describe(r), c.provider.describe().name)
			}
		}
	}
	switch {
	case len(found) == 0 && s.route != nil:
		return nil, fault.Missing("no Gateway that %s names exists: create it, or correct the route's parentRefs", s)
	case len(found) == 0:
		mesh := s.providerWhere(func(d *description) bool { return d.mesh })
		return nil, fault.NoData("no Ingress, HTTPRoute, GRPCRoute or IngressRoute leads to %s: create one, or set controller to one that counts by Service, such as %s for calls inside a mesh", s, mesh.describe().name)
	}
	for _, p := range slices.Backward(s.providers) {
		if d := p.describe(); len(found) > 1 && slices.Contains(found, p) && d.overlap != nil && d.overlap(s) != "" {
			return nil, fault.Invalid("%s is served by %s and by another controller, %s: set controller to the one to count", s, d.title, d.overlap(s))
		}
	}
	return found, nil
}

func (s *subject) unknownClass(r *route.Route, c class) error {
	setController := "set controller to " + s.controllerNames
	switch {
	case c.Controller != "":
		return fault.Invalid("%s is served by %s, whose metrics farscale does not know: describe it under traffic.controllers, or use source: prometheus; or, if it is one of these under another name or its traffic need not count, %s",
			s.describe(r), fault.Quote(c.Controller), setController)
	case c.Name != "":
		return fault.Invalid("%s has the class %s, which does not exist: create it, or %s", s.describe(r), fault.Quote(c.Name), setController)
	}
	return fault.Invalid("%s has no class, and the cluster has no single default one: set its ingressClassName, or %s", s.describe(r), setController)
}

// mayServe is false for a route that is known to belong only to other controllers,
// such as the old copy during a move from one controller to another.
func (s *subject) mayServe(ctx context.Context, name controllerName, r *route.Route) (bool, error) {
	classes, err := s.classesOf(ctx, r)
	return slices.ContainsFunc(classes, func(c class) bool { return c.mayBe(name) }), err
}

// warnIfClassDiffers warns when the trigger names one controller, and the route's class another.
// It is only advice, so it ignores a class that cannot be read.
func (s *subject) warnIfClassDiffers(ctx context.Context) {
	if s.route == nil || s.Evidence == nil {
		return
	}
	named := s.named.describe()
	classes, err := s.classesOf(ctx, s.route)
	if err != nil || len(classes) == 0 || slices.ContainsFunc(classes, func(c class) bool { return c.mayBe(named.name) || c.mayBe(named.replaces) }) {
		return
	}
	s.Evidence.Warn("OtherController",
		fmt.Sprintf("the class of %s says %s, so %s may see none of its requests", s.route, classes[0].provider.describe().name, named.name), "remove controller")
}
