package traffic

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/labeltemplate"
	"github.com/farscale/farscale/scaler/internal/route"
	"github.com/farscale/farscale/scaler/kube"
)

// described is a controller that the configuration describes. Its templates give the names of each backend.
type described struct {
	config.TrafficController
	matches []match
	// kinds are those that some match names. Service stands for any route to one, and is not among routeKinds.
	kinds, routeKinds []schema.GroupKind
	ids, ignore       *regexp.Regexp
	index             route.Index
}

func newDescribed(c config.TrafficController) (*described, error) {
	d := &described{TrafficController: c}
	for _, kind := range append(slices.Clone(route.Standard), kube.Services.GroupKind) {
		for _, templates := range slices.Concat(c.Match, c.MatchByKind[kind.Kind]) {
			m, err := newMatch(len(d.matches), kind, templates)
			if err != nil {
				return nil, fmt.Errorf("a match of controller %s %w", c.Name, err)
			}
			if kind == kube.Services.GroupKind && m.ofRoute {
				continue
			}
			if d.matches = append(d.matches, m); !slices.Contains(d.kinds, kind) {
				d.kinds = append(d.kinds, kind)
			}
		}
	}
	d.routeKinds = slices.DeleteFunc(slices.Clone(d.kinds), func(kind schema.GroupKind) bool { return kind == kube.Services.GroupKind })
	d.index = route.Index{ID: "controller " + c.Name, Names: d.namesOf, OncePerBackend: !slices.ContainsFunc(d.matches, func(m match) bool {
		return m.kind == kube.Ingresses.GroupKind && m.ofRule
	})}
	ids := []string{`[^\s\S]`} // With no classes, it matches nothing.
	for _, id := range c.Classes {
		ids = append(ids, strings.ReplaceAll(regexp.QuoteMeta(id), `\*`, ".*"))
	}
	var err error
	if d.ids, err = regexp.Compile("^(?i:" + strings.Join(ids, "|") + ")$"); err == nil && c.Ignore != nil {
		d.ignore, err = regexp.Compile("^(?:" + c.Ignore.Matches + ")$")
	}
	return d, err
}

func (d *described) description() description {
	return description{
		name: controllerName(d.Name), classes: d.ClassNames, routes: d.kinds, described: true,
		byService: slices.Contains(d.kinds, kube.Services.GroupKind),
		hasID:     d.ids.MatchString,
	}
}

func (d *described) exports() exports {
	e := exports{
		counters: []series{seriesOf(d.Requests)}, heartbeat: seriesOf(d.Alive), notHeartbeat: seriesOf(d.AliveUnless),
		separateGateways: d.SeparateGateways, offByDefault: d.OffByDefault,
		howToScrape: cmp.Or(d.HowToScrape, "scrape its pods, and keep "+seriesOf(d.Alive).name),
	}
	if d.Errors != nil {
		if e.failed = []config.LabelPattern{*d.Errors}; mayBeMoved(d.Errors.Label) {
			e.failed = append(e.failed, config.LabelPattern{Label: exported + d.Errors.Label, Matches: d.Errors.Matches})
		}
		e.probes = map[part]func(*query) string{partNoStatus: noStatusProbe}
	}
	if d.Only != nil {
		e.only = matching(d.Only.Label, d.Only.Matches)
	}
	if d.Latency != nil {
		histogram := seriesOf(d.Latency.Histogram)
		histogram.name = strings.TrimSuffix(histogram.name, "_bucket") + "_bucket"
		e.buckets, e.unitsPerSecond = []series{histogram}, map[string]float64{"s": 1, "ms": 1e3, "us": 1e6}[d.Latency.Unit]
	}
	withNamespace := map[string]bool{}
	for _, m := range d.matches {
		e.labels = append(e.labels, m.labels...)
		withNamespace[m.labels[max(0, slices.IndexFunc(m.templates, func(t labeltemplate.Template) bool { return t.Has(labeltemplate.Namespace) }))]] = true
	}
	if d.Ignore != nil {
		e.labels = append(e.labels, d.Ignore.Label)
	}
	slices.Sort(e.labels)
	e.labels = slices.Compact(e.labels)
	e.within = func(namespaces string) (scopes []string) {
		for _, label := range slices.Sorted(maps.Keys(withNamespace)) {
			scopes = append(scopes, matchOriginal(label, "(?i).*("+namespaces+").*")...)
		}
		return scopes
	}
	return e
}

// partNoStatus shows that no series of the counter has the label that tells errors.
const partNoStatus part = "no_status"

func noStatusProbe(q *query) string {
	labelled := make([]string, len(q.failed))
	for i, failed := range q.failed {
		labelled[i] = q.anyCounter(failed.Label + `!=""`)
	}
	return fmt.Sprintf("count(%s) unless count(%s)", q.anyCounter(""), strings.Join(labelled, " or "))
}

func (d *described) namesOf(b route.Backend) []string {
	var names []string
	values := valuesOf(b)
	for _, m := range d.matches {
		if m.names(b) {
			names = append(names, m.key(m.valuesFor(b, values)))
		}
	}
	return names
}

func (d *described) keys(labels model.Metric) []string {
	var keys []string
	for _, m := range d.matches {
		if m.fits(labels, &labeltemplate.Values{labeltemplate.Kind: strings.ToLower(m.kind.Kind)}) {
			keys = append(keys, m.keys(labels)...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// claim is a backend whose names fit a row, and how they do.
type claim struct {
	route.Backend
	match
	values *labeltemplate.Values
}

// claimOf returns the first way in which a backend's names fit a row.
func (d *described) claimOf(ctx context.Context, s *subject, b route.Backend, r *row) (c claim, fits bool, err error) {
	values, exists, err := valuesWithPort(ctx, s, b)
	// A route to a Service that is not there gets no requests. It would otherwise let anyone make a collision.
	if err != nil || (!exists && b.Service().Name != "" && !s.leadsTo(b.Service())) {
		return c, false, err
	}
	for _, m := range d.matches {
		if !m.names(b) {
			continue
		}
		if c := (claim{b, m, m.valuesFor(b, values)}); m.fits(r.labels, c.values) {
			return c, true, nil
		}
	}
	return c, false, nil
}

// otherClaims returns the backends whose names fit a row, and which are not the subject's.
func (d *described) otherClaims(ctx context.Context, s *subject, r *row) ([]claim, error) {
	var all []claim
	_, err := d.index.FindAny(ctx, s.Cluster, d.keys(r.labels), func(b route.Backend) (bool, error) {
		if s.includes(b) {
			return false, nil
		}
		c, fits, err := d.claimOf(ctx, s, b, r)
		if fits {
			fits, err = s.competes(ctx, controllerName(d.Name), b.Route)
		}
		if fits {
			all = append(all, c)
		}
		return fits, err
	}, d.routeKinds...)
	return all, err
}

// backendsOf returns those of the subject's backends that can differ in their names.
func (d *described) backendsOf(s *subject) []route.Backend {
	if d.index.OncePerBackend {
		return route.OncePerBackend(s.backendsAndPorts())
	}
	return s.backendsAndPorts()
}

func (d *described) ownerOf(ctx context.Context, s *subject, _ *result, r *row) (owner, error) {
	keys := d.keys(r.labels)
	ignored := d.ignore != nil && d.ignore.MatchString(originalLabel(r.labels, d.Ignore.Label))
	found, err := ownerIf(d.index.Has(ctx, s.Cluster, keys, func(b route.Backend) (bool, error) {
		_, fits, err := d.claimOf(ctx, s, b, r)
		return fits, err
	}, d.kinds...))
	switch {
	case ignored && found == someObject:
		return nobody, err // The controller's own Service can have a route's form, and proves nothing of the routes'.
	case ignored:
		return notKubernetes, err
	case len(keys) == 0:
		return unknownForm, err
	}
	return found, err
}

// findCollisions searches with the rows that the subject would have.
func (d *described) findCollisions(ctx context.Context, s *subject) error {
	for _, b := range d.backendsOf(s) {
		values, _, err := valuesWithPort(ctx, s, b)
		for _, m := range d.matches {
			if err == nil && m.names(b) {
				_, err = d.otherClaims(ctx, s, &row{labels: m.example(m.valuesFor(b, values))})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *described) pick(ctx context.Context, s *subject, answer *result) (selection, error) {
	if s.measure == failures && answer.found(partNoStatus) {
		return selection{}, fault.NoData("no series of %s has the label %s, so errors cannot be told: keep it in the scrape, or correct errors.label under traffic.controllers", seriesOf(d.Requests).name, d.Errors.Label)
	}
	// Some controllers count rules with the same backends under the first of them.
	if s.rule != route.None && slices.ContainsFunc(s.route.Backends(), func(b route.Backend) bool {
		return b.Rule != s.rule && slices.Equal(s.route.Rules[b.Rule].Refs, s.route.Rules[s.rule].Refs)
	}) {
		return selection{}, s.collidesWith(s.route, controllerName(d.Name), "they have the same backends, so remove rule")
	}
	picked, taken := selection{cannotWake: d.CannotWake}, map[*row]bool{}
	for _, b := range d.backendsOf(s) {
		for _, r := range d.rowsOf(b, answer) {
			if taken[r] {
				continue
			}
			ours, fits, err := d.claimOf(ctx, s, b, r)
			fraction := 0.0
			if fits {
				fraction, err = d.fractionOf(ctx, s, answer, ours, r)
			}
			if err != nil {
				return selection{}, err
			}
			if fraction > 0 {
				picked.shares, taken[r] = append(picked.shares, ours.share(s, r, fraction)), true
			}
		}
	}
	if len(picked.shares) > 0 {
		return picked, nil
	}
	return picked, d.expect(ctx, s, &picked)
}

func (d *described) rowsOf(b route.Backend, answer *result) []*row {
	var rows []*row
	for _, name := range d.namesOf(b) {
		rows = append(rows, answer.rows(name)...)
	}
	return rows
}

// expect fails if the subject cannot have a series at all.
func (d *described) expect(ctx context.Context, s *subject, picked *selection) error {
	named := false
	for _, b := range d.backendsOf(s) {
		for _, m := range d.matches {
			if named = named || m.names(b); m.names(b) && len(claim{Backend: b, match: m}.shown(s)) > 0 {
				values, _, err := valuesWithPort(ctx, s, b)
				picked.expected = m.patterns(m.valuesFor(b, values))
				return err
			}
		}
	}
	if named {
		return nil
	}
	return fault.NoData("%s counts requests by Service and port, and %s leads to none: give it a backend, with a ReferenceGrant if that is in another namespace", d.Name, s)
}

// fractionOf returns the subject's part of a row that one of its backends claims.
func (d *described) fractionOf(ctx context.Context, s *subject, answer *result, ours claim, r *row) (float64, error) {
	if r.idle() {
		return 1, nil
	}
	others, err := d.otherClaims(ctx, s, r)
	if err != nil {
		return 0, err
	}
	// A backend that has series of its own, under its route's name, has no part in its Service's.
	separate := func(c claim) bool {
		return !c.ofRoute && slices.ContainsFunc(d.rowsOf(c.Backend, answer), func(own *row) bool {
			other, fits, _ := d.claimOf(ctx, s, c.Backend, own)
			return fits && other.ofRoute
		})
	}
	others = slices.DeleteFunc(others, separate)
	name, rules := controllerName(d.Name), ours.Route.Rules
	// The index can hold a later version of the route than ours, so each claim's rule is taken from its own.
	ofAnotherRule := func(c claim) bool {
		return !c.Route.Is(ours.Route) || !slices.Equal(c.Route.Rules[c.Rule].Refs, rules[ours.Rule].Refs)
	}
	switch {
	case len(others) == 0:
		return 1, nil
	case separate(ours):
		return 0, nil
	case s.route == nil && (ours.ofRule || len(rules) == 1) && !slices.ContainsFunc(others, ofAnotherRule):
		return s.fractionOfRule(ours.Route, ours.Rule, name)
	}
	advice := "their names come out alike, so rename the route or its Service"
	if to := ours.Service(); others[0].Service() == to {
		advice = fmt.Sprintf("both lead to Service/%s, so set object to that", to.Name)
	} else if others[0].Route.Is(ours.Route) {
		advice = "set object to the whole route"
	}
	return 0, s.collidesWith(others[0].Route, name, advice)
}

func (c claim) share(s *subject, r *row, fraction float64) share {
	ours := share{row: r, fraction: fraction, name: c.describe(s), shown: c.shown(s)}
	// A * can stand for another namespace's Gateway.
	if s.Evidence != nil && c.hasAnyText {
		ours.patterns = c.patterns(c.values)
	}
	return ours
}

func (c claim) describe(s *subject) string {
	if !c.ofRoute {
		return "Service/" + c.Service().Name + ", port " + c.Ref().Port
	}
	if c.ofRule {
		return s.describeRule(c.Route, c.Rule)
	}
	return s.describe(c.Route)
}

// shown returns the labels that select the claim's rows, unless they can name what the caller may not see.
func (c claim) shown(s *subject) []string {
	if c.ofRoute && !s.shows(c.Route) {
		return nil
	}
	return c.labels
}

func valuesOf(b route.Backend) labeltemplate.Values {
	return labeltemplate.Values{
		labeltemplate.Name: b.Route.Name, labeltemplate.Kind: strings.ToLower(b.Route.Kind.Kind),
		labeltemplate.Service: b.Service().Name, labeltemplate.Rule: strconv.Itoa(b.Rule),
	}
}

func valuesWithPort(ctx context.Context, s *subject, b route.Backend) (values labeltemplate.Values, exists bool, err error) {
	if values = valuesOf(b); b.Service().Name == "" {
		return values, false, nil
	}
	port, exists, err := route.PortOf(ctx, s.Cluster, b)
	values[labeltemplate.Port], values[labeltemplate.PortName] = port.Number, port.Name
	return values, exists, err
}
