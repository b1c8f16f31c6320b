// Package promql is the prometheus source: any query, confined to a namespace.
package promql

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/backend/prometheus"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
)

type querySource struct {
	servers *prometheus.Servers
	limits  config.Limits
}

// New returns the prometheus source.
func New(servers *prometheus.Servers, limits config.Limits) source.Source {
	return &querySource{servers, limits}
}

type trigger struct {
	*querySource
	query  query
	target float64

	server   *prometheus.Server
	template template
	// confirmEmpty is set when an empty answer would read as 0. A scalar is never empty.
	confirmEmpty bool
	// problem depends on the configuration, so Read reports it and Parse does not.
	problem error

	// checks holds a func() error for each namespace that was read.
	checks sync.Map
}

// plan is what a trigger sends for one namespace, and where.
type plan struct {
	server       *prometheus.Server
	label        string
	text         string
	confirmEmpty bool
	unscraped    string
}

func (s *querySource) Parse(m *source.Metadata) source.Trigger {
	m.Require("query", "set it to PromQL that returns one number, like sum(rate(http_requests_total[2m]))")
	t := &trigger{querySource: s}
	expr, _ := source.Parsed(m, "query", func(text string) (expr parser.Expr, err error) {
		t.query, expr, err = parseQuery(text, s.limits)
		return expr, err
	})
	server, label, zeroOnMissing := m.Text("server"), m.Text("namespaceLabel"), m.ZeroOnMissing()
	t.target = m.TargetValue()
	if expr != nil {
		t.confirmEmpty = zeroOnMissing && expr.Type() == parser.ValueTypeVector
		t.problem = t.prepare(expr, server, label)
	}
	return t
}

func (t *trigger) prepare(expr parser.Expr, server, namespaceLabel string) (err error) {
	if t.server, err = t.servers.Named(server); err != nil {
		return err
	}
	allowed := t.server.NamespaceLabels()
	i := slices.Index(allowed, namespaceLabel)
	if i < 0 {
		i = slices.IndexFunc(allowed, func(label string) bool { return namespaceLabel == "" || strings.EqualFold(label, namespaceLabel) })
	}
	if i < 0 {
		return fault.Invalid("namespaceLabel %s is not among the namespaceLabels of Prometheus %s: %s",
			fault.Quote(namespaceLabel), t.server.Name(), fault.Hint(namespaceLabel, allowed))
	}
	t.template, err = confine(expr, confinement{allowed[i], t.server.Matchers()}, t.confirmEmpty)
	return err
}

func (t *trigger) Spec() source.Spec {
	return source.Spec{Measure: "query", Target: t.target}
}

// UserDefined implements source.UserDefined.
func (*trigger) UserDefined() {}

func (t *trigger) Claims() []source.Claim { return t.query.claims }

// ReadObjects implements source.Remote. A query needs no object.
func (*trigger) ReadObjects(context.Context, *source.Request) error { return nil }

func (t *trigger) Read(ctx context.Context, request *source.Request) (source.Reading, error) {
	if err := t.query.withinLimits(t.limits, time.Now()); err != nil {
		return source.Reading{}, err
	}
	p, err := t.planFor(request.Namespace)
	if err != nil {
		return source.Reading{}, err
	}
	evidence := request.Evidence
	evidence.Readf("Prometheus %s: %s", p.server.Name(), p.text)
	asker := request.Cluster.Asker
	if len(t.query.claims) == 0 {
		asker.Denied = nil // A query with no selector reads no namespace's series.
	}
	answer, err := p.send(ctx, asker)
	if err != nil {
		return source.Reading{}, p.withQuery(err)
	}

	if len(answer.Value) == 0 {
		if !p.confirmEmpty {
			return source.Reading{}, p.withQuery(p.noSeries())
		}
		evidence.Stepf("no series, which onMissing reads as 0, since Prometheus has been scraping without a gap")
		return source.Reading{At: answer.At}, nil
	}
	sample := answer.Value[0]
	value := float64(sample.Value)
	if evidence != nil {
		evidence.Count(sample.Metric.String(), sample.Value.String())
	}
	switch {
	case math.IsNaN(value), math.IsInf(value, 0):
		return source.Reading{}, p.withQuery(fault.NoData("the query returns %v: guard its divisions, as in a / (b > 0)", value))
	case value < 0:
		return source.Reading{}, p.withQuery(fault.NoData("the query returns %v, which is negative: wrap it in clamp_min(..., 0) if that means no load", value))
	}
	return source.Reading{Value: value, At: answer.At}, nil
}

func (t *trigger) planFor(namespace string) (plan, error) {
	if t.problem != nil {
		return plan{}, t.problem
	}
	check, found := t.checks.Load(namespace)
	if !found {
		check, _ = t.checks.LoadOrStore(namespace, sync.OnceValue(func() error { return t.template.check(namespace) }))
	}
	if err := check.(func() error)(); err != nil { //nolint:forcetypeassert // Stored just above.
		return plan{}, err
	}
	return plan{t.server, t.template.label, fill(t.template.text, namespace), t.confirmEmpty, fill(t.template.unscraped, namespace)}, nil
}

func (p plan) send(ctx context.Context, asker backend.Asker) (backend.Answer[model.Vector], error) {
	if p.confirmEmpty {
		return p.server.QueryOneOrNone(ctx, asker, p.text, p.unscraped)
	}
	return p.server.QueryOne(ctx, asker, p.text)
}

// withQuery adds the query at the end, so that clipping a long message keeps its advice.
func (p plan) withQuery(err error) error {
	return fmt.Errorf("%w; the query as sent: %s", err, fault.Clip(p.text, fault.MaxLineBytes))
}

func (p plan) noSeries() error {
	advice := "check the query"
	if others := slices.DeleteFunc(p.server.NamespaceLabels(), func(label string) bool { return label == p.label }); len(others) > 0 {
		advice += ", try namespaceLabel: " + strings.Join(others, " or ")
	}
	return fault.NoData("Prometheus %s has no series for the query: %s, or set onMissing: zero if none means no load", p.server.Name(), advice)
}
