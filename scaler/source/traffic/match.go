package traffic

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/internal/labeltemplate"
	"github.com/farscale/farscale/scaler/internal/route"
)

// match is one way in which a described controller names the backends of one kind of route.
type match struct {
	id        string
	kind      schema.GroupKind
	labels    []string
	templates []labeltemplate.Template
	// loose is the index of the one template whose key is only a part of its label, or route.None.
	// More would multiply a row's keys.
	loose int
	// These say what the templates name.
	ofRoute, ofRule, ofService bool
	hasAnyText                 bool
}

func newMatch(id int, kind schema.GroupKind, templates map[string]string) (match, error) {
	m := match{id: strconv.Itoa(id), kind: kind, labels: slices.Sorted(maps.Keys(templates)), loose: route.None}
	for i, label := range m.labels {
		t, err := labeltemplate.Parse(templates[label])
		if err != nil {
			return m, err
		}
		if !t.Exact() && (m.loose == route.None || t.Has(labeltemplate.Namespace)) {
			m.loose = i
		}
		m.templates = append(m.templates, t)
		m.hasAnyText = m.hasAnyText || strings.Contains(templates[label], "*")
		m.ofRule = m.ofRule || t.Has(labeltemplate.Rule)
		m.ofRoute = m.ofRoute || m.ofRule || t.Has(labeltemplate.Name)
		m.ofService = m.ofService || t.Has(labeltemplate.Service)
	}
	return m, nil
}

// names reports whether the match gives a backend a name.
func (m match) names(b route.Backend) bool {
	return b.Route.Kind == m.kind && (!m.ofService || b.Service().Name != "")
}

// valuesFor fills in the namespace: the route's where the match names the route, and otherwise the Service's.
func (m match) valuesFor(b route.Backend, values labeltemplate.Values) *labeltemplate.Values {
	if values[labeltemplate.Namespace] = b.Service().Namespace; m.ofRoute {
		values[labeltemplate.Namespace] = b.Route.Namespace
	}
	return &values
}

func (m match) fits(labels model.Metric, values *labeltemplate.Values) bool {
	for i, t := range m.templates {
		if !t.Matches(originalLabel(labels, m.labels[i]), values) {
			return false
		}
	}
	return true
}

// key is among the keys of every row that fits the values.
func (m match) key(values *labeltemplate.Values) string {
	key := m.exactKey(func(i int) string { return m.templates[i].Key(values) })
	if m.loose != route.None {
		key += m.templates[m.loose].Key(values)
	}
	return key
}

func (m match) keys(labels model.Metric) []string {
	key := m.exactKey(func(i int) string { return strings.ToLower(originalLabel(labels, m.labels[i])) })
	if m.loose == route.None {
		return []string{key}
	}
	var keys []string
	for part := range m.templates[m.loose].Keys(originalLabel(labels, m.labels[m.loose])) {
		keys = append(keys, key+part)
	}
	return keys
}

func (m match) exactKey(value func(template int) string) string {
	key := m.id + " "
	for i, t := range m.templates {
		if t.Exact() {
			key += value(i) + " "
		}
	}
	return key
}

// patterns returns a regular expression for each label.
func (m match) patterns(values *labeltemplate.Values) map[string]string {
	patterns := map[string]string{}
	for i, t := range m.templates {
		patterns[m.labels[i]] = t.Fill(values, regexp.QuoteMeta)
	}
	return patterns
}

// example returns labels that fit the values.
func (m match) example(values *labeltemplate.Values) model.Metric {
	labels := model.Metric{}
	for i, t := range m.templates {
		labels[model.LabelName(m.labels[i])] = model.LabelValue(strings.ReplaceAll(t.Fill(values, func(text string) string { return text }), ".*", "0"))
	}
	return labels
}
