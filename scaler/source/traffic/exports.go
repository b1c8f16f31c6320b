package traffic

import (
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/config"
)

// exports describes a controller's metrics. A series has to satisfy only one of a list of matchers or patterns.
type exports struct {
	counters, buckets []series
	// unitsPerSecond is 1000 for a histogram in milliseconds.
	unitsPerSecond float64
	// labels tell one row from another, and names are those of them that name objects. Nil stands for all.
	labels, names []string
	// namespaceLabel, if set, holds exactly the namespace.
	namespaceLabel string
	// only selects the routes' series. Other series are read only from the pods that have the heartbeat.
	only string
	// failed selects the requests that are errors.
	failed []config.LabelPattern
	// within selects at least the series of the namespaces that a pattern matches.
	within func(namespaces string) []string

	// heartbeat is exported by each of the controller's pods, even with no traffic.
	heartbeat series
	// notHeartbeat, if set, is exported by the pods of another program that has the same heartbeat.
	notHeartbeat series
	// separateGateways says that the pods do not all serve the same routes, so one that is missing affects only its own.
	separateGateways bool
	// twinPorts is a pattern for the ports on which one pod has the same metrics.
	twinPorts string
	// offByDefault says that the heartbeat does not prove that requests are counted.
	offByDefault bool

	// probes write queries that reveal the controller's settings.
	probes map[part]func(q *query) string
	// howToScrape says how to get the metrics scraped.
	howToScrape string
}

// series is a metric's name, with any matchers.
type series struct{ name, matchers string }

// seriesOf splits NAME{MATCHERS}.
func seriesOf(selector string) series {
	name, matchers, _ := strings.Cut(selector, "{")
	return series{name, strings.TrimSuffix(matchers, "}")}
}

// withTotal returns a counter as an OpenTelemetry collector renames it, if it does.
func (s series) withTotal() (renamed series, differs bool) {
	return series{s.name + "_total", s.matchers}, !strings.HasSuffix(s.name, "_total") && !strings.HasSuffix(s.name, "_count")
}

// counterNames returns the counters under each name that they can have.
func (e *exports) counterNames() []series {
	all := slices.Clone(e.counters)
	for _, counter := range e.counters {
		if renamed, differs := counter.withTotal(); differs {
			all = append(all, renamed)
		}
	}
	return all
}

// A scrape that adds a label which the series has already moves the series' own to exported_NAME.
const exported = model.ExportedLabelPrefix

// mayBeMoved reports the labels that a scrape of a pod usually adds.
func mayBeMoved(label string) bool {
	return slices.Contains([]string{"namespace", "service", "pod", "container", "endpoint"}, label)
}

// storedLabels returns the labels under each name that they can have.
func (e *exports) storedLabels() []string {
	all := slices.Clone(e.labels)
	for _, label := range e.labels {
		if mayBeMoved(label) {
			all = append(all, exported+label)
		}
	}
	return all
}

// originalLabel returns a label as the controller wrote it.
func originalLabel(labels model.Metric, name string) string {
	if value := labels[model.LabelName(exported+name)]; value != "" {
		return string(value)
	}
	return string(labels[model.LabelName(name)])
}

// matchOriginal returns the alternative matchers for a label as the controller wrote it.
func matchOriginal(label, pattern string) []string {
	if !mayBeMoved(label) {
		return []string{matching(label, pattern)}
	}
	return []string{matching(exported+label, pattern), exported + label + `="",` + matching(label, pattern)}
}
